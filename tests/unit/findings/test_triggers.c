#include "daemon/findings/triggers.h"

#include "base/profile_type.h"
#include "tests/unit/support/suite.h"

#define START_S 1000

struct watch {
    struct settings settings;
    struct triggers triggers;
    struct readings readings;
    int64_t now_s;
    int64_t captures_s[64]; /* from the start */
    size_t count;
    unsigned types;
};

static void watch_open(struct watch *watch) {
    *watch = (struct watch){.readings = readings_none(), .now_s = START_S};
    settings_init(&watch->settings, COMMAND_DAEMON);
    triggers_init(&watch->triggers, &watch->settings.thresholds);
    watch->readings.values[VITAL_POOL_THREADS] = 4;
    watch->readings.values[VITAL_POOL_QUEUE] = 0;
    watch->readings.values[VITAL_POOL_ITEMS] = 100;
    watch->readings.values[VITAL_IN_FLIGHT] = 2;
    watch->readings.values[VITAL_JIT] = 0;
    watch->readings.values[CHART_OUTSIDE_HEAP] = 80e6F;
}

static int64_t now_ns(const struct watch *watch) {
    return watch->now_s * NS_PER_SECOND;
}

static void pass(struct watch *watch, int seconds, float native_bytes_per_second) {
    for (int i = 0; i < seconds; i++) {
        watch->now_s++;
        watch->readings.values[CHART_OUTSIDE_HEAP] += native_bytes_per_second;
        triggers_see_vitals(&watch->triggers, &watch->readings, now_ns(watch));
        struct capture_order order = triggers_take(&watch->triggers, now_ns(watch));
        if (order.reason == NULL)
            continue;
        ck_assert_uint_lt(watch->count, ARRAY_LENGTH(watch->captures_s));
        watch->captures_s[watch->count++] = watch->now_s - START_S;
        watch->types = order.types;
    }
}

/* A window of 30 s, in which each of two routes has 100 requests of one length. */
static void pass_window(struct watch *watch, int first_ms, int second_ms) {
    struct series_set set = {0};
    const char *names[] = {"GET /a", "GET /b"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        char labels[REQUEST_LABELS_SIZE];
        request_labels(false, names[i], labels);
        ck_assert(
            series_set_add(&set, (struct series_key){SERIES_REQUEST_TIMES, labels, SERIES_DISTRIBUTION},
                           (struct series_point){request_bucket((i == 0 ? first_ms : second_ms) * NS_PER_MS), 100}));
    }
    triggers_see_requests(&watch->triggers, &set, now_ns(watch));
    series_set_free(&set);
    pass(watch, 30, 0);
}

START_TEST(a_calm_process_gets_no_capture) {
    struct watch watch;
    watch_open(&watch);
    for (int i = 0; i < 100; i++)
        pass_window(&watch, 5 + i % 4, 40);
    ck_assert_uint_eq(watch.count, 0);
    ck_assert(!triggers_want_native(&watch.triggers, now_ns(&watch)));
    triggers_free(&watch.triggers);
}

START_TEST(a_lasting_symptom_is_captured_ever_more_seldom_and_a_new_one_at_once) {
    struct watch watch;
    watch_open(&watch);
    watch.readings.values[VITAL_POOL_QUEUE] = 50;
    pass(&watch, 3000, 0);
    const int64_t expected_s[] = {1, 31, 91, 211, 451, 931, 1831, 2731};
    ck_assert_uint_eq(watch.count, ARRAY_LENGTH(expected_s));
    ck_assert_mem_eq(watch.captures_s, expected_s, sizeof expected_s);
    ck_assert_uint_eq(watch.types, PROFILE_BIT(PROFILE_WALL));
    watch.readings.values[VITAL_POOL_QUEUE] = 0;
    pass(&watch, 100, 0);
    watch.readings.values[VITAL_POOL_QUEUE] = 50;
    pass(&watch, 1, 0);
    ck_assert_int_eq(watch.captures_s[ARRAY_LENGTH(expected_s)], 3101);
    triggers_free(&watch.triggers);
}

START_TEST(a_queue_behind_threads_that_all_compute_gets_no_capture) {
    struct watch watch;
    watch_open(&watch);
    float *values = watch.readings.values;
    values[VITAL_POOL_QUEUE] = 50;
    values[VITAL_CPU] = 1;
    values[VITAL_CPU_WAIT] = values[VITAL_POOL_THREADS] - 1;
    pass(&watch, 100, 0);
    ck_assert_uint_eq(watch.count, 0);
    values[VITAL_POOL_THREADS] *= 2;
    pass(&watch, 100, 0);
    ck_assert_uint_eq(watch.count, 0);
    values[VITAL_POOL_STARVATIONS] = 1;
    pass(&watch, 1, 0);
    ck_assert_uint_eq(watch.count, 1);
    triggers_free(&watch.triggers);
}

