/* What the leaf of a runtime sample says about its thread. */
#ifndef DOTPROF_COLLECT_WAITS_H
#define DOTPROF_COLLECT_WAITS_H

#include "daemon/collect/collector.h"

/* Removes the runtime's GC poll, where the sampler stops threads, so that the method that polled gets the time. */
void waits_strip_poll(const struct frames *frames, struct named_stack *stack);

/* Removes what .NET 11 does in managed code to block, so that a stack ends in the kind of wait, as it does before. */
void waits_strip_subsystem(const struct frames *frames, struct named_stack *stack);

/* Whether the stack ends in a framework method that blocks. */
bool waits_is_waiting(const struct frames *frames, const struct named_stack *stack);

#endif
