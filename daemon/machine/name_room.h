/* The memory of everything that a trace says about its processes' code. */
#ifndef DOTPROF_MACHINE_NAME_ROOM_H
#define DOTPROF_MACHINE_NAME_ROOM_H

#include "intern/arena.h"

#include <stdbool.h>
#include <string.h>

/* All zeros but the limit is empty. */
struct name_room {
    struct arena arena;
    size_t limit;
    size_t item_count;
    bool is_full; /* something was left out. From then on all is, so that nothing lies over a gap unnoticed. */
};

/* Zeroed. NULL past the limit or without memory. */
static inline void *name_room_take(struct name_room *room, size_t size) {
    const size_t index_bytes = 32; /* for each item's place in a map or an index */
    room->is_full |= room->arena.bytes + ++room->item_count * index_bytes > room->limit;
    void *item = room->is_full ? NULL : arena_alloc(&room->arena, size);
    room->is_full = item == NULL;
    return item != NULL ? memset(item, 0, size) : NULL;
}

static inline const char *name_room_copy(struct name_room *room, const char *text) {
    char *copy = name_room_take(room, strlen(text) + 1);
    return copy != NULL ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

#endif
