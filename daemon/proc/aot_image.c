#include "daemon/proc/aot_image.h"

#include "base/macros.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIGNATURE = 0x00525452, MAX_NAMES_BYTES = 4096, MAX_TABLES = 128 };

struct header {
    uint32_t signature;
    uint16_t format;
    uint16_t minor_format;
    uint32_t flags;
    uint16_t table_count;
    uint8_t row_bytes;
    uint8_t row_type;
};

/* A row starts with the table's id and one more word. Then comes its start and, in a long row, its end. */
enum { ROW_START = 8, ROW_END = 16, SHORT_ROW_BYTES = 16, LONG_ROW_BYTES = 24 };

static bool read_at(int fd, uint64_t offset, void *out, size_t size) {
    return offset <= INT64_MAX && pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

static const struct aot_section *section_of(const struct aot_image *image, uint64_t address) {
    for (size_t i = 0; i < image->section_count; i++)
        if (address - image->sections[i].range.address < image->sections[i].range.size)
            return &image->sections[i];
    return NULL;
}

struct aot_range aot_image_section(const struct aot_image *image, uint64_t address) {
    const struct aot_section *section = section_of(image, address);
    return section != NULL ? section->range : (struct aot_range){0};
}

static bool read_loaded(const struct aot_image *image, uint64_t address, void *out, size_t size) {
    const struct aot_section *section = section_of(image, address);
    uint64_t offset = section != NULL ? address - section->range.address : 0;
    return section != NULL && size <= section->range.size - offset &&
           read_at(image->fd, section->file_offset + offset, out, size);
}

uint8_t *aot_image_load(const struct aot_image *image, struct aot_range range, size_t limit_bytes) {
    uint8_t *bytes = range.size > 0 && range.size <= limit_bytes ? malloc(range.size) : NULL;
    if (bytes != NULL && read_loaded(image, range.address, bytes, range.size))
        return bytes;
    free(bytes);
    return NULL;
}

/* Linkers put the relative relocations first, in the order of their places. */
static uint64_t relocated_pointer(const struct aot_image *image, uint64_t address) {
    uint64_t low = 0;
    for (uint64_t high = image->relocations.size / sizeof(Elf64_Rela); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        Elf64_Rela relocation;
        if (!read_loaded(image, image->relocations.address + middle * sizeof relocation, &relocation,
                         sizeof relocation))
            break;
        bool is_relative = relocation.r_info == R_X86_64_RELATIVE || relocation.r_info == R_AARCH64_RELATIVE;
        if (is_relative && relocation.r_offset == address)
            return (uint64_t)relocation.r_addend;
        if (is_relative && relocation.r_offset < address)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

/* Some linkers leave a pointer's value to its relocation alone. */
static uint64_t read_pointer(const struct aot_image *image, uint64_t address) {
    uint64_t pointer = 0;
    if (!read_loaded(image, address, &pointer, sizeof pointer))
        return 0;
    return pointer != 0 ? pointer : relocated_pointer(image, address);
}

static bool read_header(const struct aot_image *image, struct header *header) {
    return read_loaded(image, image->header, header, sizeof *header) && header->signature == SIGNATURE;
}

struct aot_range aot_image_table(const struct aot_image *image, uint32_t id) {
    struct header header;
    if (!read_header(image, &header) || (header.row_bytes != SHORT_ROW_BYTES && header.row_bytes != LONG_ROW_BYTES))
        return (struct aot_range){0};
    for (size_t i = 0; i < MIN(header.table_count, MAX_TABLES); i++) {
        uint64_t row = image->header + sizeof header + i * header.row_bytes;
        uint32_t words[2];
        if (!read_loaded(image, row, words, sizeof words) || words[0] != id)
            continue;
        uint64_t start = read_pointer(image, row + ROW_START);
        uint64_t end = header.row_bytes == LONG_ROW_BYTES ? read_pointer(image, row + ROW_END) : start + words[1];
        return (struct aot_range){start, end - MIN(start, end)};
    }
    return (struct aot_range){0};
}

static const struct aot_release *release_of(uint16_t format) {
    static const struct aot_release RELEASES[] = {
        {8, .runtime_major = 7},
        {9, .runtime_major = 8, .handle_kind_bits = 8, .flags_metadata = true},
        {10, .runtime_major = 9, .handle_kind_bits = 8, .flags_metadata = true},
        {16, .runtime_major = 10, .handle_kind_bits = 7, .samples_threads = true},
        {UINT16_MAX, .runtime_major = 11, .samples_threads = true},
    };
    const struct aot_release *release = RELEASES;
    while (format > release->last_format)
        release++;
    return release;
}

static void take_section(struct aot_image *image, const Elf64_Shdr *section, const char *name, uint64_t *modules) {
    if ((section->sh_flags & SHF_ALLOC) == 0 || section->sh_type == SHT_NOBITS)
        return;
    struct aot_range range = {section->sh_addr, section->sh_size};
    image->sections[image->section_count++] = (struct aot_section){range, section->sh_offset};
    if (strcmp(name, "__managedcode") == 0)
        image->managed_code = range;
    else if (strcmp(name, "__modules") == 0)
        *modules = range.address;
    else if (strcmp(name, ".eh_frame_hdr") == 0)
        image->frame_index = range;
    else if (strcmp(name, ".rela.dyn") == 0)
        image->relocations = range;
}

bool aot_image_open(struct aot_image *image, int fd) {
    *image = (struct aot_image){.fd = fd};
    Elf64_Ehdr file;
    Elf64_Shdr sections[AOT_MAX_SECTIONS];
    char names[MAX_NAMES_BYTES] = "";
    if (!read_at(fd, 0, &file, sizeof file) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
        file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_shnum > AOT_MAX_SECTIONS || file.e_shstrndx >= file.e_shnum ||
        !read_at(fd, file.e_shoff, sections, file.e_shnum * sizeof *sections) ||
        !read_at(fd, sections[file.e_shstrndx].sh_offset, names,
                 MIN(sections[file.e_shstrndx].sh_size, sizeof names - 1)))
        return false;
    uint64_t modules = 0;
    for (size_t i = 0; i < file.e_shnum; i++)
        take_section(image, &sections[i], names + MIN(sections[i].sh_name, sizeof names - 1), &modules);
    if (image->managed_code.size == 0 || modules == 0)
        return false;
    struct header header;
    image->header = read_pointer(image, modules);
    image->release = read_header(image, &header) ? release_of(header.format) : NULL;
    return image->release != NULL;
}

/* What is executed is always a regular file. */
const struct aot_release *aot_image_release_of(pid_t pid) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    struct aot_image image;
    const struct aot_release *release = aot_image_open(&image, fd) ? image.release : NULL;
    close(fd);
    return release;
}
