/* Gives every object to its chain of holders: a root, the types of its dominators, and its own type. */
#ifndef DOTPROF_HEAP_RETENTION_H
#define DOTPROF_HEAP_RETENTION_H

#include "daemon/heap/graph.h"
#include "daemon/profile/profile.h"

/* Adds to `profile`. `frames` has a frame of it for each of the graph's names that is a type. Returns 0, -ENOMEM or
 * -E2BIG. */
int heap_add_retention(struct profile *profile, const struct heap_graph *graph, const uint32_t *frames,
                       struct error *err);

#endif
