/* Takes the heap dump of the process that a command line names: it estimates the cost, says it, and refuses or dumps.
 */
#ifndef DOTPROF_SNAPSHOT_TAKE_H
#define DOTPROF_SNAPSHOT_TAKE_H

#include "config/invocation.h"
#include "daemon/heap/graph.h"
#include "daemon/profile/profile.h"

struct snapshot {
    struct heap_graph *graph;
    struct profile *allocations; /* the `heap` profile of that moment; or NULL */
};

/* Blocks until no session is left. It limits our own memory to what can be spared. The caller closes `snapshot`,
 * also after a failure. */
int snapshot_take(const struct invocation *invocation, struct snapshot *snapshot, struct error *err);

void snapshot_close(struct snapshot *snapshot);

#endif
