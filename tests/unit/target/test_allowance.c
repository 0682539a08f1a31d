#include "base/clock.h"
#include "base/profile_type.h"
#include "daemon/target/allowance.h"
#include "tests/unit/support/suite.h"

struct process {
    struct allowance allowance;
    struct settings settings;
    double limit_cores;
    int64_t now_ns;
};

static double overhead_after(struct process *process, int seconds, double busy_cores) {
    for (int i = 0; i < seconds; i++)
        allowance_see(&process->allowance, busy_cores, process->limit_cores, process->now_ns += NS_PER_SECOND);
    return allowance_overhead(&process->allowance, &process->settings);
}

START_TEST(only_lasting_load_makes_a_process_busy) {
    struct process process = {0};
    settings_init(&process.settings, COMMAND_DAEMON);
    ck_assert_double_eq(overhead_after(&process, 60, 0.05), 0.02);
    ck_assert_double_eq(overhead_after(&process, 3, 16), 0.02);
    ck_assert_double_eq(overhead_after(&process, 3, 1), 0.005);
    ck_assert_double_eq(overhead_after(&process, 600, 0.3), 0.005);
    ck_assert_double_eq(overhead_after(&process, 10, 0), 0.02);
    ck_assert_double_eq(overhead_after(&process, 600, 0.3), 0.02);
}
END_TEST

START_TEST(the_work_of_attaching_does_not) {
    struct process process = {0};
    settings_init(&process.settings, COMMAND_DAEMON);
    for (int second = 0; second < 30; second++)
        ck_assert_double_eq(overhead_after(&process, 1, second < 6 ? 0.6 : 0.05), 0.02);
}
END_TEST

START_TEST(one_that_fills_a_small_quota_is_busy) {
    struct process process = {.limit_cores = 0.2};
    settings_init(&process.settings, COMMAND_DAEMON);
    ck_assert_double_eq(overhead_after(&process, 6, 0.2), 0.005);
    process.settings.types |= PROFILE_BIT(PROFILE_AWAIT);
    ck_assert_double_eq(overhead_after(&process, 1, 0.2), 0.02);
}
END_TEST

START_TEST(a_limit_that_was_set_always_holds) {
    struct process process = {0};
    settings_init(&process.settings, COMMAND_DAEMON);
    ck_assert_int_eq(settings_set(&process.settings, "overhead", "0.5%", &(struct error){0}), 0);
    process.settings.types |= PROFILE_BIT(PROFILE_WALL);
    ck_assert_double_eq(overhead_after(&process, 60, 0), 0.005);
    settings_init(&process.settings, COMMAND_RECORD);
    ck_assert_double_eq(overhead_after(&process, 60, 1), 1);
}
END_TEST

TEST_MAIN(only_lasting_load_makes_a_process_busy, the_work_of_attaching_does_not, one_that_fills_a_small_quota_is_busy,
          a_limit_that_was_set_always_holds)
