#include "intern/hash_index.h"

#include <stdlib.h>

enum { SMALLEST_CAPACITY = 32 };

static void place(struct hash_index *index, struct hash_slot slot) {
    size_t mask = index->capacity - 1;
    size_t i = slot.hash & mask;
    while (index->slots[i].id != 0)
        i = (i + 1) & mask;
    index->slots[i] = slot;
    index->count++;
}

static bool grow(struct hash_index *index) {
    struct hash_index grown = {.capacity = index->capacity > 0 ? 2 * index->capacity : SMALLEST_CAPACITY};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (grown.slots == NULL)
        return false;
    for (size_t i = 0; i < index->capacity; i++)
        if (index->slots[i].id != 0)
            place(&grown, index->slots[i]);
    free(index->slots);
    *index = grown;
    return true;
}

bool hash_index_add(struct hash_index *index, uint32_t hash, uint32_t id) {
    if (3 * (index->count + 1) > 2 * index->capacity && !grow(index))
        return false;
    place(index, (struct hash_slot){.hash = hash, .id = id});
    return true;
}

void hash_index_free(struct hash_index *index) {
    free(index->slots);
    *index = (struct hash_index){0};
}
