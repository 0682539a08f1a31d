/* A snapshot as text: the largest holders and types, what grew, or the pending async calls. */
#ifndef DOTPROF_HEAP_REPORT_H
#define DOTPROF_HEAP_REPORT_H

#include "daemon/heap/summary.h"

#include <stdio.h>

/* Everything is borrowed. */
struct heap_report {
    const struct heap_summary *summary;
    const struct heap_summary *base;   /* of the same view; or NULL */
    const struct profile *allocations; /* the process's `heap` profile, which has the allocating lines; or NULL */
    bool by_count;
    const struct profile *base_allocations; /* the same, of the base; or NULL */
};

/* Returns 0 or -ENOMEM. A failed write is left in the stream's error flag, for whoever closes it. */
int heap_report_write(FILE *out, const struct heap_report *report, struct error *err);

#endif
