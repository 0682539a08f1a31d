#include "base/clock.h"
#include "base/profile_type.h"
#include "daemon/session/plan.h"
#include "daemon/target/budget.h"
#include "tests/unit/support/suite.h"

#define STORM 50000 /* events a second, far over any budget below */

/* A process whose feeds are reviewed every second, and observed as a target would. */
struct simulation {
    struct budget budget;
    struct budget_input input;
    uint64_t depth; /* of every stack */
    int second;
    int changes;
};

static struct simulation simulation_of(int runtime_major, unsigned types) {
    return (struct simulation){.input = {.limit = 0.02,
                                         .feeds = plan_feeds(types, true),
                                         .busy_cores = 1,
                                         .runtime_major = runtime_major,
                                         .burst_interval_ns = 10 * NS_PER_SECOND}};
}

static void run(struct simulation *process, int seconds, uint64_t allocations, uint64_t throws) {
    const uint64_t rates[FEED_COUNT] = {[FEED_ALLOCATIONS] = allocations, [FEED_EXCEPTIONS] = throws};
    for (int end = process->second + seconds; process->second < end;) {
        bool has_burst = ++process->second % 10 == 0 && budget_burst_ns(&process->budget, &process->input) > 0;
        unsigned was_limited = process->budget.limited;
        for (enum feed feed = FEED_ALLOCATIONS; feed <= FEED_EXCEPTIONS; feed++)
            if ((was_limited & FEED_BIT(feed)) == 0 || has_burst)
                budget_observe(
                    &process->budget, &process->input, feed,
                    (struct feed_totals){rates[feed], rates[feed] * process->depth, .listened_ns = NS_PER_SECOND});
        budget_review(&process->budget, &process->input, process->second * NS_PER_SECOND);
        process->changes += process->budget.limited != was_limited;
    }
}

static const unsigned EVENT_TYPES = PROFILE_BIT(PROFILE_ALLOC) | PROFILE_BIT(PROFILE_EXCEPTIONS);

START_TEST(a_storm_limits_its_own_feed_until_it_is_over) {
    struct simulation process = simulation_of(8, EVENT_TYPES);
    run(&process, 20, 300, 10);
    ck_assert_uint_eq(process.budget.limited, 0);
    run(&process, 2, 300, STORM);
    ck_assert_uint_eq(process.budget.limited, FEED_BIT(FEED_EXCEPTIONS));
    run(&process, 300, 300, STORM);
    ck_assert_double_le(budget_cost(&process.budget, &process.input), 0.02);
    run(&process, 21, 300, 10);
    ck_assert_uint_eq(process.budget.limited, 0);
    ck_assert_int_eq(process.changes, 2);
}
END_TEST

/* An allocation event was measured at 2.4 us under 4 frames, and at 8.5 us under 54. */
START_TEST(deep_stacks_cost_more) {
    struct simulation process = simulation_of(10, EVENT_TYPES);
    process.depth = 4;
    run(&process, 20, 3000, 0);
    ck_assert_uint_eq(process.budget.limited, 0);
    process.depth = 54;
    run(&process, 3, 3000, 0);
    ck_assert_uint_eq(process.budget.limited, FEED_BIT(FEED_ALLOCATIONS));
}
END_TEST

START_TEST(no_steady_rate_flaps) {
    for (uint64_t rate = 100; rate < 1000000; rate += rate / 8) {
        struct simulation process = simulation_of(10, EVENT_TYPES);
        run(&process, 600, rate, rate / 2);
        ck_assert_int_le(process.changes, 2);
        ck_assert_double_le(budget_cost(&process.budget, &process.input), 0.02);
    }
}
END_TEST

START_TEST(storms_that_keep_coming_keep_the_bursts) {
    struct simulation process = simulation_of(9, EVENT_TYPES);
    for (int minute = 0; minute < 60; minute++) {
        run(&process, 15, STORM, 0);
        run(&process, 45, 0, 0);
    }
    ck_assert_int_le(process.changes, 7);
}
END_TEST

