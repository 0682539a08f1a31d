/* A target's page faults, and the looks at its pages: all that the `native` profile is made of. */
#ifndef DOTPROF_TARGET_NATIVE_FEED_H
#define DOTPROF_TARGET_NATIVE_FEED_H

#include "daemon/target/cpu_feed.h"

struct native_feed_state {
    bool is_starting; /* the kernel's events are being opened */
    /* Why it cannot be had; code 0 if it can, or was not tried. Unless it is a shortage of ours, it stays once the type
     * is off, until that is switched on again. */
    struct error refusal;
    double cost; /* as in budget.h */
    uint64_t samples;
    uint64_t faults_lost;
};

/* NULL if out of memory. */
struct native_feed *native_feed_new(const struct target_context *context, struct target_group *group);
void native_feed_free(struct native_feed *feed); /* accepts NULL */

/* It goes on after `is_wanted` has ended, until the last window of its type is finished. */
void native_feed_step(struct native_feed *feed, bool is_wanted, const struct cpu_feed_state *cpu, int64_t now_ns);

/* Whether a closed window need not wait for a look. Asks for one if not. */
bool native_feed_covers(struct native_feed *feed, const struct window *window);

const struct native_feed_state *native_feed_state(const struct native_feed *feed);

void native_feed_annotate(const struct native_feed *feed, struct window_result *result);
void native_feed_describe(const struct native_feed *feed, struct process_status *status);

#endif
