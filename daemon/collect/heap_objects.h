/* The heap tracker's objects: a bounded array that is searched by address. */
#ifndef DOTPROF_COLLECT_HEAP_OBJECTS_H
#define DOTPROF_COLLECT_HEAP_OBJECTS_H

#include "base/random.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One sampled object, and the allocations that it stands for. */
struct heap_sample {
    uint64_t address;
    uint64_t size;  /* of the object itself; 0 if the runtime does not say */
    double objects; /* the weights, which thinning raises */
    double bytes;
    uint32_t stack; /* the caller's id, never interpreted */
};

enum heap_object_flag {
    DEAD = 1 << 0,
    UNSORTED = 1 << 1, /* new, or moved */
    SURVIVOR = 1 << 2,
    DOUBTFUL = 1 << 3,
    /* The rest are the tracker's. */
    ON_TRIAL = 1 << 4, /* in the blocking collection in progress */
    FOUND = 1 << 5,    /* alive, by the same */
    ON_BACKGROUND_TRIAL = 1 << 6,
    FOUND_IN_BACKGROUND = 1 << 7,
    PREDATES_WALK = 1 << 8,
    PREDATES_SWEEP = 1 << 9,
    FOLLOWS_SWEEP = 1 << 10,
};

struct heap_object {
    struct heap_sample sample;
    uint64_t new_address; /* if FOUND. Ranges speak of old addresses, so moves take effect together, at the end */
    uint32_t birth;       /* the order of allocation; wraps */
    unsigned flags;
};

/* Starts as zeros, with `limit` (at least 2) and `random` set. */
struct heap_objects {
    struct heap_object *items;
    size_t count;
    size_t sorted; /* so many are in address order; the rest were added since */
    size_t capacity;
    size_t limit;
    struct heap_object *scratch;
    size_t scratch_capacity;
    uint32_t births;
    struct random random;
};

/* Indexes of sorted objects. */
struct heap_span {
    size_t first;
    size_t end;
};

/* At the limit, thins the objects first. False if memory ran out. */
bool heap_objects_add(struct heap_objects *objects, const struct heap_sample *sample, unsigned flags);

/* Removes the DEAD and puts the UNSORTED in their places. Of two that then overlap, the older must have died unseen,
 * and is marked DEAD. False if memory ran out, which leaves them unsorted. */
bool heap_objects_tidy(struct heap_objects *objects);

/* Marks the DOUBTFUL as DEAD. Their weight passes to the objects with the same stack that are not yet survivors, whose
 * fate is the best guess at theirs. Where there is none, or no memory, it is lost. */
void heap_objects_give_up_doubtful(struct heap_objects *objects);

/* The sorted objects that begin within a range of addresses. */
struct heap_span heap_objects_find(const struct heap_objects *objects, uint64_t base, uint64_t length);

size_t heap_objects_bytes(const struct heap_objects *objects);
void heap_objects_free(struct heap_objects *objects);

#endif
