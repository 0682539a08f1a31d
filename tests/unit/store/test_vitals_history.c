#include "base/error.h"
#include "base/random.h"
#include "daemon/profile/vitals_report.h"
#include "tests/unit/support/history.h"
#include "tests/unit/support/suite.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define EPOCH_MS (HISTORY_EPOCH_NS / NS_PER_MS)

static struct vitals_report read_report(const struct history *history, struct store_range range, size_t most) {
    struct store *store = history_reader(history);
    struct vitals_report report;
    struct error err;
    ck_assert_msg(store_read_vitals(store, &range, most, &report, &err) == 0, "%s", err.text);
    store_close(store);
    return report;
}

/* Six readings, 5 s apart, the last just inside the window. */
static struct window_result *window_of(int pid, int64_t start_s, enum vital vital, double first, double step) {
    struct window_result *window = history_window(pid, start_s, PROFILE_CPU, "A 1");
    for (int i = 0; i < 6; i++)
        series_set_add(
            &window->series, (struct series_key){vital_info(vital)->name, "", SERIES_READINGS},
            (struct series_point){EPOCH_MS + 1000 * start_s + INT64_C(5000) * (i + 1) - 1, first + step * i});
    return window;
}

static struct process_life life_of(int pid, int64_t seen_s, int64_t ended_s) {
    struct process_life life = {{.instance = UINT64_MAX - (uint64_t)pid, .pid = pid, .service = "shop"},
                                .seen_unix_ns = HISTORY_EPOCH_NS + seen_s * NS_PER_SECOND,
                                .exit.code = -1};
    if (ended_s != 0)
        life.exit = (struct process_exit){EXIT_KIND_CRASHED, HISTORY_EPOCH_NS + ended_s * NS_PER_SECOND, -1, SIGABRT};
    return life;
}

static void store_life(struct history *history, struct process_life life) {
    store_writer_submit_life(history->writer, &life);
    history_settle(history);
}

static void gather(void *set, int64_t process, const struct series *series) {
    (void)process;
    ck_assert(series_set_merge(set, series));
}

START_TEST(any_points_come_back_to_six_decimals) {
    struct history history;
    history_start(&history);
    struct random random = {14};
    struct window_result *window = history_window(1, 0, PROFILE_CPU, "A 1");
    struct series_set written = {0}, read = {0};
    for (int i = 0; i < 200; i++) {
        char name[] = {(char)('a' + i / 20), (char)('a' + i % 20), '\0'};
        struct series_key key = {name, "", i % 2 ? SERIES_READINGS : SERIES_DISTRIBUTION};
        double scale = pow(10, (double)random_below(&random, 7));
        for (uint64_t count = 1 + random_below(&random, 12); count > 0; count--) {
            int64_t at = (int64_t)random_below(&random, 60000) - 5 + (i % 2 ? EPOCH_MS : 0);
            double value = ((double)(random_next(&random) >> (34 + random_below(&random, 30))) - 3) / scale;
            ck_assert(series_set_add(&window->series, key, (struct series_point){at, value}));
            ck_assert(series_set_add(&written, key, (struct series_point){at, value}));
        }
    }
    history_store(&history, window);
    struct store *store = history_reader(&history);
    struct store_range range = history_range(0, 30);
    ck_assert_int_eq(store_visit_series(store, &range, gather, &read, &(struct error){0}), 0);
    for (const struct series *series = written.items; series < written.items + written.count; series++) {
        const struct series *back = series_set_find(&read, series->key.name, "");
        ck_assert_uint_eq(back->count, series->count);
        for (size_t i = 0; i < series->count; i++) {
            ck_assert_int_eq(back->points[i].at, series->points[i].at);
            ck_assert_double_eq_tol(back->points[i].value, series->points[i].value, 0.6e-6);
        }
    }
    series_set_free(&written);
    series_set_free(&read);
    store_close(store);
    history_destroy(&history);
}
END_TEST

START_TEST(a_damaged_row_with_no_point_is_left_out) {
    static const char *const DAMAGE[] = {
        "UPDATE points SET data = x'8001'",
        "UPDATE points SET data = x'008080808080800802'", /* a time centuries ahead */
        "UPDATE points SET data = x'008180808080800802'", /* and one before 1970 */
    };
    struct history history;
    history_start(&history);
    history_store(&history, window_of(1, 0, VITAL_CPU, 1, 0));
    for (size_t i = 0; i < sizeof DAMAGE / sizeof *DAMAGE; i++) {
        history_sql(&history, DAMAGE[i]);
        struct store *store = history_reader(&history);
        struct store_range range = history_range(0, 30);
        struct series_set read = {0};
        ck_assert_int_eq(store_visit_series(store, &range, gather, &read, &(struct error){0}), 0);
        ck_assert_uint_eq(read.count, 0);
        store_close(store);
    }
    history_destroy(&history);
}
END_TEST

