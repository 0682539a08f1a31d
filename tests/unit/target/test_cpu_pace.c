#include "base/clock.h"
#include "daemon/target/cpu_pace.h"
#include "tests/unit/support/suite.h"

START_TEST(bursts_hold_switches_and_samples_to_their_part_of_the_budget) {
    struct settings settings;
    settings_init(&settings, COMMAND_DAEMON);
    ck_assert(cpu_pace_for((struct switch_load){120, 0.1}, &settings).share == 0);
    for (int per_second = 1000; per_second < 1000000; per_second *= 2) {
        struct cpu_pace pace = cpu_pace_for((struct switch_load){per_second, 2}, &settings);
        ck_assert_double_eq_tol(pace.share * per_second * 3e-6 / 2, 0.0004, 1e-9);
        ck_assert(pace.frequency_hz >= 99 && pace.frequency_hz * pace.share <= 99);
        ck_assert(pace.burst_ns >= 300 * NS_PER_MS);
    }
    ck_assert_uint_eq(cpu_pace_shared_frequency(&settings), 49);
    settings.overhead = 1;
    ck_assert_uint_eq(cpu_pace_shared_frequency(&settings), 99);
    ck_assert(cpu_pace_for((struct switch_load){1000000, 2}, &settings).share == 0);
}
END_TEST

START_TEST(a_rate_near_the_limit_changes_nothing) {
    struct switch_load load = {250, 1};
    ck_assert(cpu_pace_is_costly(load, true) && !cpu_pace_is_costly(load, false));
}
END_TEST

TEST_MAIN(bursts_hold_switches_and_samples_to_their_part_of_the_budget, a_rate_near_the_limit_changes_nothing)
