/* Follows sampled pages from the fault that made them resident until they are given back. No I/O.
 *
 * A page goes when a look finds it gone, or when it faults again: then it had been given back in between. */
#ifndef DOTPROF_COLLECT_PAGE_TRACKER_H
#define DOTPROF_COLLECT_PAGE_TRACKER_H

#include "base/map.h"
#include "base/page_state.h"
#include "base/random.h"

#define PAGE_NO_STACK UINT32_MAX

struct tracked_page {
    uint64_t address;
    int64_t touched_ns;
    int64_t bytes;  /* that it stands for */
    uint32_t stack; /* its owner's id; PAGE_NO_STACK until the sample has been unwound */
    float echo;     /* for each of those bytes, how many its stack may have touched in the pause that followed */
    bool is_held;   /* a look has found it so */
};

/* A fault. Its page is larger than the machine's if it is a huge one. */
struct page_touch {
    int64_t time_ns;
    uint64_t address;
    uint64_t page_bytes;
};

/* Start with the first three set, and the rest zero. */
struct page_tracker {
    size_t limit;        /* past it, pages are thinned at random, with unbiased weights */
    uint64_t page_bytes; /* the machine's */
    struct random random;
    struct tracked_page *pages;
    size_t count;
    size_t capacity;
    struct map indexes;  /* by address */
    int64_t least_bytes; /* that a page must stand for, since the latest thinning */
    size_t added;        /* since the latest look began */
};

void page_tracker_free(struct page_tracker *tracker);
size_t page_tracker_bytes(const struct page_tracker *tracker);

/* For every fault, in time order. `weight` is how many it stands for, or 0 if it was not sampled. Returns whether it is
 * now followed, and so needs its stack. */
bool page_tracker_touch(struct page_tracker *tracker, struct page_touch touch, uint32_t weight);

/* Whether anything of that fault is still followed. */
bool page_tracker_has(const struct page_tracker *tracker, struct page_touch touch);
void page_tracker_set_stack(struct page_tracker *tracker, struct page_touch touch, uint32_t stack);

void page_tracker_forget_since(struct page_tracker *tracker, int64_t time_ns);

/* Gives a look the addresses to check, and room for their states. False if out of memory. Free both in either case. */
bool page_tracker_begin_look(struct page_tracker *tracker, struct page_look *look);

/* Returns the bytes that the held pages stand for. */
int64_t page_tracker_end_look(struct page_tracker *tracker, const struct page_look *look);

#endif
