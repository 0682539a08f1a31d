/* CPU samples from the kernel (perf_event_open, software clock). One serves all targets. Each process has events of its
 * own (see events.h). With privilege, it shares those of the whole machine where its own would cost it too much, or
 * take too many descriptors. */
#ifndef DOTPROF_PERF_SAMPLER_H
#define DOTPROF_PERF_SAMPLER_H

#include "daemon/perf/sample.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <uv.h>

struct error;
struct kernel_sampler;
struct kernel_subscription;

/* The callbacks may unsubscribe, but must not drain or close the sampler. */
struct kernel_sink {
    void (*on_sample)(void *context, const struct kernel_sample *sample);
    /* Between the two times. From a shared ring, it is an upper bound for this process. */
    void (*on_lost)(void *context, uint64_t records, int64_t from_ns, int64_t until_ns);
    void *context;
};

/* Opens nothing until the first subscription. NULL when out of memory. */
struct kernel_sampler *kernel_sampler_new(uv_loop_t *loop);

/* Unsubscribe everything first. The loop must run once more to release its handles. Accepts NULL. */
void kernel_sampler_close(struct kernel_sampler *sampler);

struct kernel_request {
    pid_t pid;               /* under our /proc; 0 if it is not there */
    unsigned frequency_hz;   /* the least number of samples per second of CPU time */
    size_t max_descriptors;  /* that all processes together may take */
    bool may_sample_machine; /* whose timer also interrupts other processes */
};

/* Samples every present and future thread of a process. Returns 0, or -errno with the reason and the remedy in
 * `error`, worded to follow "but". */
int kernel_sampler_subscribe(struct kernel_sampler *sampler, const struct kernel_request *request,
                             const struct kernel_sink *sink, struct kernel_subscription **subscription,
                             struct error *error);

/* The events are opened as the loop turns. Returns 1 once it samples, 0 until then, or -errno as above. */
int kernel_subscription_check(const struct kernel_subscription *subscription, struct error *error);

/* The kernel stops and starts a process's own events at each switch of threads, and those of the machine never. So
 * one that switches often asks for the latter. False if that is not allowed, or other processes would pay for it. True
 * may mean that its events are being replaced: ask again later. Neither call is for a sink's callbacks. */
bool kernel_subscription_widen(struct kernel_subscription *subscription, unsigned frequency_hz);
void kernel_subscription_narrow(struct kernel_subscription *subscription);

/* Only between a check that has returned 1 and a resumption. Neither is for a sink's callbacks. */
void kernel_subscription_pause(struct kernel_subscription *subscription);

/* Ends a pause, or changes the frequency without a gap. Check it again afterwards. */
void kernel_subscription_resume(struct kernel_subscription *subscription, unsigned frequency_hz);

/* Whether its events outlast a pause, which makes one quick. */
bool kernel_subscription_keeps_events(const struct kernel_subscription *subscription);

/* Samples that have not been drained are dropped. Accepts NULL. */
void kernel_sampler_unsubscribe(struct kernel_subscription *subscription);

/* Whether some CPU time yields no samples: that of very short threads, and without privilege that in the kernel. */
bool kernel_subscription_has_gaps(const struct kernel_subscription *subscription);

/* Delivers the waiting samples, each subscription's in time order. Call it about every 100 ms; it also runs by itself
 * when a ring is filling. Returns a time up to which every sample has been delivered. */
int64_t kernel_sampler_drain(struct kernel_sampler *sampler);

#endif
