/* The stacks that a stream has defined since its last sequence point. */
#ifndef DOTPROF_NETTRACE_STACK_LIST_H
#define DOTPROF_NETTRACE_STACK_LIST_H

#include "base/cursor.h"
#include "nettrace/parser.h"

/* All zeros but the limit is an empty list. */
struct stack_list {
    size_t limit; /* bytes */
    uint64_t *frames;
    size_t frame_count;
    size_t frame_capacity;
    uint32_t *ends; /* of each stack, in `frames` */
    size_t count;
    size_t capacity;
    uint32_t first_id;
    uint64_t keys_used; /* by the stacks that have been cleared */
};

/* Returns 0, -EPROTO, -EMSGSIZE or -ENOMEM. */
int stack_list_add_block(struct stack_list *list, struct cursor block, uint32_t pointer_size, struct error *err);

/* Gives the event the stack with that id, until the list next changes. False if there is no such id. */
static inline bool stack_list_find(const struct stack_list *list, uint32_t id, struct nettrace_event *event) {
    uint32_t position = id - list->first_id;
    event->stack = NULL;
    event->stack_depth = 0;
    event->stack_key = 0;
    if (id == 0 || position >= list->count)
        return id == 0;
    uint32_t start = position > 0 ? list->ends[position - 1] : 0;
    if (list->ends[position] > start) {
        event->stack = list->frames + start;
        event->stack_depth = list->ends[position] - start;
        event->stack_key = list->keys_used + position + 1;
    }
    return true;
}

void stack_list_clear(struct stack_list *list);
size_t stack_list_bytes(const struct stack_list *list);
void stack_list_free(struct stack_list *list);

#endif
