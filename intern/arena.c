#include "intern/arena.h"

#include "base/macros.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Chunks double from small, so that an idle process costs little, up to a size that malloc reuses well. */
#define SMALLEST_CHUNK KIB
#define LARGEST_CHUNK (64 * KIB)

struct arena_chunk {
    struct arena_chunk *next;
    size_t capacity;
    size_t used;
    _Alignas(8) uint8_t bytes[];
};

static struct arena_chunk *add_chunk(struct arena *arena, size_t size) {
    size_t capacity = MAX(size, CLAMP(arena->bytes, SMALLEST_CHUNK, LARGEST_CHUNK));
    struct arena_chunk *chunk = malloc(sizeof *chunk + capacity);
    if (chunk == NULL)
        return NULL;
    *chunk = (struct arena_chunk){.capacity = capacity};
    if (arena->newest != NULL)
        arena->newest->next = chunk;
    else
        arena->oldest = chunk;
    arena->newest = chunk;
    arena->bytes += capacity;
    return chunk;
}

void *arena_alloc(struct arena *arena, size_t size) {
    size = roundup(size, 8);
    struct arena_chunk *chunk = arena->newest;
    if (chunk == NULL || chunk->capacity - chunk->used < size)
        chunk = add_chunk(arena, size);
    if (chunk == NULL)
        return NULL;
    void *memory = chunk->bytes + chunk->used;
    chunk->used += size;
    return memory;
}

char *arena_copy_text(struct arena *arena, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = arena_alloc(arena, size);
    return copy != NULL ? memcpy(copy, text, size) : NULL;
}

void arena_release_before(struct arena *arena, const void *kept) {
    while (arena->oldest != NULL && (uintptr_t)kept - (uintptr_t)arena->oldest->bytes >= arena->oldest->capacity) {
        struct arena_chunk *chunk = arena->oldest;
        arena->oldest = chunk->next;
        arena->bytes -= chunk->capacity;
        free(chunk);
    }
    if (arena->oldest == NULL)
        arena->newest = NULL;
}

void arena_free(struct arena *arena) {
    arena_release_before(arena, NULL);
}
