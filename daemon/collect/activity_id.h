/* The id of the request, or other activity, that an event bears. */
#ifndef DOTPROF_COLLECT_ACTIVITY_ID_H
#define DOTPROF_COLLECT_ACTIVITY_ID_H

#include "base/map.h"
#include "nettrace/sink.h"

#include <string.h>
#include <xxhash.h>

/* A key for a map; 0 for no activity. The path in an id is not read: it can be cut, or garbled by the runtime. */
static inline uint64_t activity_id_hash(const uint8_t *id) {
    static const uint8_t none[NETTRACE_ACTIVITY_ID_SIZE];
    if (id == NULL || memcmp(id, none, sizeof none) == 0)
        return 0;
    return 1 + XXH3_64bits(id, sizeof none) % (MAP_NO_KEY - 1);
}

#endif
