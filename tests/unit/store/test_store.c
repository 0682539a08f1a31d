/* What history gives back: ranges, levels, timelines, rows, and what retention leaves. */
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/random.h"
#include "daemon/profile/heap_growth.h"
#include "tests/unit/support/history.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

enum { HOUR = 3600, WINDOWS_PER_HOUR = HOUR / HISTORY_WINDOW_SECONDS };

START_TEST(adjacent_ranges_share_no_window_and_gaps_are_no_time) {
    struct history history;
    history_start(&history);
    history_store(&history, history_window(1, 0, PROFILE_CPU, "Main;A 1"));
    history_store(&history, history_window(2, 10, PROFILE_CPU, "Main;A 10"));
    history_store(&history, history_window(1, 100, PROFILE_CPU, "Main;B 100"));
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, 0, 110), 11);
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, 110, 200), 100);
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, 0, 120), 111);
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, 8, 20), 11); /* the second process ran then too */
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, 101, 102), 100);
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, 50, 90), -1);
    ck_assert_int_eq(history_total(&history, PROFILE_ALLOC, 0, 200), -1);
    struct profile *all = history_read(&history, PROFILE_CPU, 0, 200);
    ck_assert_int_eq(value_of(all, "Main;A"), 11);
    ck_assert_int_eq(profile_covered_ns(all), 70 * NS_PER_SECOND);
    ck_assert_str_eq(profile_get_label(all, "service"), "shop");
    profile_free(all);
    history_destroy(&history);
}
END_TEST

/* Windows arrive before and after their hour is merged, so the hours have several parts. */
START_TEST(any_range_is_the_sum_of_its_windows_whatever_has_been_merged) {
    struct history history;
    history_start(&history);
    struct random random = {7};
    int64_t starts[400];
    for (size_t i = 0; i < ARRAY_LENGTH(starts); i++) {
        char line[32];
        snprintf(line, sizeof line, "Main;M%zu %zu", i % 7, i + 1);
        starts[i] = (int64_t)(i * 173 % 400 * 36 + random_below(&random, 36));
        store_writer_submit(history.writer, history_window((int)i % 5 + 1, starts[i], PROFILE_CPU, line));
        if (i % 150 == 149)
            history_settle(&history);
    }
    history_close(&history);
    ck_assert_int_ge(history_sql(&history, "SELECT count(*) FROM hours"), 8);
    ck_assert_int_gt(history_sql(&history, "SELECT count(*) FROM profiles WHERE hour_id IS NULL"), 0);
    for (int round = 0; round < 60; round++) {
        int64_t since = (int64_t)random_below(&random, 2 * HOUR) - 600;
        int64_t until = since + 1800 + (int64_t)random_below(&random, 3 * HOUR);
        int64_t expected = 0;
        for (size_t i = 0; i < ARRAY_LENGTH(starts); i++)
            expected += starts[i] + 15 >= since && starts[i] + 15 < until ? (int64_t)i + 1 : 0;
        ck_assert_int_eq(history_total(&history, PROFILE_CPU, since, until), expected);
    }
    history_destroy(&history);
}
END_TEST

static struct window_result *window_at(int pid, int64_t start_ns) {
    struct window_result *window = history_window(pid, 0, PROFILE_ALLOC, "A 180000000");
    window->start_unix_ns = start_ns;
    window->gc = (struct gc_summary){.pauses = 1, .allocated_bytes = 180000000};
    return window;
}

static void check_rates(struct store *store, int64_t since_ns, int64_t until_ns) {
    struct error err;
    struct store_range range = {.service = "shop", since_ns, until_ns};
    struct profile *profile = NULL;
    ck_assert_int_eq(store_read_profile(store, &range, PROFILE_ALLOC, MIB, &profile, &err), 0);
    ck_assert_double_eq_tol((double)profile_total_value(profile) / clock_seconds(profile_covered_ns(profile)), 12e6,
                            1e3);
    profile_free(profile);
    struct gc_summary gc;
    struct time_covered time;
    ck_assert_int_eq(store_read_collections(store, &range, &gc, &time, &err), 0);
    ck_assert_double_eq_tol((double)gc.allocated_bytes / clock_seconds(time.covered_ns), 12e6, 1e3);
}

