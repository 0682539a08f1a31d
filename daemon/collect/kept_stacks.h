/* Stacks that outlive windows, for the types that follow what a stack has left behind: objects, or pages. */
#ifndef DOTPROF_COLLECT_KEPT_STACKS_H
#define DOTPROF_COLLECT_KEPT_STACKS_H

#include "daemon/collect/collector.h"

struct kept_stacks {
    struct frames frames;
    struct stack_table table;
    size_t compact_at_bytes;
    size_t added_since_compaction;
};

/* Allocates nothing. */
void kept_stacks_init(struct kept_stacks *stacks, const struct collect_context *context);
void kept_stacks_free(struct kept_stacks *stacks); /* accepts all zeros */
size_t kept_stacks_bytes(const struct kept_stacks *stacks);

/* Returns the id of the stack. The mark is as in struct sample. */
uint32_t kept_stacks_add(struct kept_stacks *stacks, const struct raw_stack *stack, uint32_t mark);

/* Copies each stack once, however many share it. Free `copies` afterwards. */
struct stack_copier {
    const struct kept_stacks *from;
    struct frames *frames;
    struct stack_table *table;
    struct map copies;
};

struct stack_copier kept_stacks_copier(const struct kept_stacks *stacks, struct window *window, enum profile_type type);

/* Takes a struct stack_copier, and returns the id of the copy. */
uint32_t stack_copier_copy(void *copier, uint32_t id);

/* Most of what is followed goes soon, and only compaction frees its stacks. `users` is how many are followed. */
bool kept_stacks_need_compaction(const struct kept_stacks *stacks, size_t users);

/* Keeps only the stacks that `renumber` copies. */
void kept_stacks_compact(struct kept_stacks *stacks, const struct collect_context *context,
                         void (*renumber)(void *owner, struct stack_copier *copier), void *owner);

#endif
