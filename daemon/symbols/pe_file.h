/* Reads pieces of an untrusted PE file, which is how assemblies are stored. Like a cursor, a read that fails yields
 * zeros and sets `failed`, which stays set. */
#ifndef DOTPROF_SYMBOLS_PE_FILE_H
#define DOTPROF_SYMBOLS_PE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PE_MAX_SECTIONS = 16 };

/* Addresses within the file are RVAs: offsets from where its image would be loaded. */
struct pe_range {
    uint32_t rva;
    uint32_t size;
};

struct pe_section {
    uint32_t virtual_size;
    uint32_t rva;
    uint32_t file_size;
    uint32_t file_offset;
};

struct pe_file {
    int fd;              /* borrowed */
    uint64_t base;       /* where it begins in that file, which its own offsets leave out */
    const uint8_t *held; /* borrowed, or NULL: a stretch of the file in memory. Nothing else can then be read. */
    uint64_t held_offset, held_size;
    bool failed;
    uint16_t machine;
    struct pe_section sections[PE_MAX_SECTIONS];
    size_t section_count;
    struct pe_range debug_directory;
    struct pe_range metadata;
    struct pe_range ready_to_run; /* its header; empty if the file has no native code */
};

/* False unless it is an assembly, or may be a composite ReadyToRun image. */
bool pe_file_open(struct pe_file *file, int fd, uint64_t base);

/* The same for a file that lies in memory, which it borrows. */
bool pe_file_open_bytes(struct pe_file *file, const uint8_t *bytes, size_t size);

/* Reads all the metadata at once, for a caller that wants much of it and nothing else. The caller frees the bytes after
 * the file's last use. Returns as file_part_read does. */
int pe_file_hold_metadata(struct pe_file *file, size_t limit_bytes, uint8_t **bytes);

/* 0 if no section holds that byte. */
uint32_t pe_file_rva(const struct pe_file *file, uint64_t file_offset);

void pe_file_read(struct pe_file *file, uint64_t rva, void *out, size_t size);

/* A little-endian number of up to 4 bytes. */
uint32_t pe_file_number(struct pe_file *file, uint64_t rva, size_t size);

#endif
