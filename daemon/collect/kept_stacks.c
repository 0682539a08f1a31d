#include "daemon/collect/kept_stacks.h"

#include "base/macros.h"

enum { KEPT_LEAVES = 2 }; /* a type or a mark, and a method */

void kept_stacks_init(struct kept_stacks *stacks, const struct collect_context *context) {
    *stacks = (struct kept_stacks){0};
    frames_init(&stacks->frames, context->code.symbols, context->limits.stack_table_bytes);
    stack_table_init(&stacks->table, context->limits.stack_table_bytes);
    stacks->table.kept_leaves = KEPT_LEAVES;
}

void kept_stacks_free(struct kept_stacks *stacks) {
    frames_free(&stacks->frames);
    stack_table_reset(&stacks->table);
}

size_t kept_stacks_bytes(const struct kept_stacks *stacks) {
    return frames_bytes(&stacks->frames) + stack_table_bytes(&stacks->table);
}

uint32_t kept_stacks_add(struct kept_stacks *stacks, const struct raw_stack *stack, uint32_t mark) {
    uint32_t frames[FRAMES_MAX_DEPTH];
    size_t depth = 0;
    if (mark != 0)
        frames[depth++] = mark | FRAME_RESERVED_BIT;
    depth += frames_of_stack(&stacks->frames, stack, frames + depth);
    stacks->added_since_compaction++;
    return stack_table_intern(&stacks->table, frames, depth);
}

struct stack_copier kept_stacks_copier(const struct kept_stacks *stacks, struct window *window,
                                       enum profile_type type) {
    struct stack_table *table = &window->stacks[type][LISTENING_CONTINUOUSLY];
    table->kept_leaves = KEPT_LEAVES;
    return (struct stack_copier){stacks, &window->frames, .table = table};
}

static uint32_t copy_stack(const struct stack_copier *copier, uint32_t id) {
    struct stack stack = stack_table_get(&copier->from->table, id);
    uint32_t copy[FRAMES_MAX_DEPTH];
    for (size_t i = 0; i < stack.depth; i++) {
        bool is_mark = (stack.frames[i] & STACK_TAG_BITS) == FRAME_RESERVED_BIT;
        copy[i] = is_mark ? stack.frames[i] : frames_copy(copier->frames, &copier->from->frames, stack.frames[i]);
    }
    return stack_table_intern(copier->table, copy, stack.depth);
}

uint32_t stack_copier_copy(void *copier, uint32_t id) {
    struct map *copies = &((struct stack_copier *)copier)->copies;
    const uint64_t *known = map_find(copies, id);
    if (known != NULL)
        return (uint32_t)*known;
    uint32_t copy = copy_stack(copier, id);
    (void)map_put(copies, id, copy);
    return copy;
}

/* The second condition spreads the cost where the stacks in use fill the table. */
bool kept_stacks_need_compaction(const struct kept_stacks *stacks, size_t users) {
    return stack_table_bytes(&stacks->table) > stacks->compact_at_bytes && stacks->added_since_compaction > users / 8;
}

void kept_stacks_compact(struct kept_stacks *stacks, const struct collect_context *context,
                         void (*renumber)(void *owner, struct stack_copier *copier), void *owner) {
    struct kept_stacks fresh;
    kept_stacks_init(&fresh, context);
    struct stack_copier copier = {stacks, &fresh.frames, .table = &fresh.table};
    renumber(owner, &copier);
    map_free(&copier.copies);
    kept_stacks_free(stacks);
    size_t used = stack_table_bytes(&fresh.table);
    fresh.compact_at_bytes = MIN(used + MAX(used / 2, 256 * KIB), context->limits.stack_table_bytes / 4 * 3);
    *stacks = fresh;
}
