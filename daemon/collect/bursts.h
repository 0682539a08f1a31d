/* Estimates the time between bursts from what was heard in them.
 *
 * Each window scales its own bursts. One that had none takes the stacks and the rate of the latest that did, so that
 * windows of any length add up without bias. Where the runtime counts the total itself, bursts give only the shares. */
#ifndef DOTPROF_COLLECT_BURSTS_H
#define DOTPROF_COLLECT_BURSTS_H

#include "daemon/collect/window.h"

/* What one profile type's earlier windows heard. All zeros is nothing. */
struct burst_memory {
    struct profile *stacks; /* the latest that were heard; or NULL */
    int64_t stacks_ns;
    int64_t rate_ns;       /* the end of the window that gave the rate; 0 if none did */
    int64_t stands_for_ns; /* the time from the rate before */
    double rate;           /* of the value, per nanosecond */
    double rate_variance;
    struct feed_totals heard; /* by the latest window that had part of a burst */
    struct map thrown_ns;     /* exceptions: by a hash of the type, the end of the latest window with a first throw */
};

void burst_memory_free(struct burst_memory *memory);

struct burst_drain {
    enum feed feed;
    bool scales_count; /* counts of samples are not scaled */
    stack_shaper *shape;
    void *context;
};

/* Fills the profile, with its facts. Returns what a burst's values were multiplied by, or 0 if out of memory. */
double bursts_drain(struct burst_memory *memory, struct window *window, const struct burst_drain *drain,
                    struct profile *profile);

/* For a type that scales by itself. Keeps a copy of a window's stacks; adds the kept ones, scaled to a total. */
void bursts_remember(struct burst_memory *memory, const struct window *window, const struct profile *heard);
bool bursts_replay(const struct burst_memory *memory, const struct window *window, double total,
                   struct profile *profile);

#endif
