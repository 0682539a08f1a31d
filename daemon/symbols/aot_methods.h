/* The methods of a Native AOT program, from the program alone: stripping leaves all that this reads. Immutable. */
#ifndef DOTPROF_SYMBOLS_AOT_METHODS_H
#define DOTPROF_SYMBOLS_AOT_METHODS_H

#include "daemon/proc/aot_image.h"
#include "daemon/symbols/aot_metadata.h"

struct aot_method {
    uint32_t offset; /* in the managed code */
    uint32_t size;   /* with its exception handlers */
    struct aot_method_id id;
};

struct aot_methods {
    struct aot_range code;
    struct aot_method *items; /* by offset */
    size_t count;
    size_t capacity;
    size_t named_count;
    uint8_t *metadata_bytes;
    struct aot_metadata metadata;
};

/* Blocks. What is damaged, or finds no room, is left out. */
void aot_methods_read(struct aot_methods *methods, const struct aot_image *image, size_t limit_bytes);
void aot_methods_free(struct aot_methods *methods);
size_t aot_methods_bytes(const struct aot_methods *methods);

/* NULL if the address is in none. */
struct aot_method *aot_methods_find(const struct aot_methods *methods, uint64_t address);

#endif
