#include "daemon/target/costs.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/runtime_traits.h"
#include "daemon/profile/vitals.h"
#include "daemon/session/plan.h"

#include <inttypes.h>

#define REVIEW_INTERVAL_NS NS_PER_SECOND
#define SHORTEST_OBSERVATION_NS (NS_PER_SECOND / 2)
#define BURST_JITTER 0.2 /* of the interval, so that bursts cannot keep step with the application */
#define VITAL_FEEDS                                                                           \
    (FEED_BIT(FEED_COUNTERS) | FEED_BIT(FEED_REQUEST_COUNTERS) | FEED_BIT(FEED_THREAD_POOL) | \
     FEED_BIT(FEED_COLLECTIONS))
#define POOL_SHARE_OF_BUDGET 0.05
#define POOL_PAUSE_NS NS_PER_MINUTE
/* A wait that outlasts its burst is cut short, so bursts with awaits are made longer and rarer. */
#define AWAITS_BURST_NS NS_PER_SECOND
#define AWAITS_MAX_STRETCH 6.0
#define AWAIT_EVENTS_PER_REQUEST_EVENT 4

/* The runtime leaks about 650 bytes for each thread that has written to a session and ended (dotnet/runtime#111368).
 * A new session frees none of it. But the leak happens at a sequence point, which comes after buffers for about 100
 * threads, so a session that ends before its first one leaks nothing. */
#define NEW_WRITERS_PER_BURST 50

void costs_init(struct costs *costs, const struct target_context *context, const struct cpu_feed_state *cpu) {
    *costs = (struct costs){context, cpu, .random.state = (uint64_t)context->phase.started_ns};
    request_feeds_init(&costs->requests, context, NULL);
}

void costs_watch_sessions(struct costs *costs, const struct engine *engine) {
    request_feeds_init(&costs->requests, costs->context, engine);
}

void costs_close(struct costs *costs) {
    request_feeds_close(&costs->requests);
}

void costs_set_fault_cost(struct costs *costs, double cost) {
    costs->fault_cost = cost;
}

bool costs_allow_pool_events(const struct costs *costs) {
    return costs->reviewed_ns >= costs->pool_pause_ns;
}

unsigned costs_limited_feeds(const struct costs *costs) {
    return costs->budget.limited | (request_feeds_let_go(&costs->requests) ? FEED_BIT(FEED_COUNTERS) : 0);
}

bool costs_need_counters(const struct costs *costs) {
    return costs->needs_counters;
}

unsigned costs_request_feeds(const struct costs *costs) {
    return target_is_running(costs->context) ? request_feeds_on(&costs->requests) : 0;
}

bool costs_await_requests(const struct costs *costs) {
    return target_is_running(costs->context) && request_feeds_are_awaited(&costs->requests);
}

/* Those that others switch on and off cost something only while they are on. */
static unsigned feeds_beside_types(const struct target_context *context) {
    unsigned feeds = requests_are_wanted(context) ? FEED_BIT(FEED_REQUESTS) : 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        feeds |= pipeline_context(context->pipeline)->feeds.states[feed].source != 0 ? VITAL_FEEDS & FEED_BIT(feed) : 0;
    return feeds;
}

static struct budget_input input_of(const struct costs *costs) {
    const struct target_context *context = costs->context;
    const struct settings *settings = &context->settings;
    bool from_kernel = costs->cpu->is_from_kernel && (settings->types & PROFILE_BIT(PROFILE_CPU)) != 0;
    bool has_leaked = pipeline_context(context->pipeline)->writers.count > settings->max_traced_threads;
    double longest_burst_seconds = NEW_WRITERS_PER_BURST / MAX(costs->new_writers_per_second, 0.01);
    return (struct budget_input){
        .limit = context->every_allocation ? 1 : context->overhead,
        .feeds = plan_feeds(settings->types, from_kernel) | feeds_beside_types(context),
        .busy_cores = costs->cpu->busy_cores,
        .threads = costs->cpu->threads,
        .runtime_major = context->candidate.version.major,
        .burst_interval_ns = settings->burst_interval_ns,
        .forced_feeds = has_leaked ? feeds_from_any_thread() : 0,
        .longest_burst_ns = has_leaked ? (int64_t)(longest_burst_seconds * NS_PER_SECOND) + 1 : 0,
        .other_cost = request_feeds_counting_cost(&costs->requests) + costs->fault_cost + costs->cpu->cost,
    };
}

static void observe_writers(struct costs *costs, int64_t listened_ns) {
    uint64_t writers = pipeline_context(costs->context->pipeline)->writers.count;
    costs->new_writers_per_second = (double)(writers - costs->observed_writers) / clock_seconds(listened_ns);
    costs->observed_writers = writers;
}

