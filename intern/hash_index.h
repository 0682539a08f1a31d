/* Finds ids by the hash of their content. The owner of the content compares it, so a collision merges nothing. */
#ifndef DOTPROF_INTERN_HASH_INDEX_H
#define DOTPROF_INTERN_HASH_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_slot {
    uint32_t hash;
    uint32_t id; /* 0 in a free slot */
};

/* All zeros is an empty index. */
struct hash_index {
    struct hash_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

/* The next id stored under `hash`, or 0. `*step` starts at 0 and belongs to the search. */
static inline uint32_t hash_index_next(const struct hash_index *index, uint32_t hash, size_t *step) {
    while (index->count > 0) {
        const struct hash_slot *slot = &index->slots[(hash + (*step)++) & (index->capacity - 1)];
        if (slot->id == 0 || slot->hash == hash)
            return slot->id;
    }
    return 0;
}

/* `id` is not 0. False if out of memory. */
bool hash_index_add(struct hash_index *index, uint32_t hash, uint32_t id);

static inline size_t hash_index_bytes(const struct hash_index *index) {
    return index->capacity * sizeof *index->slots;
}

/* Leaves an empty index. */
void hash_index_free(struct hash_index *index);

#endif
