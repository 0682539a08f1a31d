/* Reads .NET's tasks from an object graph. That has no field's name or value, but an object's references come in the
 * order of its fields, and their types tell the rest.
 *
 * An async call that has had to wait lives in a *box*, which is its task. The box refers first to its context, then to
 * its continuation, and then to what its *state machine* does. That is the locals, then the box itself, then the
 * structs, and among those is the awaiter. A call that ends clears its state machine. Unoptimised code and async
 * iterators keep the state machine in an object of its own.
 *
 * Calls that are compiled with runtime async share one task for as long as they await each other directly. While they
 * wait, it refers to their *state*, whose first object refers to the task that they await. No type names them. */
#ifndef DOTPROF_HEAP_TASKS_H
#define DOTPROF_HEAP_TASKS_H

#include "daemon/heap/graph.h"
#include "daemon/symbols/csharp_name.h"

enum task_role {
    TASK_ROLE_NONE,
    TASK_ROLE_BOX,
    TASK_ROLE_MACHINE,
    TASK_ROLE_PROMISE, /* a task that ends with others: of WhenAll, WhenAny, WaitAsync, Unwrap or ContinueWith */
    TASK_ROLE_OTHER_TASK,
    TASK_ROLE_CONTINUATION, /* wraps one */
    TASK_ROLE_LIST,         /* may be of continuations */
    TASK_ROLE_ACTION,
    TASK_ROLE_CALLBACK, /* of a ValueTask's source, where it is followed by the continuation */
    TASK_ROLE_CONTEXT,
    TASK_ROLE_RUNTIME_CALLS,
    TASK_ROLE_RUNTIME_STATE,
};

struct heap_tasks {
    const struct heap_graph *graph; /* borrowed */
    uint8_t *roles;                 /* by name */
};

struct heap_objects {
    const uint32_t *at;
    const uint32_t *end;
};

/* False if out of memory. Close it in either case. */
bool heap_tasks_open(struct heap_tasks *tasks, const struct heap_graph *graph);
void heap_tasks_close(struct heap_tasks *tasks);

static inline enum task_role heap_task_role(const struct heap_tasks *tasks, uint32_t object) {
    return tasks->roles[tasks->graph->types[object]];
}

static inline bool heap_task_is_call(const struct heap_tasks *tasks, uint32_t object) {
    return heap_task_role(tasks, object) == TASK_ROLE_BOX || heap_task_role(tasks, object) == TASK_ROLE_RUNTIME_CALLS;
}

/* Whether an object is the task of a call that has not ended, nor stands at a `yield return`. */
bool heap_call_is_pending(const struct heap_tasks *tasks, uint32_t object);

/* These two are of a pending call. */
void heap_call_name(const struct heap_tasks *tasks, uint32_t box, char name[CSHARP_NAME_MAX]);
/* A pending call's box, a promise, or HEAP_NO_OBJECT if it waits for anything else. */
uint32_t heap_call_awaited(const struct heap_tasks *tasks, uint32_t box);

/* Of a box or a promise: what it tells when it ends, or HEAP_NO_OBJECT. */
uint32_t heap_task_continuation(const struct heap_tasks *tasks, uint32_t task);

/* The items of a TASK_ROLE_LIST. */
struct heap_objects heap_continuation_list(const struct heap_tasks *tasks, uint32_t list);

/* The promise that a continuation is or wraps, or HEAP_NO_OBJECT. */
uint32_t heap_continuation_promise(const struct heap_tasks *tasks, uint32_t continuation);

#endif
