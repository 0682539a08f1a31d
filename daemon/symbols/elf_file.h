/* Opens an untrusted ELF file, and finds its sections and its build id. Calls may block. */
#ifndef DOTPROF_SYMBOLS_ELF_FILE_H
#define DOTPROF_SYMBOLS_ELF_FILE_H

#include <gelf.h>
#include <stddef.h>

struct buffer;

struct build_id {
    char hex[65]; /* "" if the file has none */
};

/* Opens an untrusted file with libelf; NULL if it is no ELF file. End it with elf_end, before closing `fd`. */
Elf *elf_open_untrusted(int fd);

/* The code that the kernel maps into every process, ours as well as a target's. Free `image` after elf_end. */
Elf *elf_open_vdso(struct buffer *image);

struct build_id elf_build_id(Elf *elf);

/* The next of that type after `section`, which is NULL for the first; NULL after the last. */
Elf_Scn *elf_next_section(Elf *elf, Elf_Scn *section, GElf_Word type, GElf_Shdr *header);

/* The index of the section that holds the names of all; SHN_UNDEF if it is missing, compressed or past the limit. */
size_t elf_section_names(Elf *elf, size_t limit_bytes);

/* NULL if there is none, or the names of the sections pass the limit. */
Elf_Scn *elf_find_section(Elf *elf, const char *name, size_t limit_bytes, GElf_Shdr *header);

/* NULL if the section is NULL, empty, unreadable or past the limit. */
Elf_Data *elf_section_data(Elf_Scn *section, size_t limit_bytes);

#endif
