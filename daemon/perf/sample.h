/* A thread and its stack, as the kernel has sampled them. */
#ifndef DOTPROF_PERF_SAMPLE_H
#define DOTPROF_PERF_SAMPLE_H

#include "base/cursor.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { KERNEL_REGISTERS = 18 };

/* Borrowed until the callback returns. */
struct kernel_sample {
    int64_t time_ns;           /* CLOCK_MONOTONIC */
    int64_t period_ns;         /* the CPU time that the sample stands for */
    uint32_t thread_id;        /* as the target's runtime reports it; 0 if it ended before its id was translated */
    const char *thread_name;   /* the kernel's 15 bytes, not always valid UTF-8; "" if unknown */
    bool in_kernel;            /* the thread was in the kernel, entered from addresses[0] */
    size_t depth;              /* may be 0 */
    const uint64_t *addresses; /* by frame pointers, leaf first: an exact address, then return addresses */
    bool depth_limited;        /* the kernel stopped following them: outer frames are missing */
    uint64_t registers[KERNEL_REGISTERS]; /* in user space, numbered as in unwind/rule.h */
    const uint8_t *stack;                 /* a copy, from the stack pointer on */
    size_t stack_size;                    /* 0 if there is none, and then there may be no registers */
};

/* How many frame pointers the kernel may be asked to follow. */
unsigned kernel_sample_max_depth(void);

/* For perf_event_attr.sample_regs_user. */
uint64_t kernel_sample_register_mask(void);

/* Reads a record from its call chain on. The sample then points into it. False if the record is cut short. */
bool kernel_sample_read_stack(struct kernel_sample *sample, struct cursor *record, unsigned max_depth);

#endif
