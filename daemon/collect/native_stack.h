/* Turns a kernel call chain into the stack that a .NET programmer expects. */
#ifndef DOTPROF_COLLECT_NATIVE_STACK_H
#define DOTPROF_COLLECT_NATIVE_STACK_H

#include "daemon/collect/window.h"

struct chain_facts {
    bool in_kernel;
    bool depth_limited;
    bool in_collection; /* a collection's pause was in progress, or the thread is the collector's */
};

/* The stack's first frame is its thread's name, and the chain follows. */
void native_stack_shape(struct frames *frames, struct named_stack *stack, struct chain_facts facts);

#endif
