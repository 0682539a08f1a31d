/* The task library's events about awaits. */
#ifndef DOTPROF_COLLECT_TASK_EVENT_H
#define DOTPROF_COLLECT_TASK_EVENT_H

#include "nettrace/sink.h"

enum { TASK_WAIT_BEGIN_EVENT = 10, TASK_WAIT_END_EVENT, TASK_OPERATION_BEGIN_EVENT = 14, TASK_OPERATION_END_EVENT };

enum task_kind {
    TASK_OTHER,     /* such as a TaskCompletionSource, of which nothing is told */
    TASK_METHOD,    /* an async method, from the first await that does not complete at once */
    TASK_SCHEDULED, /* a delegate, as for Task.Run */
    TASK_JOIN,      /* completes with other tasks, which are not named: WhenAll, WhenAny, Unwrap */
    TASK_DELAY,
};

struct task_event {
    enum { TASK_BEGINS, TASK_ENDS, TASK_IS_AWAITED, TASK_AWAIT_ENDS } what;
    uint32_t task;
    enum task_kind kind; /* of one that begins */
    uint32_t awaiter;    /* of one that is awaited: the task of the method that awaits */
    uint32_t running;    /* and the scheduled task that this happens in; or 0 */
    uint64_t activity;   /* a hash of the id of the request, or other activity, that it happens in; or 0 */
};

/* False for any other event, and for a wait by anything but an async method with a task of its own. */
bool task_event_decode(const struct nettrace_event *event, struct task_event *decoded);

#endif
