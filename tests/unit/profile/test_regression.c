/* The rule behind `diff --fail-above`, on profiles that are drawn from a known truth. */
#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "daemon/profile/regression.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { METHODS = 60, PAIRS = 1000, BYTES_PER_SAMPLE = 100000 };

struct run {
    enum profile_type type;
    double seconds;
    double samples_per_second; /* of all methods, before these two */
    double slowdown;           /* of all */
    double first_growth;       /* of method 0, which has a fifth */
};

static struct profile *empty_of(enum profile_type type, double seconds, enum profile_per per) {
    struct profile *profile = profile_new(type, MIB);
    profile_edit_info(profile)->duration_ns = (int64_t)(seconds * NS_PER_SECOND);
    profile_edit_info(profile)->period = type == PROFILE_ALLOC ? BYTES_PER_SAMPLE : 0;
    profile_edit_info(profile)->basis.per = per;
    return profile;
}

static double exponential(struct random *random) {
    return -log1p(-random_fraction(random));
}

/* Samples come at random moments. Waits have random lengths too, whose mean goes by the method. */
static struct profile *draw(struct random *random, struct run run) {
    struct profile *profile = empty_of(run.type, run.seconds, PER_SECOND);
    for (int method = 0; method < METHODS; method++) {
        double share = (method == 0 ? run.first_growth : 1) / (method + 1) / log(METHODS * M_E);
        double left = run.seconds * run.samples_per_second * run.slowdown * share;
        int64_t count = 0, value = 0;
        for (; (left -= exponential(random)) > 0; count++)
            value += run.type == PROFILE_LOCKS        ? (int64_t)(exponential(random) * 1e6 * (1 + method % 7 * 10))
                     : run.type == PROFILE_ALLOC      ? BYTES_PER_SAMPLE
                     : run.type == PROFILE_EXCEPTIONS ? 1
                                                      : (int64_t)(1e9 / run.samples_per_second);
        char stack[32];
        snprintf(stack, sizeof stack, "A.Main;A.M%d", method);
        if (count > 0)
            add_stack(profile, stack, run.type == PROFILE_ALLOC ? 1000 * count : count, value);
    }
    return profile;
}

/* The first row: "NAME VERDICT", or "" for none. Frees both. */
static const char *verdict_of(struct profile *base, struct profile *profile, double share) {
    static const char *const VERDICTS[] = {"regression", "chance", "machine", "moved"};
    static char text[64];
    struct growths growths;
    struct regression_rule rule = {share, REGRESSION_FALSE_ALARMS};
    if (regression_find(base, profile, rule, &growths, &(struct error){0}) != 0)
        ck_abort();
    text[0] = '\0';
    if (growths.count > 0)
        snprintf(text, sizeof text, "%s %s", growths.rows[0].name, VERDICTS[growths.rows[0].verdict]);
    growths_free(&growths);
    profile_free(base);
    profile_free(profile);
    return text;
}

static int count_verdicts(uint64_t seed, struct run before, struct run after, double share, const char *part,
                          int pairs) {
    struct random random = {seed};
    int count = 0;
    for (int i = 0; i < pairs; i++) {
        struct profile *base = draw(&random, before);
        count += strstr(verdict_of(base, draw(&random, after), share), part) != NULL;
    }
    return count;
}

/* With a share of 0, so that only the test for noise stands between a run and a failure. */
START_TEST(noise_alone_fails_no_more_pairs_than_promised) {
    static const struct run RUNS[][2] = {
        {{PROFILE_CPU, 5, 100, 1, 1}, {PROFILE_CPU, 5, 100, 1, 1}},
        {{PROFILE_CPU, 0.3, 100, 1, 1}, {PROFILE_CPU, 20, 100, 1, 1}},
        {{PROFILE_CPU, 2, 1000, 1, 1}, {PROFILE_CPU, 1, 100, 1, 1}},
        {{PROFILE_ALLOC, 5, 100, 1, 1}, {PROFILE_ALLOC, 10, 100, 1, 1}},
        {{PROFILE_EXCEPTIONS, 3, 20, 1, 1}, {PROFILE_EXCEPTIONS, 3, 20, 1, 1}},
        {{PROFILE_LOCKS, 2, 100, 1, 1}, {PROFILE_LOCKS, 5, 100, 1, 1}},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(RUNS); i++) {
        int alarms = count_verdicts(i, RUNS[i][0], RUNS[i][1], 0, "regression", PAIRS);
        printf("case %zu: %d false alarms in %d pairs\n", i, alarms, PAIRS);
        ck_assert_int_le(alarms, (int)(PAIRS * REGRESSION_FALSE_ALARMS));
    }
}
END_TEST

START_TEST(a_method_that_doubles_is_found_in_runs_of_any_length) {
    static const enum profile_type TYPES[] = {PROFILE_CPU, PROFILE_ALLOC, PROFILE_EXCEPTIONS};
    for (size_t i = 0; i < ARRAY_LENGTH(TYPES); i++) {
        struct run before = {TYPES[i], 10 + 10 * (double)i, 100, 1, 1}, after = {TYPES[i], 15, 100, 1, 2};
        ck_assert_int_ge(count_verdicts(i, before, after, 0.1, "A.M0 regression", 100), 99);
        ck_assert_int_eq(count_verdicts(i, before, after, 0.4, "regression", 20), 0);
    }
}
END_TEST

