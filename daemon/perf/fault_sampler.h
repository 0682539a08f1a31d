/* The page faults of processes, from the kernel: the address of each, and the stacks of some. One serves all targets.
 * Its rings are its own, so a storm of faults loses no CPU sample.
 *
 * Every address is needed because pages are reused. One that a sample saw touched may be given back and touched again
 * by another stack, and would stay with the first. */
#ifndef DOTPROF_PERF_FAULT_SAMPLER_H
#define DOTPROF_PERF_FAULT_SAMPLER_H

#include "base/error.h"
#include "daemon/perf/sample.h"

#include <sys/types.h>
#include <uv.h>

/* A minor fault, which has left a page mapped. Borrowed until the callback returns. */
struct page_fault {
    int64_t time_ns;
    uint64_t address; /* of the page */
    uint64_t page_bytes;
    const struct kernel_sample *sample; /* or NULL */
    uint32_t weight;                    /* of a sample: how many such faults it stands for */
};

/* The callbacks must not call the sampler. */
struct fault_sink {
    void (*on_fault)(void *context, const struct page_fault *fault);
    /* Addresses were lost from that time on. The count is of all processes. */
    void (*on_lost)(void *context, uint64_t records, int64_t from_ns);
    void *context;
};

/* Opens nothing until the first subscription. NULL when out of memory. */
struct fault_sampler *fault_sampler_new(uv_loop_t *loop);

/* Unsubscribe everything first. The loop must run on to release it. Accepts NULL. */
void fault_sampler_close(struct fault_sampler *sampler);

/* Samples every present and future thread of a process. NULL with the reason in `err`. */
struct fault_subscription *fault_sampler_subscribe(struct fault_sampler *sampler, pid_t pid, size_t max_descriptors,
                                                   const struct fault_sink *sink, struct error *err);
void fault_sampler_unsubscribe(struct fault_subscription *subscription); /* accepts NULL */

/* The events are opened as the loop turns, also after a pause. Returns 1 while it samples, 0 until then, or -errno as
 * above. */
int fault_subscription_check(const struct fault_subscription *subscription, struct error *err);

/* From now on every fault pays for a few frames, so that no huge page is without. */
void fault_subscription_expect_huge_pages(struct fault_subscription *subscription);

/* What the process has paid for. */
struct fault_tally {
    uint64_t faults;
    uint64_t stacks;
    uint64_t short_stacks;
    uint64_t openings; /* of events */
};

/* Since the call before. */
struct fault_tally fault_subscription_take_tally(struct fault_subscription *subscription);

/* Delivers the waiting faults first. */
void fault_subscription_pause(struct fault_subscription *subscription, bool is_paused);

/* Delivers the waiting faults in time order. Call it about every 100 ms; a ring that is filling calls it too. */
void fault_sampler_drain(struct fault_sampler *sampler);

/* Every fault up to this time has been delivered. */
int64_t fault_sampler_drained_ns(const struct fault_sampler *sampler);

#endif
