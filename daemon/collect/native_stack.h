/* Turns a kernel call chain into the stack that a .NET programmer expects. */
#ifndef DOTPROF_COLLECT_NATIVE_STACK_H
#define DOTPROF_COLLECT_NATIVE_STACK_H

#include "daemon/collect/window.h"

/* A leaf without a frame hides its caller from the chain. Where that is certain, restores it from `links` (see
 * kernel_sample): the stack then points to `room`. */
void native_stack_restore_caller(struct symbols *symbols, struct raw_stack *stack, const uint64_t links[2],
                                 uint64_t room[NETTRACE_STACK_DEPTH_MAX]);

struct chain_facts {
    bool in_kernel;
    bool depth_limited;
    bool in_collection; /* a collection's pause was in progress, or the thread is the collector's */
};

/* Only a thread that runs no managed code keeps its label. */
void native_stack_shape(struct frames *frames, struct named_stack *stack, struct chain_facts facts);

#endif