START_TEST(a_slower_machine_excuses_time_up_to_a_point_and_never_bytes) {
    struct run before = {PROFILE_CPU, 200, 100, 1, 1}, after = {PROFILE_CPU, 200, 100, 1.2, 1};
    ck_assert_int_eq(count_verdicts(1, before, after, 0.02, "A.M0 machine", 10), 10);
    after.slowdown = 1.6;
    ck_assert_int_eq(count_verdicts(2, before, after, 0.02, "A.M0 regression", 10), 10);
    before.type = PROFILE_ALLOC;
    after = (struct run){PROFILE_ALLOC, 200, 100, 1.2, 1};
    ck_assert_int_eq(count_verdicts(3, before, after, 0.02, "A.M0 regression", 10), 10);
}
END_TEST

/* Ten seconds of a run, with so many samples of a millisecond in A.Loop, its callee, and a method beside them. */
static struct profile *program_of(enum profile_per per, int64_t loop, int64_t step, int64_t other) {
    struct profile *profile = empty_of(PROFILE_CPU, 10, per);
    const char *stacks[] = {"A.Main;A.Loop", "A.Main;A.Loop;A.Step", "A.Main;A.Other"};
    int64_t samples[] = {loop, step, other};
    for (size_t i = 0; i < ARRAY_LENGTH(stacks); i++)
        if (samples[i] > 0)
            add_stack(profile, stacks[i], samples[i], samples[i] * NS_PER_MS);
    return profile;
}

#define assert_verdict(per, a, b, c, x, y, z, expected) \
    ck_assert_str_eq(verdict_of(program_of(per, a, b, c), program_of(per, x, y, z), 0.05), expected)

START_TEST(work_that_inlining_moves_is_no_regression) {
    assert_verdict(PER_RUN, 1000, 4000, 5000, 5000, 0, 5000, "");
    assert_verdict(PER_RUN, 1000, 4000, 5000, 3000, 2000, 5000, "A.Loop moved");
    assert_verdict(PER_RUN, 3000, 2000, 5000, 1000, 4000, 5000, "A.Step moved");
    assert_verdict(PER_RUN, 3000, 2000, 5000, 1000, 6000, 5000, "A.Step regression");
}
END_TEST

START_TEST(a_regression_shows_whatever_else_shrinks) {
    assert_verdict(PER_RUN, 1000, 2000, 7000, 1000, 7000, 2000, "A.Step regression");
    assert_verdict(PER_SECOND, 2000, 4000, 4000, 4000, 3000, 3000, "A.Loop regression");
    assert_verdict(PER_SECOND, 2000, 8000, 0, 4000, 6000, 0, "A.Loop regression");
}
END_TEST

START_TEST(a_new_method_and_an_only_method_are_judged_like_others) {
    assert_verdict(PER_RUN, 100, 0, 100, 100, 60, 100, "A.Step regression");
    assert_verdict(PER_RUN, 20, 0, 20, 20, 3, 20, "A.Step chance");
    assert_verdict(PER_RUN, 5000, 0, 0, 6000, 0, 0, "A.Loop machine");
    assert_verdict(PER_RUN, 5000, 0, 0, 7500, 0, 0, "A.Loop regression");
}
END_TEST

static struct profile *one_stack(enum profile_type type, const char *stack, int64_t count, int64_t value) {
    struct profile *profile = empty_of(type, 1, PER_RUN);
    if (count > 0)
        add_stack(profile, stack, count, value);
    return profile;
}

START_TEST(throws_count_against_a_base_with_none) {
    const char *stack = "A.Main;throw E";
    ck_assert_str_eq(
        verdict_of(one_stack(PROFILE_EXCEPTIONS, stack, 0, 0), one_stack(PROFILE_EXCEPTIONS, stack, 50, 50), 0.1),
        "A.Main regression");
    ck_assert_str_eq(
        verdict_of(one_stack(PROFILE_EXCEPTIONS, stack, 0, 0), one_stack(PROFILE_EXCEPTIONS, stack, 2, 2), 0.1),
        "A.Main chance");
}
END_TEST

START_TEST(one_long_wait_proves_nothing_and_many_do) {
    ck_assert_str_eq(verdict_of(one_stack(PROFILE_LOCKS, "A.Main", 1000, 1000000),
                                one_stack(PROFILE_LOCKS, "A.Main", 1, NS_PER_SECOND), 0.1),
                     "A.Main chance");
    ck_assert_str_eq(verdict_of(one_stack(PROFILE_LOCKS, "A.Main", 100, 1000000),
                                one_stack(PROFILE_LOCKS, "A.Main", 100, 10000000), 0.1),
                     "A.Main regression");
}
END_TEST

START_TEST(a_failed_allocation_is_an_error) {
    for (size_t nth = 1, is_reached = 1; is_reached; nth++) {
        struct profile *base = program_of(PER_RUN, 3000, 2000, 5000), *profile = program_of(PER_RUN, 1000, 6000, 5000);
        struct growths growths;
        fail_allocation(nth);
        int code = regression_find(base, profile, (struct regression_rule){0.05, 0.01}, &growths, &(struct error){0});
        is_reached = allocation_failed();
        fail_allocation(0);
        ck_assert(code == -ENOMEM || (code == 0 && growths.regressions == 1));
        growths_free(&growths);
        profile_free(base);
        profile_free(profile);
    }
}
END_TEST

TEST_MAIN(noise_alone_fails_no_more_pairs_than_promised, a_method_that_doubles_is_found_in_runs_of_any_length,
          a_slower_machine_excuses_time_up_to_a_point_and_never_bytes, work_that_inlining_moves_is_no_regression,
          a_regression_shows_whatever_else_shrinks, a_new_method_and_an_only_method_are_judged_like_others,
          throws_count_against_a_base_with_none, one_long_wait_proves_nothing_and_many_do,
          a_failed_allocation_is_an_error)