/* Two processes allocate 6 MB/s each, in windows that lie 9 s apart. The second's next one is still open. */
START_TEST(rates_and_lanes_are_right_where_windows_do_not_line_up) {
    struct history history;
    history_start(&history);
    const int64_t window_ns = HISTORY_WINDOW_SECONDS * NS_PER_SECOND;
    int64_t now_ns = clock_unix();
    for (int64_t ago = 12; ago >= 1; ago--) {
        history_store(&history, window_at(1, now_ns - ago * window_ns));
        history_store(&history, window_at(2, now_ns - ago * window_ns - 9 * NS_PER_SECOND));
    }
    struct store *store = history_reader(&history);
    for (int64_t ago_s = 10; ago_s < 200; ago_s += 7) {
        check_rates(store, now_ns - ago_s * NS_PER_SECOND, now_ns);
        check_rates(store, now_ns - (ago_s + 90) * NS_PER_SECOND, now_ns - ago_s * NS_PER_SECOND);
    }
    struct error err;
    struct store_bucket buckets[60];
    struct store_range last_minute = {.service = "shop", now_ns - NS_PER_MINUTE, now_ns};
    ck_assert_int_eq(store_read_timeline(store, &last_minute, buckets, ARRAY_LENGTH(buckets), &err), 0);
    for (size_t i = 0; i < ARRAY_LENGTH(buckets); i++)
        ck_assert(i < 51 ? fabs(buckets[i].rate[PROFILE_ALLOC] - 12e6) < 1e3 : buckets[i].types == 0);
    store_close(store);
    history_destroy(&history);
}
END_TEST

START_TEST(a_window_that_was_not_heard_is_a_gap_in_the_lanes) {
    struct history history;
    history_start(&history);
    struct window_result *unheard = history_window(1, 30, PROFILE_LOCKS, "");
    profile_edit_info(unheard->profiles[PROFILE_LOCKS])->unheard_ns = unheard->duration_ns;
    unheard->is_gc_unheard = true;
    history_store(&history, history_window(1, 0, PROFILE_LOCKS, ""));
    history_store(&history, unheard);
    struct store *store = history_reader(&history);
    struct error err;
    struct store_bucket buckets[2];
    struct store_range range = history_range(0, 60);
    ck_assert_int_eq(store_read_timeline(store, &range, buckets, 2, &err), 0);
    ck_assert(buckets[0].types == PROFILE_BIT(PROFILE_LOCKS) && buckets[0].covered_ns > 0);
    ck_assert(buckets[1].types == 0 && buckets[1].covered_ns == 0);
    store_close(store);
    history_destroy(&history);
}
END_TEST

static void store_heap(struct history *history, int pid, int64_t start_s, const char *line, bool left, bool exited) {
    struct window_result *window = history_window(pid, start_s, PROFILE_HEAP, line);
    window->is_last = left || exited;
    window->process_exited = exited;
    history_store(history, window);
}

/* From nothing, a megabyte more in each of so many windows, and then no more. */
static void store_leak(struct history *history, int64_t start_s, int growing, int windows) {
    for (int i = 0; i < windows; i++) {
        char line[32];
        snprintf(line, sizeof line, "Main;Leak %d000000", MIN(i + 1, growing));
        store_heap(history, 1, start_s + (int64_t)i * HISTORY_WINDOW_SECONDS, line, false, false);
    }
}

static struct heap_growth *growth_in(const struct history *history, int64_t since_s, int64_t until_s) {
    struct store *store = history_reader(history);
    struct store_range range = history_range(since_s, until_s);
    struct heap_growth *growth = NULL;
    ck_assert_int_eq(store_read_heap_growth(store, &range, PROFILE_HEAP, MIB, &growth, &(struct error){0}), 0);
    store_close(store);
    return growth;
}