/* The details of requests come and go with them, and are paid for with them. */
static struct feed_totals totals_of(const struct feeds *feeds, enum feed feed, int64_t time_ns) {
    struct feed_totals totals = feeds_totals(feeds, feed, time_ns);
    if (feed == FEED_REQUESTS) {
        struct feed_totals details = feeds_totals(feeds, FEED_REQUEST_DETAILS, time_ns);
        totals.events += details.events;
        totals.frames += details.frames;
        totals.buffers += details.buffers;
    }
    return totals;
}

/* Counters come all at once, so their rate takes several polls to see. */
static int64_t shortest_observation_ns(enum feed feed) {
    return feed == FEED_COUNTERS || feed == FEED_REQUEST_COUNTERS ? 3 * VITALS_INTERVAL_NS : SHORTEST_OBSERVATION_NS;
}

static void observe_feeds(struct costs *costs, const struct budget_input *input) {
    const struct feeds *feeds = &pipeline_context(costs->context->pipeline)->feeds;
    int64_t writers_listened_ns = 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++) {
        struct feed_totals totals = totals_of(feeds, feed, costs->context->phase.merged_ns);
        struct feed_totals fresh = feed_totals_since(totals, costs->observed[feed]);
        bool is_on = feeds->states[feed].source != 0;
        if (fresh.listened_ns <= 0 ||
            (is_on && (feeds->states[feed].limited || fresh.listened_ns < shortest_observation_ns(feed))))
            continue;
        budget_observe(&costs->budget, input, feed, fresh);
        costs->observed[feed] = totals;
        if (feed_info(feed)->comes_from_any_thread && feed != FEED_REQUESTS)
            writers_listened_ns = MAX(writers_listened_ns, fresh.listened_ns);
    }
    if (writers_listened_ns > 0)
        observe_writers(costs, writers_listened_ns);
}

static void tell_pipeline(const struct costs *costs, const struct budget_input *input, int64_t now_ns) {
    double share = budget_burst_share(&costs->budget, input);
    double scale = share > 0 ? (1 + BURST_JITTER / 2) / share : 1;
    unsigned kernel = costs->limits_kernel ? FEED_BIT(FEED_KERNEL) : 0;
    pipeline_limit(costs->context->pipeline, now_ns, costs->budget.limited | kernel, scale);
}

/* Once on, the counters stay on: their first interval would miss the start of the next storm. */
static void review_counters(struct costs *costs, const struct budget_input *input) {
    costs->needs_counters |= (costs->budget.limited & FEED_BIT(FEED_EXCEPTIONS)) != 0 &&
                             runtime_traits(input->runtime_major)->survives_session_churn;
    costs->needs_counters &= (input->feeds & FEED_BIT(FEED_EXCEPTIONS)) != 0 && input->limit < 1;
}

static void review_pool(struct costs *costs, const struct budget_input *input, int64_t now_ns) {
    if (input->limit >= 1 ||
        budget_feed_cost(&costs->budget, input, FEED_THREAD_POOL) <= POOL_SHARE_OF_BUDGET * input->limit)
        return;
    costs->pool_pause_ns = now_ns + POOL_PAUSE_NS;
    costs->budget.feeds[FEED_THREAD_POOL] = (struct feed_budget){0};
}

/* Where requests do not fit, their awaits would take most of the process for the second in which that is found out. */
static void expect_awaits(struct costs *costs, const struct budget_input *input) {
    struct feed_budget *feeds = costs->budget.feeds;
    bool are_new = (input->feeds & ~costs->reviewed.feeds & FEED_BIT(FEED_AWAITS)) != 0;
    if (!are_new || (costs->budget.limited & FEED_BIT(FEED_REQUESTS)) == 0)
        return;
    feeds[FEED_AWAITS].events_per_second = AWAIT_EVENTS_PER_REQUEST_EVENT * feeds[FEED_REQUESTS].events_per_second;
    feeds[FEED_AWAITS].frames_per_event = feeds[FEED_REQUESTS].frames_per_event;
}

static void review(struct costs *costs, int64_t now_ns) {
    struct budget_input input = input_of(costs);
    bool is_unchanged = input.feeds == costs->reviewed.feeds && input.limit == costs->reviewed.limit;
    if (is_unchanged && now_ns - costs->reviewed_ns < REVIEW_INTERVAL_NS)
        return;
    if (input.limit > costs->reviewed.limit) /* a capture is too short to wait for a burst that was stretched */
        costs->next_burst_ns = MIN(costs->next_burst_ns, costs->burst_end_ns + input.burst_interval_ns);
    expect_awaits(costs, &input);
    costs->reviewed_ns = now_ns;
    costs->reviewed = input;
    unsigned was_limited = costs->budget.limited;
    observe_feeds(costs, &input);
    budget_review(&costs->budget, &input, now_ns);
    review_counters(costs, &input);
    review_pool(costs, &input, now_ns);
    if (costs->budget.limited != was_limited)
        tell_pipeline(costs, &input, now_ns);
}

