#include "daemon/symbols/address_index.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK_ITEMS = 126, CHUNK_HALF = CHUNK_ITEMS / 2 };

struct index_chunk {
    size_t count;
    void *items[CHUNK_ITEMS];
};

static uint64_t key_of(const void *item) {
    return *(const uint64_t *)item;
}

/* The last chunk that begins at or below `key`, else the first. */
static size_t chunk_for(const struct address_index *index, uint64_t key) {
    size_t low = 0;
    for (size_t high = index->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (key_of(index->chunks[middle]->items[0]) <= key)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static size_t count_up_to(const struct index_chunk *chunk, uint64_t key) {
    size_t low = 0;
    for (size_t high = chunk->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (key_of(chunk->items[middle]) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *address_index_floor(const struct address_index *index, uint64_t key) {
    if (index->count == 0)
        return NULL;
    const struct index_chunk *chunk = index->chunks[chunk_for(index, key)];
    size_t count = count_up_to(chunk, key);
    return count > 0 ? chunk->items[count - 1] : NULL;
}

void *address_index_before(const struct address_index *index, const void *item) {
    return key_of(item) > 0 ? address_index_floor(index, key_of(item) - 1) : NULL;
}

static struct index_chunk *add_chunk(struct address_index *index, size_t position) {
    if (!ARRAY_RESERVE(index->chunks, index->capacity, index->count + 1))
        return NULL;
    struct index_chunk *chunk = calloc(1, sizeof *chunk);
    if (chunk == NULL)
        return NULL;
    memmove(&index->chunks[position + 1], &index->chunks[position], (index->count - position) * sizeof(void *));
    index->chunks[position] = chunk;
    index->count++;
    return chunk;
}

static void drop_chunk(struct address_index *index, size_t position) {
    free(index->chunks[position]);
    index->count--;
    memmove(&index->chunks[position], &index->chunks[position + 1], (index->count - position) * sizeof(void *));
}

/* The chunk that `key` belongs in, with room for it. */
static struct index_chunk *chunk_with_room(struct address_index *index, uint64_t key) {
    if (index->count == 0)
        return add_chunk(index, 0);
    size_t position = chunk_for(index, key);
    struct index_chunk *lower = index->chunks[position];
    if (lower->count < CHUNK_ITEMS)
        return lower;
    struct index_chunk *upper = add_chunk(index, position + 1);
    if (upper == NULL)
        return NULL;
    memcpy(upper->items, &lower->items[CHUNK_HALF], CHUNK_HALF * sizeof(void *));
    lower->count = upper->count = CHUNK_HALF;
    return key < key_of(upper->items[0]) ? lower : upper;
}

bool address_index_insert(struct address_index *index, void *item) {
    struct index_chunk *chunk = chunk_with_room(index, key_of(item));
    if (chunk == NULL)
        return false;
    size_t at = count_up_to(chunk, key_of(item));
    memmove(&chunk->items[at + 1], &chunk->items[at], (chunk->count - at) * sizeof(void *));
    chunk->items[at] = item;
    chunk->count++;
    return true;
}

/* Keeps churn from leaving many nearly empty chunks. */
static void merge_with_next(struct address_index *index, size_t position) {
    if (position + 1 >= index->count)
        return;
    struct index_chunk *lower = index->chunks[position];
    const struct index_chunk *upper = index->chunks[position + 1];
    if (lower->count + upper->count > CHUNK_HALF)
        return;
    memcpy(&lower->items[lower->count], upper->items, upper->count * sizeof(void *));
    lower->count += upper->count;
    drop_chunk(index, position + 1);
}

void address_index_remove(struct address_index *index, const void *item) {
    size_t position = chunk_for(index, key_of(item));
    struct index_chunk *chunk = index->chunks[position];
    size_t after = count_up_to(chunk, key_of(item));
    memmove(&chunk->items[after - 1], &chunk->items[after], (chunk->count - after) * sizeof(void *));
    if (--chunk->count == 0)
        drop_chunk(index, position);
    else
        merge_with_next(index, position);
    if (position > 0)
        merge_with_next(index, position - 1);
}

size_t address_index_bytes(const struct address_index *index) {
    return index->capacity * sizeof(void *) + index->count * sizeof(struct index_chunk);
}

void address_index_free(struct address_index *index, void (*release)(void *item)) {
    for (size_t i = 0; i < index->count; i++) {
        for (size_t j = 0; j < index->chunks[i]->count; j++)
            release(index->chunks[i]->items[j]);
        free(index->chunks[i]);
    }
    free(index->chunks);
    *index = (struct address_index){0};
}
