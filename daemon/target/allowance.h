/* The overhead that a process may pay at the moment. Unless the user has set it, the default holds only for a busy
 * process: one with CPU time to spare loses no throughput, and one in trouble is worth more. Pure. */
#ifndef DOTPROF_TARGET_ALLOWANCE_H
#define DOTPROF_TARGET_ALLOWANCE_H

#include "config/settings.h"

/* All zeros is the start. */
struct allowance {
    double load; /* smoothed */
    int64_t seen_ns;
    bool is_busy;
};

/* `limit_cores` is the cgroup's quota, or 0. */
void allowance_see(struct allowance *allowance, double busy_cores, double limit_cores, int64_t now_ns);

double allowance_overhead(const struct allowance *allowance, const struct settings *settings);

#endif
