/* A hash map from one 64-bit number to another. Its owner bounds `count`. */
#ifndef DOTPROF_BASE_MAP_H
#define DOTPROF_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The one key that cannot be stored. */
#define MAP_NO_KEY UINT64_MAX

struct map_entry {
    uint64_t key;
    uint64_t value;
};

/* All zeros is an empty map. Pointers to values last until the next insertion or removal. */
struct map {
    struct map_entry *entries;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

/* Where `key` belongs among `capacity` slots, a power of two. Spreads addresses and small numbers alike. */
static inline size_t map_slot(uint64_t key, size_t capacity) {
    return (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & (capacity - 1);
}

static inline uint64_t *map_find(const struct map *map, uint64_t key) {
    if (map->count == 0)
        return NULL;
    for (size_t i = map_slot(key, map->capacity); map->entries[i].key != MAP_NO_KEY; i = (i + 1) & (map->capacity - 1))
        if (map->entries[i].key == key)
            return &map->entries[i].value;
    return NULL;
}

/* The value of `key`, which is added with the value 0 if it is new. NULL if out of memory, and for MAP_NO_KEY. */
uint64_t *map_insert(struct map *map, uint64_t key);

/* The same, but NULL for a new key once the map holds `limit` keys. */
static inline uint64_t *map_insert_within(struct map *map, uint64_t key, size_t limit) {
    return map->count < limit ? map_insert(map, key) : map_find(map, key);
}

bool map_put(struct map *map, uint64_t key, uint64_t value);
void map_remove(struct map *map, uint64_t key);

/* The entry after `previous` (NULL for the first), in no particular order; NULL after the last. */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);

static inline size_t map_bytes(const struct map *map) {
    return map->capacity * sizeof *map->entries;
}

/* Leaves an empty map. */
void map_free(struct map *map);

#endif
