/* What a look at a process's memory tells of one page, and of all. */
#ifndef DOTPROF_BASE_PAGE_STATE_H
#define DOTPROF_BASE_PAGE_STATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum page_state {
    PAGE_GONE,     /* given back, a file's, or set apart: the managed heap, a thread's stack or compiled code */
    PAGE_BORROWED, /* the kernel's page of zeros, or shared with a forked child */
    PAGE_HELD,     /* resident, or swapped out */
};

/* What a process holds outside its managed heap and its files. */
enum memory_use { USE_NATIVE, USE_STACKS, USE_CODE, USE_COUNT };

struct address_range {
    uint64_t start;
    uint64_t end;
};

struct page_look {
    int64_t time_ns;     /* by which the pages had been touched */
    uint64_t *addresses; /* owned, like the next */
    uint8_t *states;     /* of each */
    size_t count;
    bool has_totals;               /* false if there is too much address space to read */
    int64_t held_bytes[USE_COUNT]; /* in all pages, listed or not */
    struct address_range heap;     /* that the GC has reserved for its regions; empty if unknown */
};

#endif
