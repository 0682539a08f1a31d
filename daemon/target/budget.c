#include "daemon/target/budget.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/runtime_traits.h"

/* Seconds that the process pays, from the figures in docs/performance.md. Those of events are in the table of feeds. */
#define UNFILTERED_THROW_FACTOR 3 /* without a filter, the events of its catch come too, with stacks */
/* A thread that has not written lately needs a new buffer, and the runtime's reader searches all threads for it. */
#define BUFFER_SECONDS 60e-6
#define BUFFER_SECONDS_PER_THREAD 70e-9
#define SAMPLER_PAUSE_SECONDS 100e-6 /* stopping and resuming all threads, once a round */
#define SAMPLER_SLEEP_SECONDS 1.06e-3
#define SESSION_SECONDS 7e-3 /* starting and stopping one, and the reset after it */
#define FLUSH_SECONDS 140e-6 /* the runtime's thread wakes and sends what has been written */
#define FLUSHES_PER_SECOND 10.0

#define BURST_MARGIN 0.75 /* bursts aim below the budget, because the costs differ between machines */
#define SESSIONS_PART_OF_BURSTS 0.3
#define MOST_STRETCH 2.4 /* of their interval, so that a window of the default length still has one */
#define LEAST_BURST_SHARE 0.0005
#define REQUESTS_PART_OF_BURSTS 0.6
#define SHORTEST_BURST_NS (10 * NS_PER_MS)
#define STORM_MEMORY_NS (10 * NS_PER_MINUTE)
#define RETRY_WITHOUT_BURSTS_NS NS_PER_HOUR

enum {
    REVIEWS_TO_LIMIT = 2, /* one busy second is no storm, unless it is far over */
    FAR_OVER = 5,
    CALM_BURSTS_TO_RETURN = 2,
    MAX_STORMS = 5,
};

/* Where they are not, a limited feed is simply off. */
static bool allows_bursts(const struct budget_input *input) {
    return runtime_traits(input->runtime_major)->survives_session_churn;
}

static double event_seconds(const struct budget *budget, const struct budget_input *input, enum feed feed) {
    const struct feed_info *info = feed_info(feed);
    bool brings_more = feed == FEED_EXCEPTIONS && !runtime_traits(input->runtime_major)->filters_events;
    return (info->event_seconds + info->frame_seconds * budget->feeds[feed].frames_per_event) *
           (brings_more ? UNFILTERED_THROW_FACTOR : 1);
}

/* Where /proc is out of sight, the rate of samples tells how many threads each round visits. */
static double sampled_threads(const struct budget *budget, const struct budget_input *input) {
    if (input->threads > 0)
        return input->threads;
    double rate = budget->feeds[FEED_SAMPLER].events_per_second;
    return rate * (SAMPLER_SLEEP_SECONDS + SAMPLER_PAUSE_SECONDS) /
           MAX(1 - rate * event_seconds(budget, input, FEED_SAMPLER), 0.1);
}

static double cost_while_on(const struct budget *budget, const struct budget_input *input, enum feed feed) {
    double seconds = event_seconds(budget, input, feed);
    if (feed == FEED_SAMPLER) {
        double pause = SAMPLER_PAUSE_SECONDS + seconds * sampled_threads(budget, input);
        return pause / (pause + SAMPLER_SLEEP_SECONDS);
    }
    const struct feed_budget *rates = &budget->feeds[feed];
    double buffer_seconds = BUFFER_SECONDS + BUFFER_SECONDS_PER_THREAD * input->threads;
    double cores = rates->events_per_second * seconds + rates->buffers_per_second * buffer_seconds;
    return MIN(cores / MAX(input->busy_cores, 1), 1);
}

static double cost_of(const struct budget *budget, const struct budget_input *input, unsigned feeds) {
    double cost = 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        if ((feeds & input->feeds & FEED_BIT(feed)) != 0)
            cost += cost_while_on(budget, input, feed);
    return cost;
}

static double sending_cost(const struct budget *budget, const struct budget_input *input) {
    double events_per_second = 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        if ((input->feeds & ~budget->limited & FEED_BIT(feed)) != 0)
            events_per_second += budget->feeds[feed].events_per_second;
    return MIN(events_per_second, FLUSHES_PER_SECOND) * FLUSH_SECONDS / MAX(input->busy_cores, 1);
}

