/* Which holders reach each object, so that one that no single holder answers for can say who shares it. */
#ifndef DOTPROF_HEAP_SHARING_H
#define DOTPROF_HEAP_SHARING_H

#include "daemon/heap/links.h"
#include "daemon/profile/heap_roots.h"

/* A set of holders: an earlier set, and one more holder. Set 0 is empty. */
struct heap_sharers {
    uint32_t earlier;
    uint32_t holder;
    uint32_t size;  /* one past HEAP_SHARERS_NAMED stands for any more */
    uint32_t grown; /* the set that was last made from this one */
};

struct heap_sharing {
    uint32_t *set_of; /* by object */
    struct heap_sharers *sets;
    size_t set_count;
    size_t set_capacity;
};

/* False if out of memory. Close it in either case. */
bool heap_sharing_open(struct heap_sharing *sharing, const struct heap_links *links);
void heap_sharing_close(struct heap_sharing *sharing);

/* With the most telling holders first. */
struct frame_name heap_sharers_name(const struct heap_sharing *sharing, const struct heap_holders *holders,
                                    uint32_t set);

#endif
