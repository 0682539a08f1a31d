#include "daemon/collect/feed.h"

#include "base/clock.h"
#include "base/macros.h"

/* Two sessions stamp their copies of an event some microseconds apart, unless the writer is preempted between them. So
 * the source changes only at a pause longer than this, and only if the events since the pause before came in pairs. */
#define HANDOVER_PAUSE_NS (500 * NS_PER_US)
#define LONGEST_PAIR_NS (100 * NS_PER_MS)

/* If more pauses in a row seem to split a pair, then the copies have been paired wrongly. */
enum { MAX_SPLIT_PAIRS = 3 };

struct feed_totals feed_totals_since(struct feed_totals now, struct feed_totals before) {
    return (struct feed_totals){
        .events = now.events - before.events,
        .frames = now.frames - before.frames,
        .events_lost = now.events_lost - before.events_lost,
        .listened_ns = now.listened_ns - before.listened_ns,
        .limited_ns = now.limited_ns - before.limited_ns,
        .burst_ns = now.burst_ns - before.burst_ns,
        .weighed_ns = now.weighed_ns - before.weighed_ns,
        .burst_events = now.burst_events - before.burst_events,
        .buffers = now.buffers - before.buffers,
    };
}

struct feed_totals feeds_totals(const struct feeds *feeds, enum feed feed, int64_t time_ns) {
    const struct feed_state *state = &feeds->states[feed];
    int64_t elapsed_ns = MAX(time_ns - state->accounted_ns, 0);
    struct feed_totals totals = state->totals;
    totals.listened_ns += state->source != 0 ? elapsed_ns : 0;
    totals.limited_ns += state->limited ? elapsed_ns : 0;
    totals.burst_ns += state->source != 0 && state->limited ? elapsed_ns : 0;
    totals.weighed_ns += state->source != 0 && state->limited ? feed_weighed(state, elapsed_ns) : 0;
    return totals;
}

/* Brings the times up to date, before a change of state. */
static struct feed_state *account(struct feeds *feeds, enum feed feed, int64_t time_ns) {
    struct feed_state *state = &feeds->states[feed];
    state->totals = feeds_totals(feeds, feed, time_ns);
    state->accounted_ns = MAX(state->accounted_ns, time_ns);
    return state;
}

static void hand_over(struct feed_state *state) {
    state->source = state->successor;
    state->successor = 0;
}

void feeds_listen(struct feeds *feeds, int64_t time_ns, uint32_t source, unsigned set) {
    for (enum feed feed = 0; feed < FEED_COUNT; feed++) {
        if ((set & FEED_BIT(feed)) == 0)
            continue;
        struct feed_state *state = account(feeds, feed, time_ns);
        state->successor = source;
        state->successor_ns = time_ns;
        if (state->source == 0 || state->source == source)
            hand_over(state);
    }
}

/* The source whose copy of the latest event has not come yet, or 0. */
static uint32_t owing_source(const struct feed_state *state) {
    if (state->successor == 0 || state->unpaired == 0)
        return 0;
    if (state->unpaired < 0)
        return state->source;
    return state->last_event_ns > state->successor_ns ? state->successor : 0;
}

unsigned feeds_unlisten(struct feeds *feeds, int64_t time_ns, uint32_t source) {
    unsigned silenced = 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++) {
        struct feed_state *state = account(feeds, feed, time_ns);
        if (state->successor == source)
            state->successor = 0;
        if (state->source != source)
            continue;
        state->owing = owing_source(state);
        state->unpaired = 0;
        hand_over(state);
        silenced |= state->source == 0 ? FEED_BIT(feed) : 0;
    }
    return silenced;
}

void feeds_limit(struct feeds *feeds, int64_t time_ns, unsigned set) {
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        account(feeds, feed, time_ns)->limited = (set & FEED_BIT(feed)) != 0;
}

void feeds_weigh(struct feeds *feeds, int64_t time_ns, enum feed feed, double weight) {
    account(feeds, feed, time_ns)->extra_weight = weight - 1;
}

static void hand_over_between_pairs(struct feed_state *state, const struct event *event) {
    bool follows_pause = event->body.time_ns - state->last_event_ns > HANDOVER_PAUSE_NS;
    if (follows_pause && event->source == owing_source(state) && state->split_pairs < MAX_SPLIT_PAIRS) {
        state->split_pairs++;
    } else if (follows_pause) {
        state->split_pairs = 0;
        if (state->successor != 0 && state->unpaired == 0)
            hand_over(state);
        state->unpaired = 0;
    }
    state->last_event_ns = event->body.time_ns;
    if (event->source == state->source)
        state->unpaired++;
    else if (state->successor == 0 || event->source == state->successor)
        state->unpaired--;
}

/* The second copy of a pair that a change has split counts if the first did not. */
static bool is_to_be_used(struct feed_state *state, const struct event *event) {
    if (state->owing == event->source && event->body.time_ns - state->last_event_ns < LONGEST_PAIR_NS) {
        state->owing = 0;
        return event->source != state->source;
    }
    if (event->body.time_ns - state->last_event_ns > HANDOVER_PAUSE_NS)
        state->owing = 0;
    hand_over_between_pairs(state, event);
    return event->source == state->source;
}

bool feeds_accept(struct feeds *feeds, enum feed feed, const struct event *event) {
    struct feed_state *state = &feeds->states[feed];
    if (!is_to_be_used(state, event))
        return false;
    state->totals.events++;
    state->totals.burst_events += state->limited;
    state->totals.frames += event->body.stack_depth;
    return true;
}

unsigned feeds_lose(struct feeds *feeds, uint32_t source, const struct event_loss *loss) {
    unsigned hit = 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++) {
        feeds->states[feed].totals.events_lost += (loss->feeds & FEED_BIT(feed)) != 0 ? loss->count : 0;
        hit |= feeds->states[feed].source == source ? FEED_BIT(feed) : 0;
    }
    return hit;
}