START_TEST(a_reading_belongs_to_the_range_that_holds_its_time) {
    struct history history;
    history_start(&history);
    history_store(&history, window_of(1, 0, VITAL_THREADS, 1, 1));
    history_store(&history, window_of(1, 30, VITAL_THREADS, 7, 1));
    struct vitals_report report = read_report(&history, history_range(20, 40), 10);
    const struct process_vitals *process = &report.services[0].processes[0];
    const struct vital_summary *threads = &process->summaries[VITAL_THREADS];
    ck_assert(threads->count == 4 && threads->min == 5 && threads->max == 8 && threads->last == 8);
    ck_assert(fabs(vital_summary_mean(threads) - 6.5) < 1e-3 && threads->max_at_ms == EPOCH_MS + 39999);
    ck_assert_int_eq(process->until_ns - process->since_ns, 20 * NS_PER_SECOND);
    ck_assert_uint_eq(process->summaries[VITAL_POOL_QUEUE].count, 0);
    vitals_report_free(&report);
    report = read_report(&history, history_range(60, 90), 10);
    ck_assert_uint_eq(report.service_count, 0);
    vitals_report_free(&report);
    history_destroy(&history);
}
END_TEST

START_TEST(requests_add_up_and_the_oldest_does_not) {
    struct history history;
    history_start(&history);
    char labels[REQUEST_LABELS_SIZE];
    request_labels(false, "GET /a", labels);
    for (int pid = 1; pid <= 2; pid++) {
        struct window_result *window = history_window(pid, 0, PROFILE_CPU, "A 1");
        struct series_key times = {SERIES_REQUEST_TIMES, labels, SERIES_DISTRIBUTION};
        series_set_add(&window->series, times, (struct series_point){request_bucket(NS_PER_MS), 10});
        series_set_add(&window->series, times, (struct series_point){REQUEST_TALLY_ERRORS, pid});
        series_set_add(&window->series, (struct series_key){SERIES_REQUEST_OLDEST, labels, SERIES_READINGS},
                       (struct series_point){EPOCH_MS + 1000, 10.0 * pid});
        history_store(&history, window);
    }
    struct vitals_report report = read_report(&history, history_range(0, 30), 10);
    struct request_rows rows;
    ck_assert(request_rows_of(&report.services[0].requests, &rows) && rows.count == 1);
    ck_assert(rows.items[0].count == 20 && rows.items[0].errors == 3 && rows.items[0].oldest_seconds == 20);
    free(rows.items);
    vitals_report_free(&report);
    history_destroy(&history);
}
END_TEST

static double requests_between(const struct history *history, int64_t since_s, int64_t until_s, int64_t widened_s) {
    struct vitals_report report = read_report(history, history_range(since_s, until_s), 10);
    const struct service_vitals *shop = &report.services[0];
    ck_assert_int_eq(shop->requests_until_ns - shop->requests_since_ns, widened_s * NS_PER_SECOND);
    struct request_rows rows;
    ck_assert(request_rows_of(&shop->requests, &rows) && rows.count == 1);
    double count = rows.items[0].count;
    free(rows.items);
    vitals_report_free(&report);
    return count;
}

START_TEST(old_requests_are_summed_by_block_and_none_is_lost) {
    struct history history;
    history_start(&history);
    char labels[REQUEST_LABELS_SIZE];
    request_labels(false, "GET /a", labels);
    for (int64_t i = 0; i < 120; i++) { /* two processes, for half an hour */
        struct window_result *window = history_window(1 + (int)(i % 2), i / 2 * 30, PROFILE_CPU, "A 1");
        series_set_add(&window->series, (struct series_key){SERIES_REQUEST_TIMES, labels, SERIES_DISTRIBUTION},
                       (struct series_point){i % 7, 1});
        store_writer_submit(history.writer, window);
    }
    history_settle(&history);
    ck_assert(requests_between(&history, 60, 120, 60) == 4);
    history_sql(&history, "UPDATE windows SET stored_clock_ns = stored_clock_ns - 90000000000000 WHERE id <= 70");
    history_settle(&history);
    ck_assert_int_eq(history_sql(&history, "SELECT count(*) FROM distributions"), 2 + 2 + 40);
    ck_assert(requests_between(&history, 0, 1800, 1800) == 120);
    ck_assert(requests_between(&history, 60, 120, 600) == 40);
    ck_assert(requests_between(&history, 1140, 1260, 660) == 44);
    history_destroy(&history);
}
END_TEST

