#include "base/clock.h"
#include "daemon/session/rundown_policy.h"
#include "tests/unit/support/suite.h"

#define SECONDS(count) ((count)*NS_PER_SECOND)

static bool would_help(struct rundown_policy *policy, int64_t complete_ns, bool has_map, int64_t seen_ns,
                       uint64_t address, struct symbol symbol) {
    rundown_policy_begin_survey(policy, complete_ns, complete_ns, has_map);
    rundown_policy_see(policy, address, seen_ns, &symbol);
    return rundown_policy_would_help(policy);
}

START_TEST(only_precompiled_code_that_its_file_cannot_name_calls_for_a_rundown) {
    struct rundown_policy policy = {0};
    ck_assert(rundown_policy_is_due(&policy, 1));
    ck_assert(would_help(&policy, 10, true, 20, 1, (struct symbol){SYMBOL_ASSEMBLY, .final = true}));
    ck_assert(!would_help(&policy, 10, true, 20, 1, (struct symbol){SYMBOL_ASSEMBLY, .final = false}));
    ck_assert(!would_help(&policy, 10, true, 20, 1, (struct symbol){SYMBOL_STUB, .final = true}));
    ck_assert(!would_help(&policy, 10, true, 20, 1, (struct symbol){SYMBOL_UNMAPPED, .final = true}));
    ck_assert(would_help(&policy, 10, false, 20, 1, (struct symbol){SYMBOL_UNMAPPED, .final = false}));
    rundown_policy_free(&policy);
}
END_TEST

START_TEST(a_function_that_a_later_rundown_left_unnamed_calls_for_no_other) {
    struct rundown_policy policy = {0};
    struct symbol function = {SYMBOL_ASSEMBLY, .final = true, .start = 0x100};
    ck_assert(!would_help(&policy, 30, true, 20, 0x101, function));
    ck_assert(!would_help(&policy, 30, true, 40, 0x108, function));
    rundown_policy_lose_names(&policy, 50);
    ck_assert(rundown_policy_would_help(&policy));
    rundown_policy_free(&policy);
}
END_TEST

static int rundowns_in_an_hour(int runtime_major) {
    struct rundown_policy policy = {0};
    int count = 0;
    for (int64_t now_ns = SECONDS(1), complete_ns = 0; now_ns < NS_PER_HOUR; now_ns += SECONDS(1)) {
        would_help(&policy, complete_ns, false, now_ns, (uint64_t)now_ns, (struct symbol){SYMBOL_UNMAPPED, .start = 0});
        if (!rundown_policy_is_due(&policy, now_ns))
            continue;
        count++;
        complete_ns = now_ns;
        rundown_policy_begin_survey(&policy, complete_ns, complete_ns, false);
        rundown_policy_back_off(&policy, runtime_major, now_ns);
    }
    rundown_policy_free(&policy);
    return count;
}

START_TEST(endless_new_code_gets_ever_fewer_rundowns) {
    ck_assert_int_gt(rundowns_in_an_hour(8), 10);
    ck_assert_int_lt(rundowns_in_an_hour(8), 24);
    ck_assert_int_eq(rundowns_in_an_hour(6), 2); /* the start rundown, and one more */
}
END_TEST

TEST_MAIN(only_precompiled_code_that_its_file_cannot_name_calls_for_a_rundown,
          a_function_that_a_later_rundown_left_unnamed_calls_for_no_other, endless_new_code_gets_ever_fewer_rundowns)
