#include "daemon/target/fault_budget.h"

#include "base/clock.h"
#include "base/macros.h"

#include <math.h>

/* Seconds that the process pays, from docs/internals/memory.md. */
#define FAULT_SECONDS 1e-6
#define STACK_SECONDS 10e-6
#define SHORT_STACK_SECONDS 1e-6
#define OPENING_SECONDS 10e-6
#define SWITCH_SECONDS 1.5e-6

#define PART_OF_OVERHEAD 0.3
#define SAVED_SECONDS 30.0 /* of the allowance */
#define SHORTEST_PAUSE_SECONDS 3.0
#define MEMORY_SECONDS 30.0

void fault_budget_review(struct fault_budget *budget, struct fault_tally tally, struct switch_load load,
                         double overhead, int64_t now_ns) {
    double seconds = budget->reviewed_ns != 0 ? clock_seconds(now_ns - budget->reviewed_ns) : 0;
    double switches = budget->is_pausing ? 0 : load.per_second * seconds;
    double paid_seconds = ((double)tally.faults * FAULT_SECONDS + (double)tally.stacks * STACK_SECONDS +
                           (double)tally.short_stacks * SHORT_STACK_SECONDS + (double)tally.openings * OPENING_SECONDS +
                           switches * SWITCH_SECONDS) /
                          MAX(load.busy_cores, 1);
    double kept = exp(-seconds / MEMORY_SECONDS);
    budget->reviewed_ns = now_ns;
    budget->cost = budget->cost * kept + paid_seconds / MEMORY_SECONDS;
    budget->paused_share = budget->paused_share * kept + (budget->is_pausing ? 1 - kept : 0);
    double allowance = overhead * PART_OF_OVERHEAD;
    budget->debt_seconds = overhead < 1 ? MAX(budget->debt_seconds + paid_seconds - allowance * seconds, 0) : 0;
    budget->is_pausing =
        budget->debt_seconds > allowance * (SAVED_SECONDS - (budget->is_pausing ? SHORTEST_PAUSE_SECONDS : 0));
}
