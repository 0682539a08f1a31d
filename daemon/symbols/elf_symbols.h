/* The functions of one ELF file: shared by reference count between threads. */
#ifndef DOTPROF_SYMBOLS_ELF_SYMBOLS_H
#define DOTPROF_SYMBOLS_ELF_SYMBOLS_H

#include "daemon/symbols/aot_metadata.h"
#include "daemon/symbols/elf_file.h"
#include "daemon/symbols/symbol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_symbols;

/* Reads the functions of `debug` (a separate debug file, or NULL), else of `elf`: from the full symbol table if there
 * is one that fits `limit_bytes`, else from the dynamic one, and in a stripped runtime from its code.
 * Returns one reference, or NULL if out of memory. */
struct elf_symbols *elf_symbols_read(Elf *elf, Elf *debug, size_t limit_bytes);

/* If the file, open as `fd`, is a Native AOT program, adds its methods, and their lines from `debug` or else `elf`.
 * Call it before the symbols are shared. */
void elf_symbols_add_methods(struct elf_symbols *symbols, int fd, Elf *elf, Elf *debug, size_t limit_bytes);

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

/* Whether that is code of a runtime that is linked into a program: a single-file or a Native AOT one. */
bool elf_symbols_is_runtime(const struct elf_symbols *symbols, uint64_t file_offset);

/* Whether it is a Native AOT program. Accepts NULL. */
bool elf_symbols_has_methods(const struct elf_symbols *symbols);

/* One of them. */
struct elf_method {
    uint64_t distance; /* from its start */
    uint32_t size;
    struct source_lines lines;
};

/* False if the byte lies in none. Accepts NULL symbols. */
bool elf_symbols_find_method(const struct elf_symbols *symbols, uint64_t file_offset, struct elf_method *method);

/* From the program's metadata, or else from a symbol. False if neither tells its type from its name. */
bool elf_symbols_name_method(const struct elf_symbols *symbols, uint64_t file_offset, struct aot_name *name);

/* Of a Native AOT program. */
struct aot_shortfall elf_symbols_shortfall(const struct elf_symbols *symbols);

#endif
