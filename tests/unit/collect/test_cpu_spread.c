#include "daemon/collect/cpu_spread.h"
#include "tests/unit/support/suite.h"

enum { LIVING = 1, ENDED = 2, NEVER_READ = 3 };

/* From 0 to 200: LIVING uses 90. ENDED uses 30, and then it and others use `ended_ns` unread. */
static struct thread_times read_twice(int64_t ended_ns) {
    struct thread_times times = {0};
    struct thread_time first[] = {{LIVING, .cpu_ns = 50}, {ENDED, .cpu_ns = 30}};
    struct thread_time second[] = {{LIVING, .cpu_ns = 40}};
    thread_times_add(&times, &(struct thread_reading){0, 100, .threads = first, .thread_count = 2}, 0, 200);
    thread_times_add(&times, &(struct thread_reading){100, 200, ended_ns, second, .thread_count = 1}, 0, 200);
    return times;
}

START_TEST(a_thread_s_time_follows_its_samples_and_its_last_moments_are_kept) {
    struct thread_times times = read_twice(60);
    struct cpu_spread spread;
    ck_assert(cpu_spread_init(&spread, &times, 0));
    cpu_spread_count(&spread, LIVING, 3);
    cpu_spread_count(&spread, ENDED, 2);
    cpu_spread_count(&spread, NEVER_READ, 1);
    ck_assert_int_eq(cpu_spread_weigh(&spread, LIVING, 2, 100), 60);
    ck_assert_int_eq(cpu_spread_weigh(&spread, ENDED, 2, 100), 30 + 40);
    ck_assert_int_eq(cpu_spread_weigh(&spread, NEVER_READ, 1, 5), 5); /* all the time that it was seen for */
    ck_assert_int_eq(spread.ended_left_ns, 15);
    cpu_spread_free(&spread);
    thread_times_free(&times);
}
END_TEST

START_TEST(what_follows_the_last_reading_is_estimated) {
    struct thread_times times = read_twice(0);
    struct cpu_spread spread;
    ck_assert(cpu_spread_init(&spread, &times, 0.5));
    cpu_spread_count(&spread, LIVING, 1);
    cpu_spread_count(&spread, NEVER_READ, 1);
    ck_assert_int_eq(cpu_spread_weigh(&spread, LIVING, 1, 180), 180);
    ck_assert_int_eq(cpu_spread_weigh(&spread, NEVER_READ, 1, 70), 70);
    cpu_spread_free(&spread);
    thread_times_free(&times);
}
END_TEST

TEST_MAIN(a_thread_s_time_follows_its_samples_and_its_last_moments_are_kept, what_follows_the_last_reading_is_estimated)
