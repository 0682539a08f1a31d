/* The file of a Native AOT program, which is untrusted. Addresses are those that it was linked for. Every call blocks.
 */
#ifndef DOTPROF_PROC_AOT_IMAGE_H
#define DOTPROF_PROC_AOT_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { AOT_MAX_SECTIONS = 96 };

/* What differs between the programs of the versions of .NET. */
struct aot_release {
    uint16_t last_format; /* that its programs' headers give */
    int runtime_major;
    unsigned handle_kind_bits; /* in its metadata; 0 where the layout of that is not known */
    bool flags_metadata;       /* in each entry of its table for reflection, which may lack it */
    bool samples_threads;
};

struct aot_range {
    uint64_t address;
    uint64_t size;
};

struct aot_section {
    struct aot_range range;
    uint64_t file_offset;
};

struct aot_image {
    int fd;                                        /* borrowed */
    struct aot_section sections[AOT_MAX_SECTIONS]; /* those that are loaded from the file */
    size_t section_count;
    struct aot_range managed_code;
    struct aot_range frame_index; /* .eh_frame_hdr */
    struct aot_range relocations;
    uint64_t header;                   /* that lists its tables */
    const struct aot_release *release; /* static */
};

/* False for any other file, which costs three small reads. */
bool aot_image_open(struct aot_image *image, int fd);

/* One of the tables that the compiler leaves for the runtime. Empty if there is none. */
struct aot_range aot_image_table(const struct aot_image *image, uint32_t id);

/* The section that holds an address. Empty if none does. */
struct aot_range aot_image_section(const struct aot_image *image, uint64_t address);

/* The caller frees the bytes. NULL for a range that is empty, past the limit or not in the file, or without memory. */
uint8_t *aot_image_load(const struct aot_image *image, struct aot_range range, size_t limit_bytes);

/* Static. NULL unless the process's program is a Native AOT one. */
const struct aot_release *aot_image_release_of(pid_t pid);

#endif
