#include "daemon/collect/window.h"

#include "base/macros.h"

#include <stdlib.h>
#include <string.h>

enum { CACHED_STACKS = 1024 };

/* The runtime sends a stack once and then its id, so most samples need neither naming nor hashing. */
struct cached_stack {
    struct stack_identity {
        uint64_t key;
        uint64_t leaf_key;
        uint32_t mark;
        uint32_t table;
    } identity;
    uint32_t generation; /* of the symbols */
    uint32_t id;
};

struct window *window_new(unsigned types, int64_t start_ns, struct symbols *symbols, size_t limit_bytes) {
    struct window *window = malloc(sizeof *window);
    if (window == NULL)
        return NULL;
    *window = (struct window){.types = types, .start_ns = start_ns, .end_ns = INT64_MAX};
    frames_init(&window->frames, symbols, limit_bytes);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        for (enum listening listening = 0; listening < LISTENING_COUNT; listening++)
            stack_table_init(&window->stacks[type][listening], limit_bytes / MAX(__builtin_popcount(types), 1));
    return window;
}

void window_free(struct window *window) {
    if (window == NULL)
        return;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        for (enum listening listening = 0; listening < LISTENING_COUNT; listening++)
            stack_table_reset(&window->stacks[type][listening]);
    frames_free(&window->frames);
    series_set_free(&window->series);
    thread_times_free(&window->thread_times);
    thread_capture_free(&window->threads);
    thread_capture_free(&window->gc_callers);
    free(window->cache);
    free(window);
}

size_t window_bytes(const struct window *window) {
    size_t bytes = sizeof *window + frames_bytes(&window->frames) + series_set_bytes(&window->series);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        for (enum listening listening = 0; listening < LISTENING_COUNT; listening++)
            bytes += stack_table_bytes(&window->stacks[type][listening]);
    return bytes + (window->cache != NULL ? CACHED_STACKS * sizeof *window->cache : 0);
}

int64_t window_overlap_ns(const struct window *window, int64_t from_ns, int64_t until_ns) {
    return MAX(MIN(until_ns, window->end_ns) - MAX(from_ns, window->start_ns), 0);
}

static uint32_t intern_sample(struct window *window, struct stack_table *table, const struct sample *sample) {
    uint32_t frames[FRAMES_MAX_DEPTH];
    size_t depth = 0;
    if (sample->mark != 0)
        frames[depth++] = sample->mark | FRAME_RESERVED_BIT;
    table->kept_leaves = depth + (sample->stack.leaf != NULL) + 1;
    depth += frames_of_stack(&window->frames, &sample->stack, frames + depth);
    return stack_table_intern(table, frames, depth);
}

/* NULL for a sample that has no identity short of its content. */
static struct cached_stack *cache_slot(struct window *window, const struct sample *sample) {
    const struct raw_stack *stack = &sample->stack;
    if (stack->key == 0 || (stack->leaf != NULL && stack->leaf_key == 0) || stack->activity != NULL ||
        stack->thread != NULL)
        return NULL;
    if (window->cache == NULL && (window->cache = calloc(CACHED_STACKS, sizeof *window->cache)) == NULL)
        return NULL;
    return &window->cache[map_slot(stack->key ^ stack->leaf_key << 20 ^ (uint64_t)sample->mark << 12, CACHED_STACKS)];
}

void window_add(struct window *window, enum profile_type type, enum listening listening, const struct sample *sample) {
    struct stack_table *table = &window->stacks[type][listening];
    struct cached_stack wanted = {
        .identity = {sample->stack.key, sample->stack.leaf_key, sample->mark, type * LISTENING_COUNT + listening},
        .generation = (uint32_t)symbols_generation(window->frames.symbols),
    };
    struct cached_stack *cached = cache_slot(window, sample);
    if (cached != NULL && cached->generation == wanted.generation &&
        memcmp(&cached->identity, &wanted.identity, sizeof wanted.identity) == 0) {
        wanted.id = cached->id;
    } else {
        wanted.id = intern_sample(window, table, sample);
        if (cached != NULL)
            *cached = wanted;
    }
    stack_table_add(table, wanted.id, sample->count, sample->value);
}
