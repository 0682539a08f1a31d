/* A dump names a static field, but not its class. This finds the class in the process's assemblies. */
#ifndef DOTPROF_HEAP_STATIC_NAMES_H
#define DOTPROF_HEAP_STATIC_NAMES_H

#include "daemon/heap/graph.h"

#include <sys/types.h>

/* Call it once, before the graph is saved. It blocks. `pid` is under our /proc. A field keeps its bare name where
 * several classes could be meant, or the assemblies cannot be read. Returns 0 or -ENOMEM. */
int heap_name_statics(struct heap_graph *graph, pid_t pid, struct error *err);

#endif
