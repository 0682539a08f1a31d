/* The logical stack of a waiting method: the methods that wait for it, each at its `await`, then where the outermost
 * was started. It is put into a window with the frames that may be machinery, and shaped when they all have names. */
#ifndef DOTPROF_COLLECT_AWAIT_STACKS_H
#define DOTPROF_COLLECT_AWAIT_STACKS_H

#include "daemon/collect/async_tasks.h"
#include "daemon/collect/window.h"

void await_stack_add(struct window *window, enum listening listening, const struct async_time *time, int64_t count,
                     int64_t value);

/* A stack_shaper, which needs no context. */
bool await_stack_shape(void *context, struct frames *frames, struct named_stack *stack);

#endif