START_TEST(requests_that_pass_in_milliseconds_do_not_pile_up) {
    struct watch watch;
    watch_open(&watch);
    watch.readings.values[VITAL_REQUESTS] = 8000;
    watch.readings.values[VITAL_IN_FLIGHT] = 1;
    pass(&watch, 10, 0);
    watch.readings.values[VITAL_IN_FLIGHT] = 16;
    pass(&watch, 10, 0);
    ck_assert_uint_eq(watch.count, 0);
    watch.readings.values[VITAL_REQUESTS] = 100;
    pass(&watch, 1, 0);
    ck_assert_uint_eq(watch.count, 1);
    triggers_free(&watch.triggers);
}

START_TEST(the_threshold_decides) {
    struct watch watch;
    watch_open(&watch);
    watch.settings.thresholds.pool_queue = 51;
    watch.readings.values[VITAL_POOL_QUEUE] = 50;
    pass(&watch, 100, 0);
    ck_assert_uint_eq(watch.count, 0);
    triggers_free(&watch.triggers);
}

START_TEST(a_route_that_turns_slow_does_not_wait_for_the_cool_down_of_another) {
    struct watch watch;
    watch_open(&watch);
    pass_window(&watch, 5, 5);
    for (int i = 0; i < 20; i++)
        pass_window(&watch, 300, 5);
    size_t before = watch.count;
    ck_assert_uint_eq(before, 5); /* after 0, 30, 90, 210 and 450 s */
    pass_window(&watch, 300, 300);
    ck_assert_uint_eq(watch.count, before + 1);
    ck_assert_uint_eq(watch.types, PROFILE_BIT(PROFILE_WALL) | PROFILE_BIT(PROFILE_AWAIT));
    triggers_free(&watch.triggers);
}

START_TEST(a_route_that_has_always_been_slow_or_a_stream_is_soon_left_alone) {
    struct watch watch;
    watch_open(&watch);
    for (int i = 0; i < 200; i++) {
        struct long_requests streams = {1, {{false, "GET /feed", 3, (i + 1) * 30 * NS_PER_SECOND}}};
        triggers_see_long_requests(&watch.triggers, &streams, now_ns(&watch));
        pass_window(&watch, 5, 2000);
    }
    ck_assert_uint_eq(watch.count, 2);
    triggers_free(&watch.triggers);
}

START_TEST(only_a_long_wait_for_a_lock_calls_for_stacks) {
    struct watch watch;
    watch_open(&watch);
    triggers_see_lock_wait(&watch.triggers, NS_PER_SECOND, now_ns(&watch));
    pass(&watch, 1, 0);
    ck_assert_uint_eq(watch.count, 0);
    triggers_see_lock_wait(&watch.triggers, 4 * NS_PER_SECOND, now_ns(&watch));
    pass(&watch, 1, 0);
    ck_assert_uint_eq(watch.count, 1);
    ck_assert_uint_eq(watch.types, 0);
    triggers_free(&watch.triggers);
}

START_TEST(native_is_on_while_memory_grows_but_not_for_the_jit) {
    struct watch watch;
    watch_open(&watch);
    watch.readings.values[VITAL_JIT] = 0.3F;
    pass(&watch, 60, 1e6F);
    watch.readings.values[VITAL_JIT] = 0;
    pass(&watch, 60, 0);
    ck_assert(!triggers_want_native(&watch.triggers, now_ns(&watch)));
    for (int minute = 0; minute < 30; minute++) {
        pass(&watch, 60, 3e5F);
        ck_assert(triggers_want_native(&watch.triggers, now_ns(&watch)));
    }
    pass(&watch, 11 * 60, 0);
    ck_assert(!triggers_want_native(&watch.triggers, now_ns(&watch)));
    triggers_free(&watch.triggers);
}

TEST_MAIN(a_calm_process_gets_no_capture, a_lasting_symptom_is_captured_ever_more_seldom_and_a_new_one_at_once,
          a_queue_behind_threads_that_all_compute_gets_no_capture, requests_that_pass_in_milliseconds_do_not_pile_up,
          the_threshold_decides, a_route_that_turns_slow_does_not_wait_for_the_cool_down_of_another,
          a_route_that_has_always_been_slow_or_a_stream_is_soon_left_alone,
          only_a_long_wait_for_a_lock_calls_for_stacks, native_is_on_while_memory_grows_but_not_for_the_jit)
