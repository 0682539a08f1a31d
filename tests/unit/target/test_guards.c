#include "base/clock.h"
#include "daemon/target/details_guard.h"
#include "daemon/target/interval_guard.h"
#include "tests/unit/support/suite.h"

/* Looks whenever the guard asks, for 5 s. With `hears`, details keep coming. */
static void run(struct details_guard *guard, struct request_signs *signs, int64_t *now_ns, bool is_wanted, int others,
                bool hears) {
    for (int step = 0; step < 50; step++) {
        *now_ns += 100 * NS_PER_MS;
        if (guard->is_held)
            *(hears ? &signs->details_ns : &signs->without_details_ns) = *now_ns - NS_PER_MS;
        if (details_guard_needs_look(guard, is_wanted, signs, *now_ns))
            details_guard_see(guard, others, is_wanted, signs, *now_ns);
    }
}

START_TEST(details_neither_replace_nor_end_the_subscription_of_another) {
    struct details_guard guard = {0};
    struct request_signs signs = {0};
    int64_t now_ns = NS_PER_HOUR;
    run(&guard, &signs, &now_ns, true, 1, true);
    ck_assert(!guard.is_held);
    run(&guard, &signs, &now_ns, true, 0, true);
    ck_assert(guard.is_held);
    run(&guard, &signs, &now_ns, false, 1, false);
    ck_assert(guard.is_held && details_guard_is_overruled(&guard, &signs));
    run(&guard, &signs, &now_ns, false, 0, false);
    ck_assert(!guard.is_held);
    run(&guard, &signs, &now_ns, true, 0, true);
    ck_assert(guard.is_held);
    run(&guard, &signs, &now_ns, false, 1, true);
    ck_assert(!guard.is_held);
}
END_TEST

START_TEST(details_that_never_come_are_seldom_tried) {
    struct details_guard guard = {0};
    struct request_signs signs = {0};
    for (int64_t now_ns = NS_PER_SECOND; now_ns < NS_PER_HOUR;)
        run(&guard, &signs, &now_ns, true, 0, false);
    ck_assert_int_eq(guard.retry.pause_ns, 10 * NS_PER_MINUTE);
}
END_TEST

START_TEST(counters_are_let_go_after_the_other_tool_and_seldom_in_vain) {
    struct interval_guard guard = {0};
    int times = 0;
    for (int64_t now_ns = NS_PER_SECOND; now_ns < 24 * NS_PER_HOUR; now_ns += NS_PER_SECOND) {
        interval_guard_see(&guard, now_ns < NS_PER_HOUR, now_ns, now_ns);
        ck_assert(!guard.lets_go || now_ns >= NS_PER_HOUR);
        ck_assert(guard.lets_go || now_ns != NS_PER_HOUR);
        times += guard.lets_go;
        if (guard.lets_go)
            interval_guard_resume(&guard, now_ns);
    }
    ck_assert_int_le(times, 6);
}
END_TEST

TEST_MAIN(details_neither_replace_nor_end_the_subscription_of_another, details_that_never_come_are_seldom_tried,
          counters_are_let_go_after_the_other_tool_and_seldom_in_vain)
