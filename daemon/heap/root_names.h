/* The roots of a heap in plain words. Roots that read the same are one *holder*: all stacks, say. */
#ifndef DOTPROF_HEAP_ROOT_NAMES_H
#define DOTPROF_HEAP_ROOT_NAMES_H

#include "base/map.h"
#include "daemon/heap/graph.h"

#define HEAP_NO_ROOT_NAME "[no root]"

/* Holders are numbered from 0, the most telling first: the application's static fields, then .NET's, then the rest.
 * The order is the same in every snapshot. The last holder has no root, and stands for what nothing holds. */
struct heap_holders {
    uint32_t count;
    const char **names; /* by holder */
    struct frame_table text;
    struct map by_root;
};

/* False if out of memory. Close it in either case. */
bool heap_holders_open(struct heap_holders *holders, const struct heap_graph *graph);
void heap_holders_close(struct heap_holders *holders);

uint32_t heap_holder_of(const struct heap_holders *holders, const struct heap_root *root);

#endif
