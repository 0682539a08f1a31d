/* Which source each feed is taken from, and how much of it was heard.
 *
 * Several sessions can carry the same feed: a successor starts before the old session stops, and keywords bring
 * events that were not asked for. So each feed is taken from one source at a time, and nothing counts twice. */
#ifndef DOTPROF_COLLECT_FEED_H
#define DOTPROF_COLLECT_FEED_H

#include "daemon/collect/event.h"
#include "daemon/collect/feed_table.h"

struct feed_totals {
    uint64_t events;
    uint64_t frames;      /* in their stacks */
    uint64_t events_lost; /* by the source that carried the feed, so an upper bound */
    int64_t listened_ns;
    int64_t limited_ns; /* while the budget did not allow listening all the time */
    int64_t burst_ns;   /* both at once */
    int64_t weighed_ns; /* the same, each burst times its weight */
    uint64_t burst_events;
    uint64_t buffers; /* that the threads which wrote its events had to start */
};

struct feed_totals feed_totals_since(struct feed_totals now, struct feed_totals before);

struct feed_state {
    uint32_t source; /* 0 if none */
    uint32_t successor;
    bool limited;
    double extra_weight; /* beyond 1 */
    int64_t last_event_ns;
    int64_t unpaired;     /* the source's events less its successor's, since the latest pause */
    unsigned split_pairs; /* in a row, by a pause each */
    int64_t successor_ns;
    uint32_t owing; /* after a change in the middle of a pair: the source whose copy is still to come; or 0 */
    int64_t accounted_ns;
    struct feed_totals totals;
};

/* All zeros listens to nothing. Calls come in time order. */
struct feeds {
    struct feed_state states[FEED_COUNT];
};

/* Takes `set` from `source` from now on. */
void feeds_listen(struct feeds *feeds, int64_t time_ns, uint32_t source, unsigned set);

/* Takes nothing more from `source`. Returns the feeds that are left with none. */
unsigned feeds_unlisten(struct feeds *feeds, int64_t time_ns, uint32_t source);

/* Exactly `set` is limited from now on. */
void feeds_limit(struct feeds *feeds, int64_t time_ns, unsigned set);

/* Bursts that come more seldom than others stand for more time each: `weight` times their own, from now on. */
void feeds_weigh(struct feeds *feeds, int64_t time_ns, enum feed feed, double weight);

static inline int64_t feed_weighed(const struct feed_state *state, int64_t time_ns) {
    return state->limited ? time_ns + (int64_t)((double)time_ns * state->extra_weight) : time_ns;
}

/* Whether an event of `feed` is to be used. Counts it if so. */
bool feeds_accept(struct feeds *feeds, enum feed feed, const struct event *event);

/* Counts a source's loss against the feeds that it carried, and returns those that are still taken from it. */
unsigned feeds_lose(struct feeds *feeds, uint32_t source, const struct event_loss *loss);

struct feed_totals feeds_totals(const struct feeds *feeds, enum feed feed, int64_t time_ns);

#endif
