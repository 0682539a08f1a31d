/* What is shown of a snapshot. It is small and borrows nothing, so one graph can be freed before the next is read. */
#ifndef DOTPROF_HEAP_SUMMARY_H
#define DOTPROF_HEAP_SUMMARY_H

#include "daemon/heap/graph.h"
#include "daemon/profile/profile.h"

enum heap_view {
    HEAP_VIEW_HOLDERS, /* a stack is a chain of holders, with the objects and bytes at its end */
    HEAP_VIEW_AWAITS,  /* a stack is a chain of pending async calls */
};

struct heap_summary {
    struct heap_origin origin;
    struct profile *profile; /* for every format. It has the origin's time and labels. The caller may add notes, and
                              * set its own code. */
    struct profile *types;   /* of holders, else NULL: one stack of one frame for each type, with all its objects */
};

/* Returns 0, -ENOMEM, or -E2BIG past 4 billion references and roots. Close it in any case. */
int heap_summary_open(struct heap_summary *summary, const struct heap_graph *graph, enum heap_view view,
                      struct error *err);
void heap_summary_close(struct heap_summary *summary);

#endif