/* What is left for the feeds that can be limited. They keep a sixth, so that no profile goes blank. */
static double available(const struct budget *budget, const struct budget_input *input) {
    double fixed = input->other_cost + sending_cost(budget, input) + cost_of(budget, input, ~feeds_with_bursts());
    return MAX(input->limit - fixed, input->limit / 6);
}

static double continuous_cost(const struct budget *budget, const struct budget_input *input) {
    return cost_of(budget, input, feeds_with_bursts() & ~budget->limited);
}

/* The feeds that are on all the time take half: that leaves room for the bursts of the others, and for a machine on
 * which events cost twice as much. Without bursts, the alternative is no profile at all. However little is left, rare
 * events keep a fifth of the limit, since bursts would miss them altogether. */
static double continuous_allowance(const struct budget *budget, const struct budget_input *input) {
    return MAX(available(budget, input) * (allows_bursts(input) ? 0.5 : 1), input->limit / 5);
}

/* With room to spare, so that a feed near the limit does not go back and forth. */
static bool would_fit(const struct budget *budget, const struct budget_input *input, enum feed feed) {
    return cost_while_on(budget, input, feed) <=
           (continuous_allowance(budget, input) - continuous_cost(budget, input)) / 2;
}

void budget_observe(struct budget *budget, const struct budget_input *input, enum feed feed, struct feed_totals seen) {
    struct feed_budget *state = &budget->feeds[feed];
    /* The process pays for lost events too. Whose they were is unknown, but a feed with none lost none. */
    uint64_t events = seen.events + MIN(seen.events_lost, 4 * seen.events);
    state->events_per_second = (double)events / clock_seconds(seen.listened_ns);
    state->buffers_per_second = (double)seen.buffers / clock_seconds(seen.listened_ns);
    state->frames_per_event = (double)seen.frames / (double)MAX(seen.events, 1);
    state->calm_bursts =
        (budget->limited & FEED_BIT(feed)) != 0 && would_fit(budget, input, feed) ? state->calm_bursts + 1 : 0;
}

/* The costliest. But where that is enough, awaits go before requests: a capture that adds them must not turn the
 * figures of its incident into estimates. */
static enum feed next_to_limit(const struct budget *budget, const struct budget_input *input) {
    unsigned candidates = input->feeds & feeds_with_bursts() & ~budget->limited;
    enum feed costliest = FEED_NONE;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        if ((candidates & FEED_BIT(feed)) != 0 &&
            (costliest == FEED_NONE || cost_while_on(budget, input, feed) > cost_while_on(budget, input, costliest)))
            costliest = feed;
    bool fits_without_awaits =
        cost_of(budget, input, candidates & ~FEED_BIT(FEED_AWAITS)) <= continuous_allowance(budget, input);
    return costliest == FEED_REQUESTS && fits_without_awaits ? FEED_AWAITS : costliest;
}

static void limit_feed(struct budget *budget, enum feed feed, int64_t now_ns) {
    struct feed_budget *state = &budget->feeds[feed];
    bool is_repeat = state->changed_ns != 0 && now_ns - state->changed_ns < STORM_MEMORY_NS;
    state->storms = is_repeat ? MIN(state->storms + 1, MAX_STORMS) : 0;
    state->calm_bursts = 0;
    state->changed_ns = now_ns;
    budget->limited |= FEED_BIT(feed);
}

static bool is_calm(const struct budget *budget, const struct budget_input *input, enum feed feed, int64_t now_ns) {
    const struct feed_budget *state = &budget->feeds[feed];
    if (feed == FEED_SAMPLER)
        return would_fit(budget, input, feed); /* its cost is known without listening */
    if (!allows_bursts(input))
        return now_ns - state->changed_ns >= RETRY_WITHOUT_BURSTS_NS;
    return state->calm_bursts >= (unsigned)CALM_BURSTS_TO_RETURN << state->storms;
}

static void release_calm_feeds(struct budget *budget, const struct budget_input *input, int64_t now_ns) {
    for (enum feed feed = 0; feed < FEED_COUNT; feed++) {
        if ((budget->limited & ~input->forced_feeds & FEED_BIT(feed)) != 0 && is_calm(budget, input, feed, now_ns)) {
            budget->limited &= ~FEED_BIT(feed);
            budget->feeds[feed].events_per_second = budget->feeds[feed].buffers_per_second = 0;
            budget->feeds[feed].changed_ns = now_ns;
        }
    }
}

