/* Shows the budget what a target's feeds cost, and runs the bursts that it allows. */
#include "daemon/target/target_internal.h"

#define REVIEW_INTERVAL_NS NS_PER_SECOND
#define SHORTEST_OBSERVATION_NS (NS_PER_SECOND / 2)
#define BURST_JITTER 0.2 /* of the interval, so that bursts cannot keep step with the application */

/* The runtime leaks about 650 bytes for each thread that has written to a session and ended (dotnet/runtime#111368).
 * A new session frees none of it. But the leak happens at a sequence point, which comes after buffers for about 100
 * threads, so a session that ends before its first one leaks nothing. */
#define FEEDS_OF_ANY_THREAD (FEED_BIT(FEED_ALLOCATIONS) | FEED_BIT(FEED_EXCEPTIONS) | FEED_BIT(FEED_LOCKS))
#define NEW_WRITERS_PER_BURST 50

struct budget_input target_budget_input(const struct target *target) {
    bool from_kernel = target->cpu.subscription != NULL;
    bool has_leaked = pipeline_context(target->pipeline)->writers.count > target->settings.max_traced_threads;
    double longest_burst_seconds = NEW_WRITERS_PER_BURST / MAX(target->costs.new_writers_per_second, 0.01);
    return (struct budget_input){
        .limit = target->options.every_allocation ? 1 : target->settings.overhead,
        .feeds = plan_feeds(target->settings.types, from_kernel) | (from_kernel ? FEED_BIT(FEED_KERNEL) : 0),
        .busy_cores = target->cpu.busy_cores,
        .threads = target->cpu.threads,
        .runtime_major = target->candidate.version.major,
        .burst_interval_ns = target->settings.burst_interval_ns,
        .forced_feeds = has_leaked ? FEEDS_OF_ANY_THREAD : 0,
        .longest_burst_ns = has_leaked ? (int64_t)(longest_burst_seconds * NS_PER_SECOND) + 1 : 0,
    };
}

static void observe_writers(struct target *target, int64_t listened_ns) {
    struct target_costs *costs = &target->costs;
    uint64_t writers = pipeline_context(target->pipeline)->writers.count;
    costs->new_writers_per_second = (double)(writers - costs->observed_writers) / clock_seconds(listened_ns);
    costs->observed_writers = writers;
}

static void observe_feeds(struct target *target, const struct budget_input *input) {
    const struct feeds *feeds = &pipeline_context(target->pipeline)->feeds;
    int64_t writers_listened_ns = 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++) {
        struct feed_totals totals = feeds_totals(feeds, feed, target->merged_ns);
        struct feed_totals fresh = feed_totals_since(totals, target->costs.observed[feed]);
        bool is_on = feeds->states[feed].source != 0;
        if (fresh.listened_ns <= 0 ||
            (is_on && (feeds->states[feed].limited || fresh.listened_ns < SHORTEST_OBSERVATION_NS)))
            continue;
        budget_observe(&target->costs.budget, input, feed, fresh);
        target->costs.observed[feed] = totals;
        if ((FEEDS_OF_ANY_THREAD & FEED_BIT(feed)) != 0)
            writers_listened_ns = MAX(writers_listened_ns, fresh.listened_ns);
    }
    if (writers_listened_ns > 0)
        observe_writers(target, writers_listened_ns);
}

static void tell_pipeline(struct target *target, const struct budget_input *input, int64_t now_ns) {
    int64_t burst_ns = budget_burst_ns(&target->costs.budget, input);
    double scale = burst_ns > 0 ? (double)input->burst_interval_ns * (1 + BURST_JITTER / 2) / (double)burst_ns : 1;
    pipeline_limit(target->pipeline, now_ns, target->costs.budget.limited, scale);
}

void target_costs_review(struct target *target, int64_t now_ns) {
    struct target_costs *costs = &target->costs;
    struct budget_input input = target_budget_input(target);
    if (!target_is_running(target) ||
        (input.feeds == costs->reviewed_feeds && now_ns - costs->reviewed_ns < REVIEW_INTERVAL_NS))
        return;
    costs->reviewed_ns = now_ns;
    costs->reviewed_feeds = input.feeds;
    unsigned was_limited = costs->budget.limited;
    observe_feeds(target, &input);
    budget_review(&costs->budget, &input, now_ns);
    if (costs->budget.limited != was_limited)
        tell_pipeline(target, &input, now_ns);
}

/* A burst waits until no other session carries its feeds, and for a rundown, which keeps the runtime from stopping it.
 */
static bool is_clear_for_burst(const struct target *target) {
    for (const struct held_session *held = target->sessions.list; held != NULL; held = held->next)
        if (held->state != HELD_ENDED && (held->lifetime_ns != NEVER || held->stop_ns != NEVER))
            return false;
    return target->sessions.as_planned;
}

void target_costs_burst(struct target *target, int64_t now_ns) {
    struct target_costs *costs = &target->costs;
    if (costs->budget.limited == 0 || now_ns < costs->next_burst_ns || !target_is_running(target) ||
        !target->has_listened || !is_clear_for_burst(target))
        return;
    struct budget_input input = target_budget_input(target);
    int64_t burst_ns = budget_burst_ns(&costs->budget, &input);
    if (burst_ns == 0)
        return;
    double delay = 1 + BURST_JITTER * random_fraction(&costs->random);
    costs->next_burst_ns = now_ns + (int64_t)(delay * (double)input.burst_interval_ns);
    tell_pipeline(target, &input, now_ns);
    struct plan_input plan = target_plan_input(target);
    struct error ignored; /* the profile tells how much was observed */
    (void)target_sessions_open(target, plan_burst(&plan), target->settings.buffer_size, burst_ns, &ignored);
}
