/* Memory for things that die together. */
#ifndef DOTPROF_INTERN_ARENA_H
#define DOTPROF_INTERN_ARENA_H

#include <stddef.h>

/* All zeros is an empty arena. */
struct arena {
    struct arena_chunk *oldest;
    struct arena_chunk *newest;
    size_t bytes; /* taken from the heap */
};

/* Aligned to 8 bytes; NULL if out of memory. */
void *arena_alloc(struct arena *arena, size_t size);
char *arena_copy_text(struct arena *arena, const char *text);

/* Gives back chunks that hold only what was allocated before `kept`. */
void arena_release_before(struct arena *arena, const void *kept);

/* Leaves an empty arena. */
void arena_free(struct arena *arena);

#endif