START_TEST(a_leak_is_found_after_its_type_was_switched_off_and_on) {
    struct history history;
    history_start(&history);
    for (int64_t start_s = 0; start_s < 1800; start_s += 600)
        store_leak(&history, start_s, 8, 8);
    struct heap_growth *growth = growth_in(&history, 0, HOUR);
    ck_assert_double_eq_tol((double)value_of(heap_growth_rates(growth), "Main;Leak"), 1e6 * WINDOWS_PER_HOUR, 1e3);
    heap_growth_free(growth);
    history_destroy(&history);
}
END_TEST

START_TEST(a_leak_is_found_after_sixteen_idle_minutes) {
    struct history history;
    history_start(&history);
    store_leak(&history, 0, 4, 4 + 16 * 60 / HISTORY_WINDOW_SECONDS);
    struct heap_growth *whole = growth_in(&history, 0, HOUR), *idle = growth_in(&history, 300, HOUR);
    ck_assert_int_eq(value_of(heap_growth_stopped(whole), "Main;Leak"), 4000000);
    ck_assert(profile_stack_count(heap_growth_rates(whole)) == 0 && !heap_growth_has_past(whole));
    ck_assert(profile_stack_count(heap_growth_stopped(idle)) == 0 && heap_growth_has_past(idle));
    heap_growth_free(whole);
    heap_growth_free(idle);
    history_destroy(&history);
}
END_TEST

START_TEST(the_heap_is_the_last_value_of_the_living) {
    struct history history;
    history_start(&history);
    store_heap(&history, 1, 0, "A 1", false, false);
    store_heap(&history, 2, 5, "B 10", false, false);
    store_heap(&history, 1, 30, "A 2", false, false);
    store_heap(&history, 2, 35, "B 20", false, true);
    store_heap(&history, 1, 60, "A 3", false, true);
    ck_assert_int_eq(history_total(&history, PROFILE_HEAP, 0, 30), 11);
    ck_assert_int_eq(history_total(&history, PROFILE_HEAP, 0, 60), 22);
    ck_assert_int_eq(history_total(&history, PROFILE_HEAP, 0, 70), 2);
    ck_assert_int_eq(history_total(&history, PROFILE_HEAP, 0, 200), 3);

    /* The daemon stops and leaves two; when it is back, only one of them is. */
    store_heap(&history, 3, 300, "C 100", true, false);
    store_heap(&history, 4, 300, "D 1000", true, false);
    ck_assert_int_eq(history_total(&history, PROFILE_HEAP, 0, 9000), 1100);
    store_heap(&history, 3, 335, "C 200", false, false);
    ck_assert_int_eq(history_total(&history, PROFILE_HEAP, 0, 9000), 200);

    /* The daemon is killed, so the end of process 3 goes unseen. */
    store_heap(&history, 5, 500, "E 7", false, false);
    ck_assert_int_eq(history_total(&history, PROFILE_HEAP, 0, 9000), 7);
    history_destroy(&history);
}
END_TEST

