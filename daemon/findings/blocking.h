/* What a thread is blocked on, from the framework's frames that its site has called. */
#ifndef DOTPROF_FINDINGS_BLOCKING_H
#define DOTPROF_FINDINGS_BLOCKING_H

#include "daemon/findings/tally.h"

enum blocking {
    BLOCKING_IO,
    BLOCKING_TASK,
    BLOCKING_LOCK,
    BLOCKING_SEMAPHORE,
    BLOCKING_SLEEP,
    BLOCKING_SIGNAL,
    BLOCKING_UNKNOWN, /* it runs, or waits in native code, as for a lock before .NET 9 */
    BLOCKING_COUNT,
};

enum blocking blocking_of(const struct placed_stack *placed);

/* What follows "blocked": "on a task". */
const char *blocking_text(enum blocking blocking);
const char *blocking_remedy(enum blocking blocking);

/* For BLOCKING_UNKNOWN: a lock or a native call has the site or a stub as its innermost frame, and no other method. */
bool stack_may_be_blocked(const struct placed_stack *placed);

/* Whether it is the stack of a thread that runs a work item of the pool. */
bool stack_is_pool_work(const struct placed_stack *placed);

#endif
