/* Turns a request's path into the route that it probably matched. */
#ifndef DOTPROF_COLLECT_ACTIVITY_ROUTE_H
#define DOTPROF_COLLECT_ACTIVITY_ROUTE_H

#include <stddef.h>

/* Drops the query, and writes "{id}" for each segment that looks like one. A route that does not fit in `size` bytes,
 * at least 8, ends in "/..." after its last whole segment. */
void activity_route_from_path(const char *path, char *route, size_t size);

#endif
