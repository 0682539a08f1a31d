#include "daemon/collect/feed.h"

#include "base/clock.h"
#include "base/macros.h"

/* Two sessions stamp their copies of an event some microseconds apart. Changing source only after a pause longer than
 * this keeps the change from falling between them. */
#define HANDOVER_PAUSE_NS (500 * NS_PER_US)

static const uint8_t RUNTIME_EVENT_FEEDS[] = {
    /* As bits, so that every other id has none. */
    [RUNTIME_EVENT_ALLOCATION_TICK] = FEED_BIT(FEED_ALLOCATIONS),
    [RUNTIME_EVENT_ALLOCATION_SAMPLED] = FEED_BIT(FEED_ALLOCATIONS),
    [RUNTIME_EVENT_OBJECT_ALLOCATION_HIGH] = FEED_BIT(FEED_ALLOCATIONS),
    [RUNTIME_EVENT_OBJECT_ALLOCATION_LOW] = FEED_BIT(FEED_ALLOCATIONS),
    [RUNTIME_EVENT_BULK_TYPE] = FEED_BIT(FEED_ALLOCATIONS),
    [RUNTIME_EVENT_EXCEPTION_THROWN] = FEED_BIT(FEED_EXCEPTIONS),
    [RUNTIME_EVENT_CONTENTION_START] = FEED_BIT(FEED_LOCKS),
    [RUNTIME_EVENT_CONTENTION_STOP] = FEED_BIT(FEED_LOCKS),
    [RUNTIME_EVENT_WAIT_HANDLE_START] = FEED_BIT(FEED_LOCKS),
    [RUNTIME_EVENT_WAIT_HANDLE_STOP] = FEED_BIT(FEED_LOCKS),
    [RUNTIME_EVENT_GC_START] = FEED_BIT(FEED_COLLECTIONS),
    [RUNTIME_EVENT_GC_END] = FEED_BIT(FEED_COLLECTIONS),
    [RUNTIME_EVENT_GC_HEAP_STATS] = FEED_BIT(FEED_COLLECTIONS),
    [RUNTIME_EVENT_GC_PER_HEAP_HISTORY] = FEED_BIT(FEED_COLLECTIONS),
    [RUNTIME_EVENT_GC_SUSPEND_BEGIN] = FEED_BIT(FEED_COLLECTIONS),
    [RUNTIME_EVENT_GC_SUSPEND_END] = FEED_BIT(FEED_COLLECTIONS),
    [RUNTIME_EVENT_GC_RESTART_BEGIN] = FEED_BIT(FEED_COLLECTIONS),
    [RUNTIME_EVENT_GC_RESTART_END] = FEED_BIT(FEED_COLLECTIONS),
    [RUNTIME_EVENT_GC_SURVIVING_RANGES] = FEED_BIT(FEED_SURVIVAL),
    [RUNTIME_EVENT_GC_MOVED_RANGES] = FEED_BIT(FEED_SURVIVAL),
    [RUNTIME_EVENT_GC_GENERATION_RANGE] = FEED_BIT(FEED_SURVIVAL),
};
_Static_assert(FEED_COUNT < 8, "the table holds a feed's bit in a byte");

enum feed feed_of(const struct nettrace_metadata *metadata) {
    if (metadata->provider == NETTRACE_PROVIDER_SAMPLER && metadata->id == SAMPLER_EVENT_THREAD_SAMPLE)
        return FEED_SAMPLER;
    if (metadata->provider != NETTRACE_PROVIDER_RUNTIME || metadata->id >= ARRAY_LENGTH(RUNTIME_EVENT_FEEDS))
        return FEED_NONE;
    return (enum feed)__builtin_ctz(RUNTIME_EVENT_FEEDS[metadata->id] | FEED_BIT(FEED_NONE));
}

size_t feed_event_ids(unsigned feeds, uint32_t ids[FEED_MAX_EVENT_IDS]) {
    size_t count = 0;
    for (uint32_t id = 0; id < ARRAY_LENGTH(RUNTIME_EVENT_FEEDS) && count < FEED_MAX_EVENT_IDS; id++)
        if ((RUNTIME_EVENT_FEEDS[id] & feeds) != 0)
            ids[count++] = id;
    return count;
}

struct feed_totals feed_totals_since(struct feed_totals now, struct feed_totals before) {
    return (struct feed_totals){
        .events = now.events - before.events,
        .frames = now.frames - before.frames,
        .events_lost = now.events_lost - before.events_lost,
        .listened_ns = now.listened_ns - before.listened_ns,
        .limited_ns = now.limited_ns - before.limited_ns,
        .burst_ns = now.burst_ns - before.burst_ns,
    };
}

struct feed_totals feeds_totals(const struct feeds *feeds, enum feed feed, int64_t time_ns) {
    const struct feed_state *state = &feeds->states[feed];
    int64_t elapsed_ns = MAX(time_ns - state->accounted_ns, 0);
    struct feed_totals totals = state->totals;
    totals.listened_ns += state->source != 0 ? elapsed_ns : 0;
    totals.limited_ns += state->limited ? elapsed_ns : 0;
    totals.burst_ns += state->source != 0 && state->limited ? elapsed_ns : 0;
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
        if (state->source == 0 || state->source == source)
            hand_over(state);
    }
}

unsigned feeds_unlisten(struct feeds *feeds, int64_t time_ns, uint32_t source) {
    unsigned silenced = 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++) {
        struct feed_state *state = account(feeds, feed, time_ns);
        if (state->successor == source)
            state->successor = 0;
        if (state->source != source)
            continue;
        hand_over(state);
        silenced |= state->source == 0 ? FEED_BIT(feed) : 0;
    }
    return silenced;
}

void feeds_limit(struct feeds *feeds, int64_t time_ns, unsigned set) {
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        account(feeds, feed, time_ns)->limited = (set & FEED_BIT(feed)) != 0;
}

bool feeds_accept(struct feeds *feeds, enum feed feed, const struct event *event) {
    struct feed_state *state = &feeds->states[feed];
    if (state->successor != 0 && event->body.time_ns - state->last_event_ns > HANDOVER_PAUSE_NS)
        hand_over(state);
    state->last_event_ns = event->body.time_ns;
    if (event->source != state->source)
        return false;
    state->totals.events++;
    state->totals.frames += event->body.stack_depth;
    return true;
}

unsigned feeds_lose(struct feeds *feeds, uint32_t source, uint64_t count) {
    unsigned hit = 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++) {
        if (feeds->states[feed].source == source) {
            feeds->states[feed].totals.events_lost += count;
            hit |= FEED_BIT(feed);
        }
    }
    return hit;
}
