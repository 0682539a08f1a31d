/* From what the runtime's counters and events say to vitals. Pure: each adds what it knows to `out`. */
#ifndef DOTPROF_COLLECT_RUNTIME_VITALS_H
#define DOTPROF_COLLECT_RUNTIME_VITALS_H

#include "daemon/collect/feed.h"
#include "daemon/collect/gc_stats.h"
#include "daemon/profile/process.h"

/* What it takes to read the next counter. Start from all zeros. */
struct counter_memory {
    double heap_bytes;
    double requests_in_interval;
    bool counts_from_zero; /* all the requests that were ever counted came in the latest interval */
    double failed_requests;
    int64_t failed_requests_ns; /* when that was told */
    double resident_bytes;
};

void vitals_of_counter(struct counter_memory *memory, const struct event *event, struct vitals *out);

/* What the runtime's events add up to, at one time. */
struct event_totals {
    struct feed_totals gc_feed;
    struct gc_summary gc;
    struct gc_causes causes;
    int64_t longest_pause_ns; /* since the totals before */
    struct feed_totals pool_feed;
    int64_t starvations;
};

void vitals_of_events(const struct event_totals *before, const struct event_totals *now, struct vitals *out);

/* Takes an event of the thread pool, and the number of threads that its last adjustment wanted, or 0. Returns whether
 * the pool grew because its threads were blocked. */
bool pool_adjustment_is_starvation(const struct event *event, uint32_t *wanted_threads);

/* Whether the pool looks as if its threads were blocked. `threads_before` is from the reading before. */
bool pool_looks_starved(const struct vitals *latest, double threads_before);

#endif