START_TEST(a_timeline_sums_processes_and_keeps_gaps) {
    struct history history;
    history_start(&history);
    history_store(&history, window_of(1, 0, VITAL_THREADS, 10, 1));
    history_store(&history, window_of(2, 0, VITAL_THREADS, 100, 0));
    history_store(&history, window_of(1, 60, VITAL_LONGEST_PAUSE, 1, 1));
    history_store(&history, window_of(2, 60, VITAL_LONGEST_PAUSE, 3, 0));
    enum { COUNT = 9 };
    double values[VITAL_COUNT][COUNT];
    struct store *store = history_reader(&history);
    struct store_range range = history_range(0, 90);
    ck_assert_int_eq(store_read_vitals_timeline(store, &range, UINT64_MAX, &values[0][0], COUNT, &(struct error){0}),
                     0);
    ck_assert_double_eq_tol(values[VITAL_THREADS][0], 110.5, 0.01);
    ck_assert_double_eq_tol(values[VITAL_THREADS][2], 114.5, 0.01);
    ck_assert(isnan(values[VITAL_THREADS][3]) && isnan(values[VITAL_POOL_QUEUE][0]));
    ck_assert(values[VITAL_LONGEST_PAUSE][6] == 3 && values[VITAL_LONGEST_PAUSE][8] == 6);
    store_close(store);
    history_destroy(&history);
}
END_TEST

START_TEST(a_life_is_one_row_with_or_without_windows) {
    struct history history;
    history_start(&history);
    struct process_life life = life_of(1, 0, 0);
    strcpy(life.version.number, "1.2.3.4");
    store_life(&history, life);
    history_store(&history, window_of(1, 0, VITAL_THREADS, 1, 0));
    store_life(&history, life_of(1, 20, 29)); /* as by a later daemon, which could not read the version */
    store_life(&history, life_of(2, 40, 41));
    struct vitals_report report = read_report(&history, history_range(0, 60), 10);
    const struct service_vitals *shop = &report.services[0];
    ck_assert(shop->process_count == 2 && shop->ended == 2 && shop->failed == 2);
    ck_assert_str_eq(shop->processes[0].life.version.number, "1.2.3.4");
    ck_assert(shop->processes[0].life.exit.signal == SIGABRT && shop->processes[0].summaries[VITAL_THREADS].count == 6);
    ck_assert(shop->processes[1].life.process.pid == 2 && shop->processes[1].until_ns == 0);
    vitals_report_free(&report);
    report = read_report(&history, history_range(0, 25), 10);
    ck_assert(report.services[0].process_count == 1 &&
              report.services[0].processes[0].life.exit.kind == EXIT_KIND_NONE);
    vitals_report_free(&report);
    history_destroy(&history);
}
END_TEST

START_TEST(a_crash_loop_pushes_out_neither_windows_nor_their_process) {
    struct history history;
    history_create(&history);
    history.retention.max_bytes = MIB;
    history_open(&history);
    store_life(&history, life_of(1, 0, 30));
    history_store(&history, window_of(1, 0, VITAL_THREADS, 1, 0));
    for (int pid = 2; pid < 1000; pid++) {
        struct process_life life = life_of(pid, 30 + pid, 31 + pid);
        store_writer_submit_life(history.writer, &life);
    }
    history_settle(&history);
    int64_t kept = history_sql(&history, "SELECT count(*) FROM lives");
    ck_assert(kept > 100 && kept <= 256);
    struct vitals_report report = read_report(&history, history_range(0, 2000), 10);
    const struct service_vitals *shop = &report.services[0];
    ck_assert(shop->process_count == 6 && shop->failed == (size_t)kept && shop->omitted == (size_t)kept - 6);
    ck_assert(shop->processes[0].life.process.pid == 1 && shop->processes[0].life.exit.signal == SIGABRT);
    ck_assert_int_eq(shop->processes[5].life.process.pid, 999);
    vitals_report_free(&report);
    history.retention.max_age_ns = 1;
    history_settle(&history);
    ck_assert_int_eq(history_sql(&history, "SELECT count(*) FROM lives"), 0);
    history_destroy(&history);
}
END_TEST

TEST_MAIN(old_requests_are_summed_by_block_and_none_is_lost, any_points_come_back_to_six_decimals,
          a_damaged_row_with_no_point_is_left_out, a_reading_belongs_to_the_range_that_holds_its_time,
          requests_add_up_and_the_oldest_does_not, a_timeline_sums_processes_and_keeps_gaps,
          a_life_is_one_row_with_or_without_windows, a_crash_loop_pushes_out_neither_windows_nor_their_process)