START_TEST(the_timeline_shares_windows_among_buckets) {
    struct history history;
    history_start(&history);
    for (int pid = 1; pid <= 2; pid++) {
        struct window_result *window = history_window(pid, 0, PROFILE_CPU, "A 300");
        window->profiles[PROFILE_HEAP] = profile_of(PROFILE_HEAP, "A 50");
        window->gc = (struct gc_summary){{2, 1, 0}, 3, 90, 40 * pid, 600, {0, 0, 1000, 0, 0}};
        history_store(&history, window);
        history_store(&history, history_window(pid, 30, PROFILE_CPU, "A 900"));
    }
    struct error err;
    struct store *store = history_reader(&history);
    struct store_range range = history_range(0, 100);
    struct store_bucket buckets[5];
    ck_assert_int_eq(store_read_timeline(store, &range, buckets, 5, &err), 0);
    const double cpu[] = {20, 40, 60, 0, 0};
    const double heap[] = {100, 100, 0, 0, 0};
    for (size_t i = 0; i < 5; i++) {
        ck_assert_double_eq_tol(buckets[i].rate[PROFILE_CPU], cpu[i], 1e-6);
        ck_assert_double_eq_tol(buckets[i].rate[PROFILE_HEAP], heap[i], 1e-6);
        ck_assert_double_eq_tol(buckets[i].heap_bytes, i < 3 ? 2000 : 0, 1e-6);
        ck_assert_int_eq(buckets[i].covered_ns, i < 3 ? 20 * NS_PER_SECOND : 0);
    }
    ck_assert_double_eq_tol(buckets[0].pause_ns_per_second, 6, 1e-6);
    ck_assert_uint_eq(buckets[2].types, PROFILE_BIT(PROFILE_CPU));

    struct gc_summary gc;
    struct time_covered time;
    ck_assert_int_eq(store_read_collections(store, &range, &gc, &time, &err), 0);
    ck_assert(time.covered_ns == 60 * NS_PER_SECOND && time.followed_ns == 120 * NS_PER_SECOND);
    ck_assert(gc.collections[GC_GEN0] == 4 && gc.pause_ns == 180 && gc.longest_pause_ns == 80);
    ck_assert(gc.allocated_bytes == 1200 && gc.heap_bytes[GC_GEN2] == 2000);
    store_close(store);
    history_destroy(&history);
}
END_TEST

START_TEST(rows_come_in_the_order_of_storing) {
    struct history history;
    history_start(&history);
    history_store(&history, history_window(1, 600, PROFILE_CPU, "A 1"));
    history_store(&history, history_window(1, 0, PROFILE_CPU, "A 2"));
    history_store(&history, history_window(1, 900, PROFILE_LOCKS, "A 3\nB 3"));
    history_store(&history, history_window(1, 900, PROFILE_LOCKS, "A 3\nB 3")); /* as after a doubtful commit */
    struct error err;
    struct store *store = history_reader(&history);
    struct store_row first;
    struct store_row next;
    int64_t skipped = 0;
    int64_t count = 0;
    int64_t last_id = 0;
    ck_assert_int_eq(store_read_row_after(store, 0, 0, &first, NULL, &err), 0);
    ck_assert_int_eq(
        store_read_row_after(store, first.id, HISTORY_EPOCH_NS + 600 * NS_PER_SECOND, &next, &skipped, &err), 0);
    ck_assert(next.type == PROFILE_LOCKS && next.stack_count == 2 && skipped == 1);
    ck_assert_int_eq(store_count_rows_after(store, 0, &count, &last_id, &err), 0);
    ck_assert(count == 3 && last_id == next.id);
    free(first.pprof.data);
    free(next.pprof.data);
    ck_assert_int_eq(store_read_row_after(store, last_id, 0, &next, NULL, &err), -ENOENT);
    store_close(store);
    history_destroy(&history);
}
END_TEST

/* About 6 kB when packed, in a cpu and a heap profile whose stacks are the same in every window. */
static struct window_result *bulky_window(int64_t index) {
    struct window_result *window = history_window(1, index * HISTORY_WINDOW_SECONDS, PROFILE_CPU, "");
    window->profiles[PROFILE_HEAP] = profile_of(PROFILE_HEAP, "");
    struct random random = {3};
    for (int i = 0; i < 100; i++) {
        char stack[64];
        snprintf(stack, sizeof stack, "Main;M%llx", (unsigned long long)random_next(&random));
        add_stack(window->profiles[PROFILE_CPU], stack, 1, 1);
        add_stack(window->profiles[PROFILE_HEAP], stack, 1, index);
    }
    return window;
}

static uint64_t size_on_disk(const struct history *history) {
    struct stat main_file;
    struct stat log_file;
    ck_assert_int_eq(stat(history_file(history, "profiles.db").text, &main_file), 0);
    ck_assert_int_eq(stat(history_file(history, "profiles.db-wal").text, &log_file), 0);
    return (uint64_t)(main_file.st_size + log_file.st_size);
}

