#include "daemon/symbols/elf_file.h"

#include "base/buffer.h"

#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { MAX_NOTE_BYTES = 4096 };

Elf *elf_open_untrusted(int fd) {
    /* With extended numbering, a sparse file could make libelf allocate for 2^32 sections. */
    Elf64_Ehdr header;
    if (pread(fd, &header, sizeof header, 0) != (ssize_t)sizeof header || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        (header.e_shnum == 0 && header.e_shoff != 0) || header.e_phnum == PN_XNUM)
        return NULL;
    /* Not mapped: a file that is cut short meanwhile would raise SIGBUS. */
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf_kind(elf) == ELF_K_ELF)
        return elf;
    elf_end(elf);
    return NULL;
}

Elf *elf_open_vdso(struct buffer *image) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (header == NULL)
        return NULL;
    buffer_append(image, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    return image->failed ? NULL : elf_memory((char *)image->bytes, image->size);
}

Elf_Data *elf_section_data(Elf_Scn *section, size_t limit_bytes) {
    GElf_Shdr header;
    if (section == NULL || gelf_getshdr(section, &header) == NULL || header.sh_size > limit_bytes)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data != NULL && data->d_buf != NULL && data->d_size > 0 ? data : NULL;
}

Elf_Scn *elf_next_section(Elf *elf, Elf_Scn *section, GElf_Word type, GElf_Shdr *header) {
    while ((section = elf_nextscn(elf, section)) != NULL)
        if (gelf_getshdr(section, header) != NULL && header->sh_type == type)
            break;
    return section;
}

static bool find_build_id(Elf_Data *notes, struct build_id *id) {
    GElf_Nhdr note;
    size_t name = 0;
    size_t value = 0;
    for (size_t at = 0; (at = gelf_getnote(notes, at, &note, &name, &value)) > 0;) {
        const uint8_t *bytes = notes->d_buf;
        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof ELF_NOTE_GNU ||
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0 || note.n_descsz >= sizeof id->hex / 2 + 1)
            continue;
        for (size_t i = 0; i < note.n_descsz; i++)
            snprintf(id->hex + 2 * i, 3, "%02x", bytes[value + i]);
        return true;
    }
    return false;
}

struct build_id elf_build_id(Elf *elf) {
    struct build_id id = {0};
    GElf_Shdr header;
    Elf_Scn *section = NULL;
    for (int i = 0; i < 16 && (section = elf_next_section(elf, section, SHT_NOTE, &header)) != NULL; i++) {
        Elf_Data *notes = elf_section_data(section, MAX_NOTE_BYTES);
        if (notes != NULL && find_build_id(notes, &id))
            break;
    }
    return id;
}

size_t elf_section_names(Elf *elf, size_t limit_bytes) {
    size_t names = SHN_UNDEF;
    GElf_Shdr header;
    bool is_bounded = elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(elf_getscn(elf, names), &header) != NULL &&
                      header.sh_size <= limit_bytes && (header.sh_flags & SHF_COMPRESSED) == 0;
    return is_bounded ? names : SHN_UNDEF;
}

Elf_Scn *elf_find_section(Elf *elf, const char *name, size_t limit_bytes, GElf_Shdr *header) {
    size_t names = elf_section_names(elf, limit_bytes);
    if (names == SHN_UNDEF)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        const char *found = gelf_getshdr(section, header) != NULL ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (found != NULL && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}
