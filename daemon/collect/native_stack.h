/* Turns the frames of a kernel sample into the stack that a .NET programmer expects. */
#ifndef DOTPROF_COLLECT_NATIVE_STACK_H
#define DOTPROF_COLLECT_NATIVE_STACK_H

#include "daemon/collect/window.h"

#define FRAME_MISSING_CALLERS "[missing callers]"

/* The marks of such a sample. Others have a thread's id in the bits below NATIVE_MARK. */
enum native_mark {
    NATIVE_MARK_CROWDED_OUT = 1 << 0, /* it found no room to wait for its code to be read */
    NATIVE_MARK = 1 << 23,
    NATIVE_MARK_IN_KERNEL = 1 << 24,
    NATIVE_MARK_CUT = 1 << 25,
    NATIVE_MARK_MAY_BE_CUT = 1 << 26,
    NATIVE_MARK_IN_COLLECTION = 1 << 27, /* a collection's pause was in progress, or the thread is the collector's */
    NATIVE_MARK_UNOPTIMIZED = 1 << 28,
    NATIVE_MARK_GUESSED = 1 << 29, /* as in struct walk */
};

/* Only a thread that runs no managed code keeps its label. */
void native_stack_shape(struct frames *frames, struct named_stack *stack);

#endif
