#include "daemon/symbols/pe_file.h"

#include "daemon/symbols/file_part.h"

#include <string.h>
#include <unistd.h>

enum {
    DOS_PE_OFFSET = 0x3c,
    PE_SIGNATURE = 0x4550,
    PE_MACHINE = 4,
    PE_SECTION_COUNT = 6,
    PE_OPTIONAL_SIZE = 20,
    PE_OPTIONAL = 24,
    OPTIONAL_MAGIC_64 = 0x20b,
    OPTIONAL_MAGIC_32 = 0x10b, /* also of an assembly for any CPU */
    DIRECTORIES_64 = 112,
    DIRECTORIES_32 = 96,
    DIRECTORY_EXPORTS = 0,
    EXPORTS_ADDRESSES = 28,
    DIRECTORY_DEBUG = 6 * 8,
    DIRECTORY_CLI_HEADER = 14 * 8,
    SECTION_BYTES = 40,
    SECTION_NAME_BYTES = 8,
    CLI_METADATA = 8,
    CLI_NATIVE_HEADER = 64,
};

static bool copy_out(const struct pe_file *file, uint64_t offset, void *out, size_t size) {
    if (file->held == NULL)
        return pread(file->fd, out, size, (off_t)(file->base + offset)) == (ssize_t)size;
    uint64_t start = offset - file->held_offset;
    if (start > file->held_size || size > file->held_size - start)
        return false;
    memcpy(out, file->held + start, size);
    return true;
}

static void read_at(struct pe_file *file, uint64_t offset, void *out, size_t size) {
    file->failed = file->failed || !copy_out(file, offset, out, size);
    if (file->failed)
        memset(out, 0, size);
}

static uint32_t number_at(struct pe_file *file, uint64_t offset, size_t size) {
    uint32_t number = 0;
    read_at(file, offset, &number, size);
    return number;
}

static bool read_headers(struct pe_file *file) {
    uint64_t header = number_at(file, DOS_PE_OFFSET, 4);
    uint32_t section_count = number_at(file, header + PE_SECTION_COUNT, 2);
    uint32_t magic = number_at(file, header + PE_OPTIONAL, 2);
    if (number_at(file, header, 4) != PE_SIGNATURE || (magic != OPTIONAL_MAGIC_64 && magic != OPTIONAL_MAGIC_32) ||
        section_count > PE_MAX_SECTIONS)
        return false;
    file->machine = (uint16_t)number_at(file, header + PE_MACHINE, 2);
    file->section_count = section_count;
    uint64_t sections = header + PE_OPTIONAL + number_at(file, header + PE_OPTIONAL_SIZE, 2);
    for (size_t i = 0; i < file->section_count; i++)
        read_at(file, sections + i * SECTION_BYTES + SECTION_NAME_BYTES, &file->sections[i], sizeof file->sections[i]);
    uint64_t directories = header + PE_OPTIONAL + (magic == OPTIONAL_MAGIC_64 ? DIRECTORIES_64 : DIRECTORIES_32);
    read_at(file, directories + DIRECTORY_DEBUG, &file->debug_directory, sizeof file->debug_directory);
    uint64_t cli_header = number_at(file, directories + DIRECTORY_CLI_HEADER, 4);
    uint64_t exports = number_at(file, directories + DIRECTORY_EXPORTS, 4);
    if (cli_header != 0 || exports == 0) {
        pe_file_read(file, cli_header + CLI_METADATA, &file->metadata, sizeof file->metadata);
        pe_file_read(file, cli_header + CLI_NATIVE_HEADER, &file->ready_to_run, sizeof file->ready_to_run);
    }
    if (file->metadata.rva == 0 && exports != 0) /* a composite image exports its header, and nothing else */
        file->ready_to_run.rva = pe_file_number(file, pe_file_number(file, exports + EXPORTS_ADDRESSES, 4), 4);
    return !file->failed;
}

bool pe_file_open(struct pe_file *file, int fd, uint64_t base) {
    *file = (struct pe_file){.fd = fd, .base = base};
    return read_headers(file);
}

bool pe_file_open_bytes(struct pe_file *file, const uint8_t *bytes, size_t size) {
    *file = (struct pe_file){.fd = -1, .held = bytes, .held_size = size};
    return read_headers(file);
}

uint32_t pe_file_rva(const struct pe_file *file, uint64_t file_offset) {
    for (size_t i = 0; i < file->section_count; i++) {
        const struct pe_section *section = &file->sections[i];
        if (file_offset - section->file_offset < section->file_size)
            return (uint32_t)(file_offset - section->file_offset + section->rva);
    }
    return 0;
}

static uint64_t offset_of(struct pe_file *file, uint64_t rva) {
    const struct pe_section *section = file->sections;
    const struct pe_section *end = section + file->section_count;
    while (section < end && rva - section->rva >= section->file_size)
        section++;
    file->failed |= section == end;
    return section < end ? rva - section->rva + section->file_offset : 0;
}

int pe_file_hold_metadata(struct pe_file *file, size_t limit_bytes, uint8_t **bytes) {
    file->held_offset = offset_of(file, file->metadata.rva);
    file->held_size = file->metadata.size;
    struct file_part part = {file->fd, file->base + file->held_offset, .size = file->held_size};
    int result = file_part_read(part, limit_bytes, bytes);
    file->held = *bytes;
    return result;
}

void pe_file_read(struct pe_file *file, uint64_t rva, void *out, size_t size) {
    read_at(file, offset_of(file, rva), out, size);
}

uint32_t pe_file_number(struct pe_file *file, uint64_t rva, size_t size) {
    uint32_t number = 0;
    pe_file_read(file, rva, &number, size);
    return number;
}
