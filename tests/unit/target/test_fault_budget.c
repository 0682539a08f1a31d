#include "base/clock.h"
#include "daemon/target/fault_budget.h"
#include "tests/unit/support/suite.h"

enum { TICKS_PER_SECOND = 10 };

/* Returns the share of the time that is sampled. */
static double run(struct fault_budget *budget, int seconds, uint64_t faults_per_second, struct switch_load load,
                  double overhead) {
    int sampled = 0;
    for (int tick = 0; tick < seconds * TICKS_PER_SECOND; tick++) {
        sampled += !budget->is_pausing;
        struct fault_tally tally = {.faults = budget->is_pausing ? 0 : faults_per_second / TICKS_PER_SECOND};
        fault_budget_review(budget, tally, load, overhead, budget->reviewed_ns + NS_PER_SECOND / TICKS_PER_SECOND);
    }
    return (double)sampled / (seconds * TICKS_PER_SECOND);
}

/* A fault costs 1 µs and a switch 1.5 µs, and 0.6% is allowed. */
START_TEST(faults_and_switches_are_held_to_the_allowance) {
    const struct {
        uint64_t faults;
        struct switch_load load;
        double share;
    } cases[] = {{5000, {0, 1}, 1}, {300000, {0, 1}, 0.02}, {300000, {0, 10}, 0.2}, {0, {20000, 1}, 0.2}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct fault_budget budget = {0};
        run(&budget, 60, cases[i].faults, cases[i].load, 0.02);
        ck_assert_double_eq_tol(run(&budget, 600, cases[i].faults, cases[i].load, 0.02), cases[i].share,
                                0.05 * cases[i].share);
        ck_assert_double_eq_tol(1 - budget.paused_share, cases[i].share, 0.2 * cases[i].share);
        ck_assert_double_lt(budget.cost, 0.007);
    }
}
END_TEST

START_TEST(a_rush_is_paid_from_savings_and_no_budget_never_pauses) {
    struct fault_budget budget = {0};
    struct switch_load load = {0, 1};
    for (int rush = 0; rush < 3; rush++) {
        ck_assert_double_eq(run(&budget, 1, 150000, load, 0.02), 1);
        run(&budget, 30, 0, load, 0.02);
    }
    ck_assert_double_eq(run(&budget, 600, 1000000, load, 1), 1);
}
END_TEST

TEST_MAIN(faults_and_switches_are_held_to_the_allowance, a_rush_is_paid_from_savings_and_no_budget_never_pauses)
