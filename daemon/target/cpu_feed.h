/* A target's kernel samples, and its CPU time from /proc. */
#ifndef DOTPROF_TARGET_CPU_FEED_H
#define DOTPROF_TARGET_CPU_FEED_H

#include "daemon/target/group.h"
#include "daemon/target/part.h"

struct cpu_feed_state {
    bool is_from_kernel;  /* or will be: the runtime's sampler is not needed */
    bool is_starting;     /* the kernel's events are being opened */
    struct error refusal; /* why the kernel cannot be used; code 0 if it can, or was not tried */
    unsigned threads;     /* 0 if unknown */
    double busy_cores;
    int64_t load_read_ns; /* of those; 0 before the first */
    double cost;          /* of the samples, as the budget counts */
    double burst_share;   /* of the time that is sampled; 0 while all of it is */
    uint64_t samples;
    uint64_t samples_lost;
};

/* NULL if out of memory. */
struct cpu_feed *cpu_feed_new(const struct target_context *context, struct target_group *group);
void cpu_feed_free(struct cpu_feed *feed); /* accepts NULL */

/* Returns when it must be stepped again, or NEVER. */
int64_t cpu_feed_step(struct cpu_feed *feed, bool wants_cpu, int64_t now_ns);

/* Whether the CPU time up to then is known as well as it can be. Asks for a reading if not. */
bool cpu_feed_covers(struct cpu_feed *feed, int64_t time_ns);

const struct cpu_feed_state *cpu_feed_state(const struct cpu_feed *feed);

/* False, or a sentence on why the samples are not the kernel's. */
bool cpu_feed_describe_source(const struct cpu_feed *feed, struct error *note);

#endif
