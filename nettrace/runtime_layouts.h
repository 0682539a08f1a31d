/* Names and fields for the runtime's own events, which a stream does not describe. They serve to show an event;
 * nettrace/runtime_events.h serves to compute with one. */
#ifndef DOTPROF_NETTRACE_RUNTIME_LAYOUTS_H
#define DOTPROF_NETTRACE_RUNTIME_LAYOUTS_H

#include "nettrace/metadata.h"

/* Types that only these layouts use. */
enum runtime_field_type {
    RUNTIME_TYPE_POINTER = 0x100, /* an address, as wide as the stream's pointers */
    RUNTIME_TYPE_WORD,            /* a number of that width */
    RUNTIME_TYPE_HANDLE,          /* an address of 64 bits in any stream */
    RUNTIME_TYPE_INSTANCE,        /* the runtime's instance id, which is not worth showing */
    RUNTIME_TYPE_LONG_ARRAY,      /* an array whose count has 32 bits */
    RUNTIME_TYPE_REST,            /* an array that runs to the end of the payload */
};

/* The fields are those of the newest version. An older version's payload ends early. */
struct runtime_layout {
    enum nettrace_provider provider;
    uint32_t id;
    const char *name;
    const struct nettrace_field *fields;
    uint32_t field_count;
};

/* NULL for an event that we do not know, or that the stream describes itself. */
const struct runtime_layout *runtime_layout_find(const struct nettrace_metadata *metadata);

#endif
