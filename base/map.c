#include "base/map.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CAPACITY = 16 };

/* The entry that holds `key`, or the free one where it would go. */
static struct map_entry *probe(const struct map *map, uint64_t key) {
    size_t i = map_slot(key, map->capacity);
    while (map->entries[i].key != key && map->entries[i].key != MAP_NO_KEY)
        i = (i + 1) & (map->capacity - 1);
    return &map->entries[i];
}

static bool grow(struct map *map) {
    struct map grown = {.capacity = map->capacity > 0 ? 2 * map->capacity : SMALLEST_CAPACITY, .count = map->count};
    grown.entries = malloc(map_bytes(&grown));
    if (grown.entries == NULL)
        return false;
    memset(grown.entries, 0xff, map_bytes(&grown));
    for (const struct map_entry *entry = map_next(map, NULL); entry != NULL; entry = map_next(map, entry))
        *probe(&grown, entry->key) = *entry;
    free(map->entries);
    *map = grown;
    return true;
}

uint64_t *map_insert(struct map *map, uint64_t key) {
    uint64_t *value = map_find(map, key);
    if (value != NULL || key == MAP_NO_KEY)
        return value;
    if (2 * (map->count + 1) > map->capacity && !grow(map))
        return NULL;
    struct map_entry *entry = probe(map, key);
    *entry = (struct map_entry){.key = key};
    map->count++;
    return &entry->value;
}

bool map_put(struct map *map, uint64_t key, uint64_t value) {
    uint64_t *stored = map_insert(map, key);
    if (stored != NULL)
        *stored = value;
    return stored != NULL;
}

void map_remove(struct map *map, uint64_t key) {
    if (map_find(map, key) == NULL)
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->entries);
    /* Entries that had to step over the hole move back into it, so no marker is left behind. */
    for (size_t i = (hole + 1) & mask; map->entries[i].key != MAP_NO_KEY; i = (i + 1) & mask) {
        size_t home = map_slot(map->entries[i].key, map->capacity);
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            map->entries[hole] = map->entries[i];
            hole = i;
        }
    }
    map->entries[hole].key = MAP_NO_KEY;
    map->count--;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous) {
    for (size_t i = previous != NULL ? (size_t)(previous - map->entries) + 1 : 0; i < map->capacity; i++)
        if (map->entries[i].key != MAP_NO_KEY)
            return &map->entries[i];
    return NULL;
}

void map_free(struct map *map) {
    free(map->entries);
    *map = (struct map){0};
}
