/* The metadata that a Native AOT program keeps for its stack traces and for reflection. No I/O. */
#ifndef DOTPROF_SYMBOLS_AOT_METADATA_H
#define DOTPROF_SYMBOLS_AOT_METADATA_H

#include "base/cursor.h"
#include "daemon/symbols/csharp_name.h"

#include <limits.h>

struct aot_metadata {
    struct cursor bytes;
    unsigned kind_bits; /* of a handle; 0 if there are no bytes */
};

/* Where a method's names are in it. */
struct aot_method_id {
    uint32_t type; /* a handle, as the program's tables have it; 0 if the method is not known */
    uint32_t name; /* the offset of a text */
};

struct aot_name {
    char method[CSHARP_NAME_MAX]; /* clean, and spelled as for any other runtime */
    char assembly[NAME_MAX + 1];
};

/* The offset of the name of the method whose record lies at `offset`. */
uint32_t aot_metadata_method_name(const struct aot_metadata *metadata, uint32_t offset);

/* The metadata has no type arguments, so each is spelled T. False for anything that is not understood. */
bool aot_metadata_spell(const struct aot_metadata *metadata, struct aot_method_id id, struct aot_name *name);

#endif