void budget_review(struct budget *budget, const struct budget_input *input, int64_t now_ns) {
    budget->limited &= input->limit < 1 ? input->feeds : 0;
    if (input->limit >= 1)
        return;
    budget->limited |= input->forced_feeds & input->feeds;
    release_calm_feeds(budget, input, now_ns);
    double allowance = continuous_allowance(budget, input);
    budget->reviews_over = continuous_cost(budget, input) > allowance ? budget->reviews_over + 1 : 0;
    if (budget->reviews_over < REVIEWS_TO_LIMIT && continuous_cost(budget, input) < FAR_OVER * allowance &&
        cost_of(budget, input, FEED_BIT(FEED_SAMPLER) & ~budget->limited) <= allowance)
        return;
    while (continuous_cost(budget, input) > continuous_allowance(budget, input))
        limit_feed(budget, next_to_limit(budget, input), now_ns);
    budget->reviews_over = 0;
}

static double room_for_bursts(const struct budget *budget, const struct budget_input *input) {
    return BURST_MARGIN * MAX(available(budget, input) - continuous_cost(budget, input), input->limit / 8);
}

/* Where there is little room, bursts are longer and rarer, so that less of it goes on starting and stopping them. */
int64_t budget_burst_interval_ns(const struct budget *budget, const struct budget_input *input) {
    if (input->longest_burst_ns != 0)
        return input->burst_interval_ns;
    double allowed = SESSIONS_PART_OF_BURSTS * room_for_bursts(budget, input) * MAX(input->busy_cores, 1);
    double interval_ns = (double)input->burst_interval_ns;
    return (int64_t)CLAMP(SESSION_SECONDS * NS_PER_SECOND / allowed, interval_ns, MOST_STRETCH * interval_ns);
}

static double session_cost(const struct budget *budget, const struct budget_input *input) {
    return SESSION_SECONDS / clock_seconds(budget_burst_interval_ns(budget, input)) / MAX(input->busy_cores, 1);
}

/* Requests cost far more than the rest, which would get next to nothing if all had one share of the time. But awaits
 * are heard only together with requests. */
static double affordable_share(const struct budget *budget, const struct budget_input *input, bool of_requests) {
    unsigned requests = budget->limited & FEED_BIT(FEED_REQUESTS);
    unsigned others = budget->limited & ~requests;
    if ((of_requests ? requests : others) == 0 || !allows_bursts(input))
        return 0;
    double room = room_for_bursts(budget, input) - session_cost(budget, input);
    unsigned feeds = budget->limited;
    if (requests != 0 && others != 0 && (others & FEED_BIT(FEED_AWAITS)) == 0) {
        room *= of_requests ? REQUESTS_PART_OF_BURSTS : 1 - REQUESTS_PART_OF_BURSTS;
        feeds = of_requests ? requests : others;
    }
    /* A calm burst does not make the next one long: the storm may be back by then. */
    return CLAMP(room / MAX(cost_of(budget, input, feeds), 4 * input->limit), LEAST_BURST_SHARE, 1);
}

double budget_requests_share(const struct budget *budget, const struct budget_input *input) {
    return affordable_share(budget, input, true);
}

double budget_feed_cost(const struct budget *budget, const struct budget_input *input, enum feed feed) {
    return cost_while_on(budget, input, feed);
}

int64_t budget_burst_ns(const struct budget *budget, const struct budget_input *input) {
    double share = affordable_share(budget, input, false);
    if (share == 0)
        return 0;
    int64_t burst_ns = (int64_t)(share * (double)budget_burst_interval_ns(budget, input));
    return MAX(input->longest_burst_ns > 0 ? MIN(burst_ns, input->longest_burst_ns) : burst_ns, SHORTEST_BURST_NS);
}

double budget_burst_share(const struct budget *budget, const struct budget_input *input) {
    return (double)budget_burst_ns(budget, input) / (double)budget_burst_interval_ns(budget, input);
}

double budget_cost(const struct budget *budget, const struct budget_input *input) {
    double cost = input->other_cost + sending_cost(budget, input) + cost_of(budget, input, ~budget->limited);
    if (budget->limited == 0 || !allows_bursts(input))
        return cost;
    return cost + session_cost(budget, input) +
           cost_of(budget, input, budget->limited & ~FEED_BIT(FEED_REQUESTS)) * budget_burst_share(budget, input) +
           cost_of(budget, input, budget->limited & FEED_BIT(FEED_REQUESTS)) * budget_requests_share(budget, input);
}
