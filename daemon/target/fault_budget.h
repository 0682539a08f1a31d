/* Keeps what a process pays for the sampling of its page faults within an allowance, by pausing it. Pure.
 *
 * Faults come in rushes, so what a quiet time leaves unspent is saved up, to a limit. */
#ifndef DOTPROF_TARGET_FAULT_BUDGET_H
#define DOTPROF_TARGET_FAULT_BUDGET_H

#include "daemon/perf/fault_sampler.h"
#include "daemon/target/cpu_pace.h"

/* All zeros is the start, with full savings. */
struct fault_budget {
    int64_t reviewed_ns;
    double debt_seconds; /* what the savings lack */
    bool is_pausing;
    double cost;         /* lately, as in budget.h */
    double paused_share; /* of the time, lately */
};

/* The tally is since the review before. `overhead` is the whole budget, of which faults get a part; 1 is no limit. */
void fault_budget_review(struct fault_budget *budget, struct fault_tally tally, struct switch_load load,
                         double overhead, int64_t now_ns);

#endif
