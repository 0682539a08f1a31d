/* Asks the runtimes that wait at a command's port who they are. */
#ifndef DOTPROF_LAUNCH_ARRIVALS_H
#define DOTPROF_LAUNCH_ARRIVALS_H

#include "daemon/discover/identify.h"

#include <sys/queue.h>

struct arrivals {
    uv_loop_t *loop;
    const struct setting_labels *labels;
    /* Either `candidate` or `failure` is NULL. The runtime is still suspended. May call arrivals_clear. */
    void (*on_identified)(void *context, struct ipc_endpoint *endpoint, const struct candidate *candidate,
                          const struct error *failure);
    void *context;
    uint64_t count; /* of those that were added */
    LIST_HEAD(, arrival) waiting;
};

/* Returns 0 or -ENOMEM. No callback comes from inside it. */
int arrivals_add(struct arrivals *arrivals, struct ipc_endpoint *endpoint, struct error *err);

/* No callback follows. */
void arrivals_clear(struct arrivals *arrivals);

#endif
