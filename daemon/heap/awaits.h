/* The async calls that have not ended, by chain of calls that wait for each other. */
#ifndef DOTPROF_HEAP_AWAITS_H
#define DOTPROF_HEAP_AWAITS_H

#include "daemon/heap/graph.h"
#include "daemon/profile/profile.h"

/* Adds one to `profile` for each chain from a call that no call waits for to one that waits for none. Each further
 * waiter of a task adds one chain more, so their number is linear in the calls. Returns 0 or -ENOMEM. */
int heap_add_awaits(struct profile *profile, const struct heap_graph *graph, struct error *err);

#endif
