/* What is known of a process's native memory: the followed pages with their stacks, and the totals of the latest look.
 * It is the state of the `native` collector. No I/O. */
#ifndef DOTPROF_COLLECT_NATIVE_MEMORY_H
#define DOTPROF_COLLECT_NATIVE_MEMORY_H

#include "daemon/collect/kept_stacks.h"
#include "daemon/collect/page_tracker.h"

struct listened_time {
    int64_t start_ns;
    int64_t end_ns; /* 0 until it has ended */
};

struct native_memory {
    struct page_tracker tracker;
    struct kept_stacks stacks;
    struct native_totals totals;
    bool has_first_totals;
    int64_t first_bytes[USE_COUNT]; /* that no followed page stood for, at the first look */
    struct listened_time burst;     /* the latest */
    struct listened_time former_burst;
};

void native_memory_init(struct native_memory *memory, const struct collect_context *context, int64_t now_ns);
void native_memory_free(struct native_memory *memory);

/* For a fault that the tracker took, once its sample is unwound. */
void native_memory_set_stack(struct native_memory *memory, const struct collect_context *context,
                             struct page_touch touch, const struct raw_stack *stack, uint32_t mark);

/* Faults were lost from that time on, for a moment. */
void native_memory_note_gap(struct native_memory *memory, int64_t time_ns);

/* The ends of bursts. The looks tell how much memory came in the pauses, and the burst before each tells whose it is.
 */
void native_memory_pause(struct native_memory *memory, int64_t time_ns);
void native_memory_resume(struct native_memory *memory, int64_t time_ns);

/* Nothing is known until the next look. */
void native_memory_lose_sight(struct native_memory *memory);

void native_memory_end_look(struct native_memory *memory, const struct page_look *look);

/* Gives a closed window the totals, and the pages from before its end that the latest look found. */
void native_memory_fill(const struct native_memory *memory, struct window *window);

#endif
