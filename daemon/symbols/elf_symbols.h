/* The functions of one ELF file: shared by reference count between threads. */
#ifndef DOTPROF_SYMBOLS_ELF_SYMBOLS_H
#define DOTPROF_SYMBOLS_ELF_SYMBOLS_H

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer;
struct elf_symbols;

struct build_id {
    char hex[65]; /* "" if the file has none */
};

/* Opens an untrusted file with libelf; NULL if it is no ELF file. End it with elf_end, before closing `fd`. */
Elf *elf_open_untrusted(int fd);

/* The code that the kernel maps into every process, ours as well as a target's. Free `image` after elf_end. */
Elf *elf_open_vdso(struct buffer *image);

struct build_id elf_build_id(Elf *elf);

/* Reads the functions of `debug` (a separate debug file, or NULL), else of `elf`: from the full symbol table if there
 * is one that fits `limit_bytes`, else from the dynamic one, and in a stripped runtime from its code.
 * Returns one reference, or NULL if out of memory. */
struct elf_symbols *elf_symbols_read(Elf *elf, Elf *debug, size_t limit_bytes);

struct elf_symbols *elf_symbols_retain(struct elf_symbols *symbols);
void elf_symbols_release(struct elf_symbols *symbols); /* accepts NULL */
size_t elf_symbols_users(const struct elf_symbols *symbols);
size_t elf_symbols_bytes(const struct elf_symbols *symbols);

/* Whether they come from no full symbol table. */
bool elf_symbols_are_stripped(const struct elf_symbols *symbols);

/* One thread may bring stripped symbols a debug file's, once, while others look names up. It says when it expects to.
 */
void elf_symbols_await_better(struct elf_symbols *symbols, bool awaits);
bool elf_symbols_improve(struct elf_symbols *symbols, Elf *debug, size_t limit_bytes);
bool elf_symbols_are_final(const struct elf_symbols *symbols); /* accepts NULL */

/* False past the ELF image, where a single-file application keeps its assemblies. */
bool elf_symbols_covers(const struct elf_symbols *symbols, uint64_t file_offset);

/* Writes the name of the function at `file_offset`, demangled, clean and without parameters, and how far into the
 * function that is. False if no symbol covers it. */
bool elf_symbols_lookup(const struct elf_symbols *symbols, uint64_t file_offset, char *name, size_t size,
                        uint64_t *distance);

#endif
