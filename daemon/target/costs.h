/* Shows the budget what a target's feeds cost, and times the bursts that it allows. */
#ifndef DOTPROF_TARGET_COSTS_H
#define DOTPROF_TARGET_COSTS_H

#include "base/random.h"
#include "daemon/target/budget.h"
#include "daemon/target/cpu_feed.h"
#include "daemon/target/request_feeds.h"

/* The fields are private. */
struct costs {
    const struct target_context *context;
    const struct cpu_feed_state *cpu;
    struct budget budget;
    struct feed_totals observed[FEED_COUNT]; /* as last shown to the budget */
    uint64_t observed_writers;
    double new_writers_per_second; /* threads that write their first event, while listened to */
    struct budget_input reviewed;
    int64_t reviewed_ns;
    int64_t next_burst_ns;
    int64_t burst_end_ns;
    int64_t requests_named_ns; /* since when their burst could have one of ours beside it */
    int64_t pool_pause_ns;     /* its events are not to be asked for until then */
    struct request_feeds requests;
    double fault_cost;
    bool limits_kernel; /* as the pipeline was last told */
    bool needs_counters;
    struct random random;
};

void costs_init(struct costs *costs, const struct target_context *context, const struct cpu_feed_state *cpu);

/* Lets it tell other tools' sessions from ours, which the details of requests need. Call costs_close after that. */
void costs_watch_sessions(struct costs *costs, const struct engine *engine);

/* Accepts all zeros. */
void costs_close(struct costs *costs);

/* Page faults keep to a part of the budget by themselves. The feeds get that much less. */
void costs_set_fault_cost(struct costs *costs, double cost);

void costs_review(struct costs *costs, int64_t now_ns);

/* The feeds that get only bursts; and FEED_COUNTERS for a moment, when it must be off. */
unsigned costs_limited_feeds(const struct costs *costs);

/* Whether the runtime's counters are needed, to tell what happens between bursts. */
bool costs_need_counters(const struct costs *costs);

/* For plan_input.request_feeds. */
unsigned costs_request_feeds(const struct costs *costs);

/* Whether requests are about to be listened to. That takes 2 s at most. */
bool costs_await_requests(const struct costs *costs);

/* Whether the budget has room for the thread pool's events, where they need a session of their own. */
bool costs_allow_pool_events(const struct costs *costs);

/* What the runtime's sampler would cost while it was on. */
double costs_of_sampler(const struct costs *costs);

/* Call it when a burst could start. Returns the length of the one to start now, or 0. */
int64_t costs_take_burst(struct costs *costs, int64_t now_ns);

/* Fills the overhead, the budget and how much of each of its types is observed, with notes. */
void costs_describe(const struct costs *costs, struct process_status *status);

#endif
