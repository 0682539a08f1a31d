/* The stacks that a stream has defined since its last sequence point. They do not move until the list is cleared. */
#ifndef DOTPROF_NETTRACE_STACK_LIST_H
#define DOTPROF_NETTRACE_STACK_LIST_H

#include "base/cursor.h"
#include "nettrace/sink.h"

struct listed_stack {
    const uint64_t *frames;
    uint32_t depth;
};

/* All zeros but the limit is an empty list. */
struct stack_list {
    size_t limit; /* bytes */
    struct listed_stack *stacks;
    size_t count;
    size_t capacity;
    uint32_t first_id;
    uint64_t keys_used; /* by the stacks that have been cleared */
    struct frame_chunk *first_chunk;
    struct frame_chunk *chunk; /* being filled; NULL before the first. Those after it are spare. */
    size_t chunk_used;
    size_t chunk_count;
};

/* Returns 0, -EPROTO, -EMSGSIZE or -ENOMEM. */
int stack_list_add_block(struct stack_list *list, struct cursor block, uint32_t pointer_size, struct error *err);

/* Gives the event the stack with that id. False if there is no such id. */
static inline bool stack_list_find(const struct stack_list *list, uint32_t id, struct nettrace_event *event) {
    uint32_t position = id - list->first_id;
    bool is_listed = id != 0 && position < list->count;
    struct listed_stack stack = is_listed ? list->stacks[position] : (struct listed_stack){0};
    event->stack = stack.frames;
    event->stack_depth = stack.depth;
    event->stack_key = stack.depth > 0 ? list->keys_used + position + 1 : 0;
    return is_listed || id == 0;
}

/* Keeps the room that was used since the last time, which a steady stream needs again, and frees the rest. */
void stack_list_clear(struct stack_list *list);

size_t stack_list_bytes(const struct stack_list *list);
void stack_list_free(struct stack_list *list);

#endif
