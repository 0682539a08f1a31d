#include "base/clock.h"
#include "daemon/target/cpu_pace.h"
#include "tests/unit/support/suite.h"

static struct cpu_pace pace_of(double overhead, struct switch_load load, bool keeps_events) {
    struct settings settings;
    settings_init(&settings, COMMAND_DAEMON);
    return cpu_pace_for(&(struct cpu_pace_input){&settings, overhead, load, .keeps_events = keeps_events});
}

/* A switch was measured at 3.5 us, and a sample at 22. */
START_TEST(bursts_hold_switches_and_samples_to_their_part_of_the_budget) {
    for (int per_second = 1000; per_second < 1000000; per_second *= 2) {
        struct switch_load load = {per_second, 2};
        struct cpu_pace pace = pace_of(0.005, load, false);
        ck_assert_double_eq_tol(pace.share * (per_second * 3.5e-6 / 2 + pace.frequency_hz * 22e-6),
                                0.25 * (0.005 - 0.0025 / 2), 1e-9);
        ck_assert(pace.frequency_hz >= 49 && pace.frequency_hz * pace.share <= 99);
        ck_assert(pace.burst_ns * pace.frequency_hz >= 199 * NS_PER_SECOND);
        ck_assert(pace_of(0.005, load, true).burst_ns <= pace.burst_ns / 4);
        ck_assert(pace_of(1, load, false).share == 0);
    }
}
END_TEST

START_TEST(a_burst_of_new_events_holds_as_many_samples_under_a_light_load) {
    struct cpu_pace pace = pace_of(0.02, (struct switch_load){5000, 0.2}, false);
    ck_assert(pace.share > 0.1 && pace.share < 0.3);
    ck_assert_double_eq_tol(clock_seconds(pace.burst_ns) * pace.frequency_hz * 0.2, 200, 1);
}
END_TEST

START_TEST(a_small_budget_halves_the_frequency_unless_that_was_given) {
    struct switch_load load = {120, 1};
    ck_assert(pace_of(0.02, load, false).frequency_hz == 99 && pace_of(0.02, load, false).share == 0);
    ck_assert(pace_of(0.005, load, false).frequency_hz == 49 && pace_of(0.005, load, false).share == 0);
    struct settings settings;
    settings_init(&settings, COMMAND_DAEMON);
    ck_assert_uint_eq(cpu_pace_shared_frequency(&settings), 49);
    ck_assert_int_eq(settings_set(&settings, "cpu_frequency", "99", &(struct error){0}), 0);
    ck_assert_uint_eq(cpu_pace_shared_frequency(&settings), 99);
    ck_assert_uint_eq(cpu_pace_for(&(struct cpu_pace_input){&settings, 0.005, .load = load}).frequency_hz, 99);
}
END_TEST

START_TEST(a_rate_near_the_limit_changes_nothing) {
    struct switch_load load = {250, 1};
    ck_assert(cpu_pace_is_costly(load, true) && !cpu_pace_is_costly(load, false));
}
END_TEST

TEST_MAIN(bursts_hold_switches_and_samples_to_their_part_of_the_budget,
          a_burst_of_new_events_holds_as_many_samples_under_a_light_load,
          a_small_budget_halves_the_frequency_unless_that_was_given, a_rate_near_the_limit_changes_nothing)
