#include "base/clock.h"
#include "daemon/target/limits.h"
#include "daemon/target/windows.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

#define SECONDS(count) ((int64_t)((count)*1000.0) * NS_PER_MS)
#define UNIX_OFFSET_NS (SECONDS(1800000000) + 7) /* so the monotonic clock starts at a whole minute, nearly */

struct bench {
    struct target_context context;
    struct windows *windows;
    struct window_result *results[32];
    size_t count;
    bool is_incomplete;
    int64_t clock_step_ns;
};

static void ignore(void *context) {
    (void)context;
}

static void on_edge(void *context, int64_t time_ns) {
    (void)context, (void)time_ns;
}

static bool is_complete(void *context, const struct window *window, bool is_regular, int64_t now_ns) {
    (void)window, (void)is_regular, (void)now_ns;
    return !((struct bench *)context)->is_incomplete;
}

static void annotate(void *context, struct window_result *result) {
    (void)context, (void)result;
}

static void on_window(void *context, struct window_result *result) {
    struct bench *bench = context;
    ck_assert_uint_lt(bench->count, ARRAY_LENGTH(bench->results));
    bench->results[bench->count++] = result;
}

static void on_slice(void *context, struct window_result *result, const struct error *err) {
    ck_assert_ptr_null(err);
    on_window(context, result);
}

static void open_bench(struct bench *bench) {
    *bench = (struct bench){.context = {.phase.give_up_ns = NEVER, .wake = ignore}};
    settings_init(&bench->context.settings, COMMAND_DAEMON);
    struct collect_limits limits = collect_limits_of(&bench->context.settings);
    bench->context.pipeline = pipeline_new(&limits, false, &(struct error){0});
    bench->windows =
        windows_new(&bench->context, &(struct windows_owner){on_edge, is_complete, annotate, on_window, bench});
}

static struct windows_moment moment_at(const struct bench *bench, int64_t now_ns) {
    return (struct windows_moment){now_ns, now_ns + UNIX_OFFSET_NS + bench->clock_step_ns};
}

static void step_at(struct bench *bench, int64_t now_ns) {
    ck_assert_int_eq(windows_turn(bench->windows, true, moment_at(bench, now_ns), &(struct error){0}), 0);
    bench->context.phase.merged_ns = merger_advance(pipeline_merger(bench->context.pipeline), now_ns);
    windows_finish(bench->windows, now_ns);
}

static void close_bench(struct bench *bench) {
    bench->context.phase.stopped_ns = bench->context.phase.give_up_ns = bench->context.phase.merged_ns;
    step_at(bench, bench->context.phase.stopped_ns);
    ck_assert(windows_are_empty(bench->windows) && bench->results[bench->count - 1]->is_last);
    windows_free(bench->windows);
    pipeline_free(bench->context.pipeline);
    for (size_t i = 0; i < bench->count; i++)
        window_result_free(bench->results[i]);
}

static int64_t end_of(const struct window_result *result) {
    return result->start_unix_ns + result->duration_ns;
}

START_TEST(windows_end_on_the_clock_however_late_they_are_turned) {
    struct bench bench;
    open_bench(&bench);
    step_at(&bench, SECONDS(9));
    step_at(&bench, SECONDS(30.08));
    bench.clock_step_ns = 300 * NS_PER_US;
    step_at(&bench, SECONDS(125)); /* as after a SIGSTOP */
    ck_assert_uint_eq(bench.count, 4);
    for (size_t i = 0; i < bench.count; i++) {
        ck_assert_int_eq(end_of(bench.results[i]), SECONDS(1800000030) + (int64_t)i * SECONDS(30));
        ck_assert(i == 0 || bench.results[i]->duration_ns == SECONDS(30));
    }
    bench.clock_step_ns = -SECONDS(3607);
    step_at(&bench, SECONDS(151));
    step_at(&bench, SECONDS(100000)); /* one window takes nearly all of a long stop */
    ck_assert_uint_le(bench.count, 9);
    ck_assert_int_eq(end_of(bench.results[bench.count - 1]) % SECONDS(30), 0);
    close_bench(&bench);
}
END_TEST

START_TEST(an_incomplete_window_waits_but_not_for_long) {
    struct bench bench;
    open_bench(&bench);
    bench.is_incomplete = true;
    step_at(&bench, SECONDS(1));
    windows_note(bench.windows, PROFILE_BIT(PROFILE_LOCKS), "A note.");
    step_at(&bench, SECONDS(35));
    ck_assert_uint_eq(bench.count, 0);
    step_at(&bench, SECONDS(38));
    ck_assert_uint_eq(bench.count, 1);
    ck_assert(has_warning(bench.results[0]->profiles[PROFILE_LOCKS], "A note."));
    ck_assert(!has_warning(bench.results[0]->profiles[PROFILE_ALLOC], "A note."));
    close_bench(&bench);
}
END_TEST

START_TEST(a_slice_has_its_own_time_and_ends_with_a_type_that_it_borrowed) {
    struct bench bench;
    open_bench(&bench);
    bench.context.chosen_types = bench.context.settings.types;
    step_at(&bench, SECONDS(1));
    struct error err;
    struct slice_options wall = {PROFILE_BIT(PROFILE_WALL), SECONDS(2), on_slice, &bench};
    struct slice_options locks = {PROFILE_BIT(PROFILE_LOCKS), SECONDS(20), on_slice, &bench};
    windows_start_slice(bench.windows, &wall, moment_at(&bench, SECONDS(2)), &err);
    windows_start_slice(bench.windows, &locks, moment_at(&bench, SECONDS(2)), &err);
    slice_cancel(windows_start_slice(bench.windows, &wall, moment_at(&bench, SECONDS(2)), &err));
    step_at(&bench, SECONDS(5));
    ck_assert(bench.count == 1 && bench.results[0]->duration_ns == SECONDS(2));
    ck_assert_uint_eq(windows_slice_types(bench.windows), PROFILE_BIT(PROFILE_LOCKS));
    bench.context.settings.types = PROFILE_BIT(PROFILE_CPU);
    step_at(&bench, SECONDS(6));
    ck_assert(bench.count == 2 && bench.results[1]->duration_ns == SECONDS(4));
    close_bench(&bench);
}
END_TEST

TEST_MAIN(windows_end_on_the_clock_however_late_they_are_turned, an_incomplete_window_waits_but_not_for_long,
          a_slice_has_its_own_time_and_ends_with_a_type_that_it_borrowed)
