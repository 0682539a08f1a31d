/* How many of a thread's page faults get a stack, and how many faults each such sample stands for. Pure.
 *
 * Each thread has its own period, so one that leaks slowly is seen whole beside one that faults all the time. A period
 * is a random prime and is often drawn anew, so it keeps step with no pattern of the program's. */
#ifndef DOTPROF_PERF_FAULT_PACE_H
#define DOTPROF_PERF_FAULT_PACE_H

#include "base/random.h"

#include <stdbool.h>
#include <stdint.h>

/* All zeros is a thread that has not faulted, and whose period is 1. */
struct fault_pace {
    double burst_faults; /* these two fade: within a tenth of a second, and within seconds */
    double recent_faults;
    double level; /* that the period is drawn around */
    uint32_t period;
    uint32_t samples; /* since it was drawn */
};

static inline void fault_pace_count(struct fault_pace *pace, bool has_stack) {
    pace->burst_faults++;
    pace->recent_faults++;
    pace->samples += has_stack;
}

/* What is left of each after some time. */
struct fault_fading {
    double burst;
    double recent;
    double level;
};

struct fault_fading fault_fading_after(int64_t elapsed_ns);

/* `process_faults` fades as `recent_faults` does. Returns whether the period has changed. */
bool fault_pace_review(struct fault_pace *pace, struct fault_fading fading, double process_faults,
                       struct random *random);

/* The faults of ordinary pages on a thread, since its latest sample of one. The kernel does not tell a sample's period,
 * and loses some, so they are counted. All zeros is the start. */
struct fault_gap {
    uint32_t faults;
    uint32_t weight;   /* of that sample */
    bool is_scattered; /* they have not gone from each page to the next */
    uint64_t next_address;
    uint64_t stack_hash;
    int64_t sampled_ns;
};

/* For every fault, also one that is sampled. `address` is that of the page. */
void fault_gap_add(struct fault_gap *gap, uint64_t address, uint64_t page_bytes);

/* Ends the gap with a sample of the latest fault, and returns how many faults it stands for.
 * `lost_ns` is when stacks were last lost. */
uint32_t fault_gap_end(struct fault_gap *gap, uint64_t stack_hash, int64_t time_ns, int64_t lost_ns);

#endif
