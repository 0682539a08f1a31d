/* The kernel's stacks of a trace, made like those that dotprof's own sources give. */
#ifndef DOTPROF_MACHINE_STACKS_H
#define DOTPROF_MACHINE_STACKS_H

#include "daemon/machine/machine.h"

struct machine_stack {
    uint64_t addresses[NETTRACE_STACK_DEPTH_MAX]; /* leaf first */
    uint32_t depth;
    bool was_in_kernel;
    bool is_unoptimized; /* the innermost method is */
    bool has_exact_leaf; /* the first address is no return address */
};

/* The event's stack without the kernel's frames. */
void machine_stack_of_process(struct machine_process *process, const struct nettrace_event *event,
                              struct machine_stack *stack);

/* Leaves only what may be a managed method, as the runtime's own stacks do. */
void machine_stack_keep_managed(struct machine_process *process, int64_t time_ns, struct machine_stack *stack);

#endif
