/* Spreads each thread's CPU time over those of the runtime's samples in which it was running. Every such stack is
 * counted first, and weighed afterwards. */
#ifndef DOTPROF_COLLECT_CPU_SPREAD_H
#define DOTPROF_COLLECT_CPU_SPREAD_H

#include "daemon/collect/thread_times.h"

struct cpu_spread {
    const struct thread_times *times; /* borrowed */
    double unread_share;              /* of the window: what follows the last reading, if the process has ended */
    int64_t *samples;                 /* by position in `times`; the last is for threads that were never read */
    int64_t ended_samples;            /* of those, and of threads that ended after a reading */
    int64_t ended_left_ns;            /* what ended threads used unread, less what has been spread */
};

/* False if out of memory. */
bool cpu_spread_init(struct cpu_spread *spread, const struct thread_times *times, double unread_share);
void cpu_spread_free(struct cpu_spread *spread);

void cpu_spread_count(struct cpu_spread *spread, uint32_t thread_id, int64_t samples);

/* The CPU time of samples that stand for `wall_ns` of a thread's life. */
int64_t cpu_spread_weigh(struct cpu_spread *spread, uint32_t thread_id, int64_t samples, int64_t wall_ns);

#endif