static void review_kernel(struct costs *costs, int64_t now_ns) {
    if (costs->limits_kernel == (costs->cpu->burst_share > 0))
        return;
    costs->limits_kernel = !costs->limits_kernel;
    struct budget_input input = input_of(costs);
    tell_pipeline(costs, &input, now_ns);
}

static bool limits_requests(const struct costs *costs) {
    return (costs->budget.limited & FEED_BIT(FEED_REQUESTS)) != 0;
}

/* Then a burst waits for one of requests, which in turn stays on for it. */
static bool bursts_need_routes(const struct costs *costs) {
    return limits_requests(costs) && (costs->budget.limited & requests_labelled_feeds(costs->context)) != 0;
}

static void step_requests(struct costs *costs, int64_t now_ns) {
    struct budget_input input = input_of(costs);
    bool is_burst_due = now_ns >= costs->next_burst_ns && now_ns - costs->requests_named_ns < NS_PER_SECOND;
    struct request_allowance allowance = {limits_requests(costs), budget_requests_share(&costs->budget, &input),
                                          input.busy_cores, input.limit, 0};
    if (bursts_need_routes(costs))
        allowance.hold_until_ns = is_burst_due ? NEVER : costs->burst_end_ns;
    request_feeds_step(&costs->requests, &allowance, now_ns);
}

void costs_review(struct costs *costs, int64_t now_ns) {
    if (!target_is_running(costs->context))
        return;
    pipeline_keep_exception_details(costs->context->pipeline, costs->context->settings.exception_details);
    review(costs, now_ns);
    review_kernel(costs, now_ns);
    if (!request_feeds_give_names(&costs->requests))
        costs->requests_named_ns = now_ns;
    step_requests(costs, now_ns);
}

double costs_of_sampler(const struct costs *costs) {
    struct budget_input input = input_of(costs);
    return budget_feed_cost(&costs->budget, &input, FEED_SAMPLER);
}

int64_t costs_take_burst(struct costs *costs, int64_t now_ns) {
    struct budget_input input = input_of(costs);
    int64_t burst_ns = now_ns >= costs->next_burst_ns ? budget_burst_ns(&costs->budget, &input) : 0;
    if (burst_ns == 0 || (bursts_need_routes(costs) && !request_feeds_give_names(&costs->requests)))
        return 0;
    bool has_awaits = (costs->budget.limited & FEED_BIT(FEED_AWAITS)) != 0 && input.longest_burst_ns == 0;
    double stretch = has_awaits ? CLAMP((double)AWAITS_BURST_NS / (double)burst_ns, 1, AWAITS_MAX_STRETCH) : 1;
    double delay = stretch * (1 + BURST_JITTER * random_fraction(&costs->random));
    burst_ns = (int64_t)(stretch * (double)burst_ns);
    costs->next_burst_ns = now_ns + (int64_t)(delay * (double)budget_burst_interval_ns(&costs->budget, &input));
    costs->burst_end_ns = now_ns + burst_ns;
    tell_pipeline(costs, &input, now_ns);
    return burst_ns;
}

static void describe_requests(const struct costs *costs, const struct budget_input *input,
                              struct process_status *status) {
    requests_list_long(pipeline_context(costs->context->pipeline)->requests, costs->context->phase.merged_ns,
                       &status->long_requests);
    if (limits_requests(costs))
        process_status_note(status, "To stay within the budget, requests are observed in bursts, %.1f%% of the time.",
                            100 * budget_requests_share(&costs->budget, input));
    if (request_feeds_problem(&costs->requests) != NULL)
        process_status_note(status, "%s", request_feeds_problem(&costs->requests));
}

static void describe_kernel(const struct costs *costs, struct process_status *status) {
    if (costs->cpu->burst_share == 0 || costs->cpu->burst_share >= 1 || (status->types & PROFILE_BIT(PROFILE_CPU)) == 0)
        return;
    status->observed[PROFILE_CPU] = costs->cpu->burst_share;
    process_status_note(status,
                        "Its threads switch so often that cpu is sampled in bursts, %.1f%% of the time. With "
                        "cpu_machine_timer it can be all the time, at a small cost to other processes.",
                        100 * costs->cpu->burst_share);
}

void costs_describe(const struct costs *costs, struct process_status *status) {
    const struct budget *budget = &costs->budget;
    struct budget_input input = input_of(costs);
    double burst_share = budget_burst_share(budget, &input);
    unsigned limited_types = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        unsigned wanted = status->types & PROFILE_BIT(type);
        bool is_limited = (plan_feeds(wanted, costs->cpu->is_from_kernel) & budget->limited) != 0;
        limited_types |= is_limited ? wanted : 0;
        status->observed[type] = is_limited ? burst_share : wanted != 0;
    }
    describe_kernel(costs, status);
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
    describe_requests(costs, &input, status);
}
