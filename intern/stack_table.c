#include "intern/stack_table.h"

#include "base/buffer.h"
#include "base/macros.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { OVERFLOW_RESERVE_DIVISOR = 8 }; /* this part of the limit is kept for the leaves of stacks that do not fit */

struct stack_entry {
    struct stack_sums sums;
    uint32_t depth;
    uint32_t frames[];
};

void stack_table_init(struct stack_table *table, size_t limit) {
    *table = (struct stack_table){.limit = limit, .kept_leaves = 1, .count = 1};
}

static uint32_t add_entry(struct stack_table *table, uint32_t hash, const uint32_t *frames, size_t depth) {
    if (!ARRAY_RESERVE(table->entries, table->capacity, table->count))
        return STACK_OVERFLOW;
    struct stack_entry *entry = arena_alloc(&table->arena, sizeof *entry + depth * sizeof *frames);
    if (entry == NULL || !hash_index_add(&table->index, hash, table->count))
        return STACK_OVERFLOW;
    *entry = (struct stack_entry){.depth = (uint32_t)depth};
    memcpy(entry->frames, frames, depth * sizeof *frames);
    table->entries[table->count - 1] = entry;
    return table->count++;
}

static uint32_t intern_within(struct stack_table *table, const uint32_t *frames, size_t depth, size_t limit) {
    size_t size = depth * sizeof *frames;
    uint32_t hash = (uint32_t)XXH3_64bits(frames, size);
    size_t step = 0;
    for (uint32_t id; (id = hash_index_next(&table->index, hash, &step)) != 0;) {
        const struct stack_entry *entry = table->entries[id - 1];
        if (entry->depth == depth && memcmp(entry->frames, frames, size) == 0)
            return id;
    }
    return stack_table_bytes(table) + size <= limit ? add_entry(table, hash, frames, depth) : STACK_OVERFLOW;
}

static uint32_t intern_leaves(struct stack_table *table, const uint32_t *frames, size_t depth) {
    uint32_t cut[STACK_MAX_KEPT_LEAVES + 1];
    size_t kept = 0;
    size_t most = MIN(depth, MIN(table->kept_leaves, STACK_MAX_KEPT_LEAVES));
    for (; kept < most && frames[kept] != FRAME_OVERFLOW && !stack_is_tag(frames[kept]); kept++)
        cut[kept] = frames[kept];
    cut[kept] = FRAME_OVERFLOW;
    return kept > 0 ? intern_within(table, cut, kept + 1, table->limit) : STACK_OVERFLOW;
}

uint32_t stack_table_intern(struct stack_table *table, const uint32_t *frames, size_t depth) {
    if (depth == 0 || (depth == 1 && frames[0] == FRAME_OVERFLOW))
        return STACK_OVERFLOW;
    uint32_t id = intern_within(table, frames, depth, table->limit - table->limit / OVERFLOW_RESERVE_DIVISOR);
    if (id != STACK_OVERFLOW)
        return id;
    table->overflows++;
    return intern_leaves(table, frames, depth);
}

void stack_table_add(struct stack_table *table, uint32_t id, int64_t count, int64_t value) {
    struct stack_sums *sums = id == STACK_OVERFLOW ? &table->overflow_sums : &table->entries[id - 1]->sums;
    (void)__builtin_add_overflow(sums->count, count, &sums->count);
    (void)__builtin_add_overflow(sums->value, value, &sums->value);
}

struct stack stack_table_get(const struct stack_table *table, uint32_t id) {
    static const uint32_t overflow_alone[] = {FRAME_OVERFLOW};
    if (id == STACK_OVERFLOW)
        return (struct stack){overflow_alone, 1, table->overflow_sums};
    const struct stack_entry *entry = table->entries[id - 1];
    return (struct stack){entry->frames, entry->depth, entry->sums};
}

size_t stack_table_bytes(const struct stack_table *table) {
    return table->capacity * sizeof(void *) + hash_index_bytes(&table->index) + table->arena.bytes;
}

void stack_table_drain(struct stack_table *table, void (*take)(void *context, const struct stack *stack),
                       void *context) {
    hash_index_free(&table->index);
    for (uint32_t id = 0; id < table->count; id++) {
        if (id != STACK_OVERFLOW)
            arena_release_before(&table->arena, table->entries[id - 1]);
        struct stack stack = stack_table_get(table, id);
        if (stack.sums.count != 0 || stack.sums.value != 0)
            take(context, &stack);
    }
    stack_table_reset(table);
}

void stack_table_reset(struct stack_table *table) {
    free(table->entries);
    hash_index_free(&table->index);
    arena_free(&table->arena);
    *table = (struct stack_table){.limit = table->limit, .kept_leaves = table->kept_leaves, .count = 1};
}
