/* Decides when to let go of the providers that have counters. Pure.
 *
 * While we hold one, the short interval of a tool that has left stays in force, and the next tool, which asks for a
 * longer one, gets nothing. A moment without any listener ends that. */
#ifndef DOTPROF_TARGET_INTERVAL_GUARD_H
#define DOTPROF_TARGET_INTERVAL_GUARD_H

#include "base/backoff.h"

/* All zeros is the start. `hurried_ns` is the time of the latest counter with a short interval. */
struct interval_guard {
    bool lets_go; /* until its owner has seen the sessions end */
    int64_t let_go_ns;
    int64_t look_ns;      /* no look is needed before this */
    struct backoff retry; /* where it does not help, the application listens to itself */
};

bool interval_guard_needs_look(const struct interval_guard *guard, int64_t hurried_ns, int64_t now_ns);
void interval_guard_see(struct interval_guard *guard, int other_sessions, int64_t hurried_ns, int64_t now_ns);
void interval_guard_resume(struct interval_guard *guard, int64_t now_ns);

#endif
