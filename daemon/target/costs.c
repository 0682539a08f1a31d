#include "daemon/target/costs.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/runtime_traits.h"
#include "daemon/session/plan.h"

#include <inttypes.h>

#define REVIEW_INTERVAL_NS NS_PER_SECOND
#define SHORTEST_OBSERVATION_NS (NS_PER_SECOND / 2)
#define BURST_JITTER 0.2 /* of the interval, so that bursts cannot keep step with the application */

/* The runtime leaks about 650 bytes for each thread that has written to a session and ended (dotnet/runtime#111368).
 * A new session frees none of it. But the leak happens at a sequence point, which comes after buffers for about 100
 * threads, so a session that ends before its first one leaks nothing. */
#define NEW_WRITERS_PER_BURST 50

void costs_init(struct costs *costs, const struct target_context *context, const struct cpu_feed_state *cpu) {
    *costs = (struct costs){context, cpu, .random.state = (uint64_t)context->phase.started_ns};
}

unsigned costs_limited_feeds(const struct costs *costs) {
    return costs->budget.limited;
}

bool costs_need_counters(const struct costs *costs) {
    return costs->needs_counters;
}

unsigned costs_request_feeds(const struct costs *costs) {
    return target_is_running(costs->context) && costs->context->settings.vitals ? FEED_BIT(FEED_REQUEST_COUNTERS) : 0;
}

static struct budget_input input_of(const struct costs *costs) {
    const struct target_context *context = costs->context;
    const struct settings *settings = &context->settings;
    bool from_kernel = costs->cpu->is_from_kernel && (settings->types & PROFILE_BIT(PROFILE_CPU)) != 0;
    bool has_leaked = pipeline_context(context->pipeline)->writers.count > settings->max_traced_threads;
    double longest_burst_seconds = NEW_WRITERS_PER_BURST / MAX(costs->new_writers_per_second, 0.01);
    return (struct budget_input){
        .limit = context->every_allocation ? 1 : settings->overhead,
        .feeds = plan_feeds(settings->types, from_kernel) | (from_kernel ? FEED_BIT(FEED_KERNEL) : 0),
        .busy_cores = costs->cpu->busy_cores,
        .threads = costs->cpu->threads,
        .runtime_major = context->candidate.version.major,
        .burst_interval_ns = settings->burst_interval_ns,
        .forced_feeds = has_leaked ? feeds_from_any_thread() : 0,
        .longest_burst_ns = has_leaked ? (int64_t)(longest_burst_seconds * NS_PER_SECOND) + 1 : 0,
    };
}

static void observe_writers(struct costs *costs, int64_t listened_ns) {
    uint64_t writers = pipeline_context(costs->context->pipeline)->writers.count;
    costs->new_writers_per_second = (double)(writers - costs->observed_writers) / clock_seconds(listened_ns);
    costs->observed_writers = writers;
}

static void observe_feeds(struct costs *costs, const struct budget_input *input) {
    const struct feeds *feeds = &pipeline_context(costs->context->pipeline)->feeds;
    int64_t writers_listened_ns = 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++) {
        struct feed_totals totals = feeds_totals(feeds, feed, costs->context->phase.merged_ns);
        struct feed_totals fresh = feed_totals_since(totals, costs->observed[feed]);
        bool is_on = feeds->states[feed].source != 0;
        if (fresh.listened_ns <= 0 ||
            (is_on && (feeds->states[feed].limited || fresh.listened_ns < SHORTEST_OBSERVATION_NS)))
            continue;
        budget_observe(&costs->budget, input, feed, fresh);
        costs->observed[feed] = totals;
        if (feed_info(feed)->comes_from_any_thread)
            writers_listened_ns = MAX(writers_listened_ns, fresh.listened_ns);
    }
    if (writers_listened_ns > 0)
        observe_writers(costs, writers_listened_ns);
}

static void tell_pipeline(const struct costs *costs, const struct budget_input *input, int64_t now_ns) {
    int64_t burst_ns = budget_burst_ns(&costs->budget, input);
    double scale = burst_ns > 0 ? (double)input->burst_interval_ns * (1 + BURST_JITTER / 2) / (double)burst_ns : 1;
    pipeline_limit(costs->context->pipeline, now_ns, costs->budget.limited, scale);
}

/* Once on, the counters stay on: their first interval would miss the start of the next storm. */
static void review_counters(struct costs *costs, const struct budget_input *input) {
    costs->needs_counters |= (costs->budget.limited & FEED_BIT(FEED_EXCEPTIONS)) != 0 &&
                             runtime_traits(input->runtime_major)->survives_session_churn;
    costs->needs_counters &= (input->feeds & FEED_BIT(FEED_EXCEPTIONS)) != 0 && input->limit < 1;
}

void costs_review(struct costs *costs, int64_t now_ns) {
    struct budget_input input = input_of(costs);
    bool is_unchanged = input.feeds == costs->reviewed.feeds && input.limit == costs->reviewed.limit;
    if (!target_is_running(costs->context) || (is_unchanged && now_ns - costs->reviewed_ns < REVIEW_INTERVAL_NS))
        return;
    costs->reviewed_ns = now_ns;
    costs->reviewed = input;
    unsigned was_limited = costs->budget.limited;
    observe_feeds(costs, &input);
    budget_review(&costs->budget, &input, now_ns);
    review_counters(costs, &input);
    if (costs->budget.limited != was_limited)
        tell_pipeline(costs, &input, now_ns);
}

int64_t costs_take_burst(struct costs *costs, int64_t now_ns) {
    struct budget_input input = input_of(costs);
    int64_t burst_ns = now_ns >= costs->next_burst_ns ? budget_burst_ns(&costs->budget, &input) : 0;
    if (burst_ns == 0)
        return 0;
    double delay = 1 + BURST_JITTER * random_fraction(&costs->random);
    costs->next_burst_ns = now_ns + (int64_t)(delay * (double)input.burst_interval_ns);
    tell_pipeline(costs, &input, now_ns);
    return burst_ns;
}

void costs_describe(const struct costs *costs, struct process_status *status) {
    const struct budget *budget = &costs->budget;
    struct budget_input input = input_of(costs);
    double burst_share = (double)budget_burst_ns(budget, &input) / (double)input.burst_interval_ns;
    unsigned limited_types = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        unsigned wanted = status->types & PROFILE_BIT(type);
        bool is_limited = (plan_feeds(wanted, costs->cpu->is_from_kernel) & budget->limited) != 0;
        limited_types |= is_limited ? wanted : 0;
        status->observed[type] = is_limited ? burst_share : wanted != 0;
    }
    status->overhead_percent = 100 * budget_cost(budget, &input);
    status->budget_percent = 100 * input.limit;
    if ((input.forced_feeds & budget->limited) != 0)
        process_status_note(
            status,
            "Over %" PRIu32 " threads have written events, and the runtime leaks 650 bytes for each that "
            "ends. To stop that, listening is limited from now on. Raise `max_traced_threads` to go on.",
            costs->context->settings.max_traced_threads);
    if (limited_types != 0 && burst_share > 0)
        process_status_note(status, "To stay within the budget, %s is observed in bursts, %.1f%% of the time.",
                            profile_type_list(limited_types).text, 100 * burst_share);
    else if (limited_types != 0)
        process_status_note(status,
                            "%s is off: it does not fit the budget, and bursts are not safe before .NET 8. "
                            "Raise `overhead` to have it.",
                            profile_type_list(limited_types).text);
}
