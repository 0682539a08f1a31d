/* Unwinds the kernel's samples and adds them to the windows, or those of page faults to the native memory. It does no
 * I/O.
 *
 * Most are unwound as they come, so that their copy of the stack need not be kept. One that meets code which is not
 * known yet waits: in the merger for the method's event, and then in a bounded list for the code to be read. */
#ifndef DOTPROF_COLLECT_KERNEL_STACKS_H
#define DOTPROF_COLLECT_KERNEL_STACKS_H

#include "daemon/collect/collector.h"
#include "daemon/collect/merger.h"
#include "daemon/unwind/walk.h"

enum { KERNEL_STACK_MAX_BYTES = 32 * 1024 };

struct kernel_capture {
    struct stack_copy copy; /* without bytes, only its time and chain count */
    int64_t period_ns;
    uint32_t thread_id;
    const char *thread_name;
    bool in_kernel;
    bool is_chain_cut;
    struct address_range page; /* that has faulted; empty for a sample of the CPU clock */
    bool is_unoptimized;       /* known beforehand, of a chain from a file */
};

/* Start with `context` set and the rest zero. */
struct kernel_stacks {
    struct collect_context *context;
    struct rule_table rules;
    struct waiting_sample *oldest;
    struct waiting_sample *newest;
    size_t waiting_bytes;
    int64_t released_ns; /* the latest unload that they were searched for */
};

/* Makes the capture an EVENT_KERNEL_SAMPLE of the merger. */
void kernel_stacks_push(struct kernel_stacks *stacks, const struct kernel_capture *capture, struct merger *merger,
                        struct merger_source *source);

bool kernel_stacks_is_fault(const struct event *event);

/* Takes such an event back, in time order. */
void kernel_stacks_feed(struct kernel_stacks *stacks, const struct event *event);

/* Adds the waiting samples that can now be unwound, and those older than `overdue_ns` as well as they can be. */
void kernel_stacks_retry(struct kernel_stacks *stacks, int64_t overdue_ns);

/* Call it before a method is loaded. Samples in unloaded code wait no longer, since its addresses may now be reused. */
void kernel_stacks_release_unloaded(struct kernel_stacks *stacks);

/* Whether a sample that is older waits. */
bool kernel_stacks_wait_before(const struct kernel_stacks *stacks, int64_t time_ns);

size_t kernel_stacks_bytes(const struct kernel_stacks *stacks);
void kernel_stacks_free(struct kernel_stacks *stacks);

#endif
