/* Weighs the runtime's samples. Its sampler visits every thread, then sleeps a millisecond, so the true period is
 * that plus the work, and only the timestamps tell it. */
#ifndef DOTPROF_COLLECT_SAMPLER_ROUNDS_H
#define DOTPROF_COLLECT_SAMPLER_ROUNDS_H

#include "base/map.h"
#include "daemon/collect/event.h"

/* All zeros is the start. */
struct sampler_rounds {
    uint64_t round;
    int64_t round_start_ns;
    int64_t period_ns;
    struct map last_rounds; /* by thread */
};

/* The time that a sample stands for: from the start of the round before to the start of its own. */
int64_t sampler_rounds_weigh(struct sampler_rounds *rounds, const struct event *sample);

/* Frees, and starts afresh: after a time without listening. */
void sampler_rounds_reset(struct sampler_rounds *rounds);

#endif
