#include "base/clock.h"
#include "daemon/target/costs.h"
#include "daemon/target/limits.h"
#include "tests/unit/support/suite.h"

START_TEST(bursts_keep_their_distance_and_stop_with_the_budget) {
    struct target_context context = {.candidate.version.major = 10, .overhead = 0.02};
    settings_init(&context.settings, COMMAND_DAEMON);
    context.settings.types = PROFILE_BIT(PROFILE_WALL) | PROFILE_BIT(PROFILE_LOCKS);
    struct collect_limits limits = collect_limits_of(&context.settings);
    context.pipeline = pipeline_new(&limits, false, &(struct error){0});
    struct cpu_feed_state cpu = {.threads = 50};
    struct costs costs;
    costs_init(&costs, &context, &cpu);
    int64_t last_ns = 0;
    for (int64_t now_ns = NS_PER_SECOND; now_ns < NS_PER_HOUR; now_ns += 100 * NS_PER_MS) {
        costs_review(&costs, now_ns);
        if (costs_take_burst(&costs, now_ns) == 0)
            continue;
        ck_assert(last_ns == 0 || (now_ns - last_ns >= 10 * NS_PER_SECOND && now_ns - last_ns <= 13 * NS_PER_SECOND));
        last_ns = now_ns;
    }
    ck_assert_int_gt(last_ns, NS_PER_HOUR - NS_PER_MINUTE);
    ck_assert_uint_eq(costs_limited_feeds(&costs), FEED_BIT(FEED_SAMPLER));
    struct process_status status = {.types = context.settings.types};
    costs_describe(&costs, &status);
    ck_assert(status.observed[PROFILE_WALL] < 0.2 && status.observed[PROFILE_LOCKS] == 1);
    ck_assert(status.overhead_percent > 1 && status.overhead_percent <= 2 && status.note_count == 1);

    context.overhead = 1;
    costs_review(&costs, NS_PER_HOUR);
    ck_assert(costs_limited_feeds(&costs) == 0 && costs_take_burst(&costs, 2 * NS_PER_HOUR) == 0);
    pipeline_free(context.pipeline);
}
END_TEST

TEST_MAIN(bursts_keep_their_distance_and_stop_with_the_budget)
