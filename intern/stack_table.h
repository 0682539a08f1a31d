/* The bounded table of distinct stacks, each with two sums.
 *
 * Adding never fails. When the table or memory is full, a new stack is cut down to its leaf under FRAME_OVERFLOW;
 * when the room kept for those is gone too, to FRAME_OVERFLOW alone. Totals always add up. */
#ifndef DOTPROF_INTERN_STACK_TABLE_H
#define DOTPROF_INTERN_STACK_TABLE_H

#include "intern/frame_table.h"

/* In every table: the stack that is FRAME_OVERFLOW alone. Its sums are 0 unless it was needed. */
enum { STACK_OVERFLOW = 0 };

enum { STACK_MAX_KEPT_LEAVES = 4 };

/* An entry with both these bits is no frame, but a tag after the last frame. A stack that does not fit loses its tags.
 */
#define STACK_TAG_BITS UINT32_C(0xc0000000)

static inline bool stack_is_tag(uint32_t entry) {
    return (entry & STACK_TAG_BITS) == STACK_TAG_BITS;
}

struct stack_sums {
    int64_t count;
    int64_t value;
};

struct stack {
    const uint32_t *frames; /* leaf first; they last until the table is reset */
    size_t depth;           /* at least 1 */
    struct stack_sums sums;
};

struct stack_table {
    size_t limit;       /* bytes; the last chunk or doubling of an index may pass it */
    size_t kept_leaves; /* frames that a stack keeps when it does not fit: 1, unless the owner sets more */
    uint32_t count;     /* ids run from 0 to count - 1, in order of arrival */
    uint64_t overflows; /* how often a stack did not fit */
    struct stack_sums overflow_sums;
    struct stack_entry **entries; /* by id - 1 */
    size_t capacity;
    struct hash_index index;
    struct arena arena;
};

/* Allocates nothing. */
void stack_table_init(struct stack_table *table, size_t limit);

/* The id of `frames` (leaf first, at least one), or of what is kept of them. */
uint32_t stack_table_intern(struct stack_table *table, const uint32_t *frames, size_t depth);

/* Sums wrap rather than overflow: values come from the target. */
void stack_table_add(struct stack_table *table, uint32_t id, int64_t count, int64_t value);

struct stack stack_table_get(const struct stack_table *table, uint32_t id);
size_t stack_table_bytes(const struct stack_table *table);

/* Hands over every stack whose sums are not both 0, and resets the table. Memory is given back along the way, so
 * that moving stacks into another table does not need room for both. */
void stack_table_drain(struct stack_table *table, void (*take)(void *context, const struct stack *stack),
                       void *context);

/* Frees everything and leaves the table empty, with its settings. */
void stack_table_reset(struct stack_table *table);

#endif