START_TEST(over_its_size_history_loses_old_detail_before_old_hours) {
    struct history history;
    history_start(&history);
    enum { WINDOWS = 6 * WINDOWS_PER_HOUR };
    for (int64_t i = 0; i < WINDOWS; i++)
        store_writer_submit(history.writer, bulky_window(i));
    history_settle(&history);
    ck_assert_uint_gt(size_on_disk(&history), 3 * MIB);

    history.retention.max_bytes = 2 * MIB;
    history_settle(&history);
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, 0, 6 * HOUR), 100 * WINDOWS);
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, 6 * HOUR - 60, 6 * HOUR), 200);
    ck_assert_int_eq(history_total(&history, PROFILE_HEAP, 0, 600), 100 * (WINDOWS_PER_HOUR - 1));
    struct profile *old = history_read(&history, PROFILE_CPU, 600, 900);
    ck_assert_int_eq(profile_total_value(old), 100 * WINDOWS_PER_HOUR);
    ck_assert_int_eq(profile_covered_ns(old), NS_PER_HOUR);
    ck_assert(has_warning(old, "widened to whole hours"));
    profile_free(old);

    history.retention.max_bytes = 400 * KIB;
    history_settle(&history);
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, 0, HOUR), -1);
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, 6 * HOUR - 60, 6 * HOUR), 200);
    history_close(&history);
    ck_assert_uint_le(size_on_disk(&history), 400 * KIB);
    history_destroy(&history);
}
END_TEST

START_TEST(age_is_time_since_storing_whatever_the_wall_clock_says) {
    struct history history;
    history_start(&history);
    const int64_t decade_s = 3650 * INT64_C(86400);
    history_store(&history, history_window(1, 0, PROFILE_CPU, "A 1"));
    history_store(&history, history_window(2, decade_s, PROFILE_CPU, "A 10"));
    history_store(&history, history_window(2, -decade_s, PROFILE_CPU, "A 100"));
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, -decade_s, 2 * decade_s), 111);

    /* Another machine, which has been up for much longer. */
    history_close(&history);
    history_sql(
        &history,
        "UPDATE state SET value = iif(name = 'boot_id', 'other', 1e16) WHERE name IN ('boot_id', 'clock_offset_ns')");
    history_open(&history);
    history_settle(&history);
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, -decade_s, 2 * decade_s), 111);

    history_sql(&history, "UPDATE windows SET stored_clock_ns = stored_clock_ns - 8 * 86400000000000 WHERE id = 1");
    history_settle(&history);
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, -decade_s, 2 * decade_s), 110);

    history.retention.max_age_ns = 1;
    history_settle(&history);
    ck_assert_int_eq(history_sql(&history, "SELECT (SELECT count(*) FROM services) + (SELECT count(*) FROM processes) +"
                                           " (SELECT count(*) FROM profiles) + (SELECT count(*) FROM hours) +"
                                           " (SELECT value FROM state WHERE name = 'pprof_bytes')"),
                     0);
    ck_assert_int_eq(store_writer_health(history.writer)->oldest_ns, 0);
    history_destroy(&history);
}
END_TEST

TEST_MAIN(adjacent_ranges_share_no_window_and_gaps_are_no_time,
          any_range_is_the_sum_of_its_windows_whatever_has_been_merged, the_heap_is_the_last_value_of_the_living,
          rates_and_lanes_are_right_where_windows_do_not_line_up, a_window_that_was_not_heard_is_a_gap_in_the_lanes,
          the_timeline_shares_windows_among_buckets, rows_come_in_the_order_of_storing,
          over_its_size_history_loses_old_detail_before_old_hours,
          age_is_time_since_storing_whatever_the_wall_clock_says,
          a_leak_is_found_after_its_type_was_switched_off_and_on, a_leak_is_found_after_sixteen_idle_minutes)
