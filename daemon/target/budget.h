/* Estimates what listening costs a process, and decides which feeds get only bursts. Pure.
 *
 * Costs are shares of the process's CPU time, or of one core if that is more. */
#ifndef DOTPROF_TARGET_BUDGET_H
#define DOTPROF_TARGET_BUDGET_H

#include "daemon/collect/feed.h"

struct budget_input {
    double limit;   /* 1 means none */
    unsigned feeds; /* wanted */
    double busy_cores;
    unsigned threads; /* 0 if unknown */
    int runtime_major;
    int64_t burst_interval_ns;
    unsigned forced_feeds;    /* limited whatever they cost, unless there is no budget */
    int64_t longest_burst_ns; /* 0 if only the cost decides */
    double other_cost;        /* of what no feed's events tell of */
};

struct feed_budget {
    double events_per_second; /* while listened to */
    double frames_per_event;
    double buffers_per_second;
    unsigned calm_bursts; /* in a row */
    unsigned storms;      /* recent ones; each makes the way back longer */
    int64_t changed_ns;
};

/* All zeros is the start. */
struct budget {
    unsigned limited;
    unsigned reviews_over;
    struct feed_budget feeds[FEED_COUNT];
};

/* Tells what a feed gave: over the last second, or in a whole burst. */
void budget_observe(struct budget *budget, const struct budget_input *input, enum feed feed, struct feed_totals seen);

/* Updates `limited`. Call it before opening sessions, when the input changes, and once a second. */
void budget_review(struct budget *budget, const struct budget_input *input, int64_t now_ns);

/* The share of the time in which requests may be on; 0 unless they are limited. */
double budget_requests_share(const struct budget *budget, const struct budget_input *input);

/* What one feed costs while it is on. */
double budget_feed_cost(const struct budget *budget, const struct budget_input *input, enum feed feed);

/* From one burst to the next: no less than the input's. */
int64_t budget_burst_interval_ns(const struct budget *budget, const struct budget_input *input);

/* How long the next burst may last; 0 if there is to be none. Requests have bursts of their own. */
int64_t budget_burst_ns(const struct budget *budget, const struct budget_input *input);

/* The share of the time that those bursts take. */
double budget_burst_share(const struct budget *budget, const struct budget_input *input);

/* What everything costs now, bursts included. */
double budget_cost(const struct budget *budget, const struct budget_input *input);

#endif