START_TEST(requests_do_not_crowd_out_the_bursts_of_a_cheaper_feed) {
    struct simulation process = simulation_of(10, EVENT_TYPES);
    process.input.limit = 0.005;
    process.input.other_cost = 0.002;
    process.input.feeds |= FEED_BIT(FEED_REQUESTS);
    budget_observe(&process.budget, &process.input, FEED_REQUESTS,
                   (struct feed_totals){2 * STORM, .listened_ns = NS_PER_SECOND});
    run(&process, 60, STORM / 5, 0);
    ck_assert_uint_eq(process.budget.limited, FEED_BIT(FEED_REQUESTS) | FEED_BIT(FEED_ALLOCATIONS));
    double interval_ns = (double)budget_burst_interval_ns(&process.budget, &process.input);
    ck_assert(interval_ns >= 10 * NS_PER_SECOND && interval_ns <= 24 * NS_PER_SECOND);
    ck_assert_double_gt((double)budget_burst_ns(&process.budget, &process.input) / interval_ns,
                        5 * budget_requests_share(&process.budget, &process.input));
    ck_assert_double_le(budget_cost(&process.budget, &process.input), 0.005);
}
END_TEST

START_TEST(rare_exceptions_are_all_heard_however_little_is_left) {
    struct simulation process = simulation_of(10, EVENT_TYPES);
    process.input.limit = process.input.other_cost = 0.005;
    run(&process, 60, STORM, 200);
    ck_assert_uint_eq(process.budget.limited, FEED_BIT(FEED_ALLOCATIONS));
}
END_TEST

static unsigned limited_beside_awaits(uint64_t request_events) {
    struct simulation process = simulation_of(10, PROFILE_BIT(PROFILE_AWAIT));
    process.input.feeds |= FEED_BIT(FEED_REQUESTS);
    struct feed_totals seen = {request_events, .listened_ns = NS_PER_SECOND};
    budget_observe(&process.budget, &process.input, FEED_REQUESTS, seen);
    double requests_cost = budget_feed_cost(&process.budget, &process.input, FEED_REQUESTS);
    seen.events = (uint64_t)(0.9 * requests_cost / feed_info(FEED_AWAITS)->event_seconds);
    budget_observe(&process.budget, &process.input, FEED_AWAITS, seen);
    run(&process, 2, 0, 0);
    return process.budget.limited;
}

/* The feeds that are on all the time have half of the limit of 2%. */
START_TEST(awaits_give_way_to_requests_that_fit_alone) {
    double events_per_percent = 0.01 / feed_info(FEED_REQUESTS)->event_seconds;
    ck_assert_uint_eq(limited_beside_awaits((uint64_t)(0.3 * events_per_percent)), 0);
    ck_assert_uint_eq(limited_beside_awaits((uint64_t)(0.7 * events_per_percent)), FEED_BIT(FEED_AWAITS));
    ck_assert_uint_eq(limited_beside_awaits((uint64_t)(3 * events_per_percent)),
                      FEED_BIT(FEED_AWAITS) | FEED_BIT(FEED_REQUESTS));
}
END_TEST

START_TEST(old_runtimes_get_no_bursts) {
    struct simulation process = simulation_of(6, EVENT_TYPES);
    run(&process, 3, STORM, 0);
    ck_assert_uint_eq(process.budget.limited, FEED_BIT(FEED_ALLOCATIONS));
    ck_assert_int_eq(budget_burst_ns(&process.budget, &process.input), 0);
    run(&process, 3 * 3600 - 60, STORM, 0);
    ck_assert_int_eq(process.changes, 5); /* off, then tried again once an hour */
}
END_TEST

START_TEST(the_sampler_is_limited_before_it_starts_unless_there_is_no_budget) {
    struct simulation process = simulation_of(8, PROFILE_BIT(PROFILE_WALL));
    process.input.threads = 10;
    budget_review(&process.budget, &process.input, 1);
    ck_assert_uint_eq(process.budget.limited, FEED_BIT(FEED_SAMPLER));
    int64_t with_few_threads = budget_burst_ns(&process.budget, &process.input);
    process.input.threads = 1000;
    ck_assert_int_lt(budget_burst_ns(&process.budget, &process.input), with_few_threads / 2);
    process.input.limit = 1;
    budget_review(&process.budget, &process.input, 2);
    ck_assert_uint_eq(process.budget.limited, 0);
}
END_TEST

TEST_MAIN(a_storm_limits_its_own_feed_until_it_is_over, deep_stacks_cost_more, no_steady_rate_flaps,
          storms_that_keep_coming_keep_the_bursts, requests_do_not_crowd_out_the_bursts_of_a_cheaper_feed,
          rare_exceptions_are_all_heard_however_little_is_left, awaits_give_way_to_requests_that_fit_alone,
          old_runtimes_get_no_bursts, the_sampler_is_limited_before_it_starts_unless_there_is_no_budget)
