/* Reading only some of a service's processes. */
#include <string.h>

#include "base/error.h"
#include "base/where.h"
#include "daemon/profile/vitals_report.h"
#include "tests/unit/support/history.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

static struct where where_of(const char *text) {
    struct where where = {0};
    struct error err;
    ck_assert_msg(where_add(&where, text, &err) == 0, "%s", err.text);
    return where;
}

static struct store *reader_of(const struct history *history) {
    struct store *store = NULL;
    ck_assert_int_eq(store_open_reader(history->folder, &store, &(struct error){0}), 0);
    return store;
}

/* Process N is in pod shop-N, and its value is 10 to the power N - 1. Only the third has a version and a track. */
static struct window_result *window_of(int pid, int64_t start_s, enum profile_type type) {
    char text[32];
    snprintf(text, sizeof text, "Main;Work %.*s", pid, "1000");
    struct window_result *window = history_window(pid, start_s, type, text);
    window->gc = (struct gc_summary){.pauses = profile_total_value(window->profiles[type])};
    snprintf(text, sizeof text, "shop-%d", pid);
    process_set_label(&window->process, "pod", text);
    if (pid == 3)
        process_set_label(&window->process, "track", "canary");
    return window;
}

static void open_three(struct history *history, int64_t windows) {
    history_create(history);
    history_open(history);
    for (int64_t i = 0; i < 3 * windows; i++)
        store_writer_submit(history->writer, window_of((int)i % 3 + 1, i / 3 * HISTORY_WINDOW_SECONDS, PROFILE_CPU));
    struct process_life life = {.process = {.instance = UINT64_MAX - 3, .pid = 3, .service = "shop"},
                                .seen_unix_ns = HISTORY_EPOCH_NS,
                                .version = {"2.1.0.0", "2.1.0+0f3c1e"}};
    store_writer_submit_life(history->writer, &life);
    history_settle(history);
}

/* Or the error's code. */
static int64_t total_of(struct store *store, struct store_range range, const char *conditions) {
    struct where where = conditions != NULL ? where_of(conditions) : (struct where){0};
    range.where = &where;
    struct profile *profile = NULL;
    int rc = store_read_profile(store, &range, PROFILE_CPU, MIB, &profile, &(struct error){0});
    int64_t total = rc == 0 ? profile_total_value(profile) : rc;
    profile_free(profile);
    return total;
}

START_TEST(conditions_choose_processes_also_in_merged_hours) {
    static const struct {
        const char *conditions;
        int64_t total;
    } CASES[] = {
        {"pid=2", 10},
        {"pid=1,3", 101},
        {"POD = Shop-*", 111},
        {"pod!=shop-1", 110},
        {"pod!=shop-1,shop-3", 10},
        {"pid=1,3,track!=canary", 1},
        {"track!=*", 11},
        {"version=2.1.0", 100},
        {"version=2.1.0+0f3c1e", 100},
        {"version!=2.*", 11},
        {"instance=fffffffffffffffd", 10},
    };
    struct history history;
    open_three(&history, 130);
    ck_assert_int_gt(history_sql(&history, "SELECT count(*) FROM hours"), 0);
    struct store *store = reader_of(&history);
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        ck_assert_int_eq(total_of(store, history_range(0, 4000), CASES[i].conditions), 130 * CASES[i].total);
        ck_assert_int_eq(total_of(store, history_range(60, 120), CASES[i].conditions), 2 * CASES[i].total);
    }
    ck_assert_int_eq(total_of(store, history_range(0, 4000), "version=2.1"), -ENOENT);
    ck_assert_int_eq(total_of(store, history_range(0, 4000), NULL), 130 * INT64_C(111));
    struct store_range one = history_range(0, 30);
    one.process = &(struct process_identity){.instance = UINT64_MAX - 2, .pid = 2};
    ck_assert_int_eq(total_of(store, one, NULL), 10);
    ck_assert_int_eq(total_of(store, one, "pod=shop-1"), -ENOENT);
    store_close(store);
    history_destroy(&history);
}
END_TEST

START_TEST(every_kind_of_read_obeys_them) {
    struct history history;
    open_three(&history, 2);
    struct store *store = reader_of(&history);
    struct error err;
    struct where canary = where_of("track=canary");
    struct where rest = where_of_base(&canary, &(struct where){.is_rest = true});
    struct store_range range = history_range(0, 60);
    range.where = &rest;
    struct gc_summary gc;
    ck_assert_int_eq(store_read_collections(store, &range, &gc, &(struct time_covered){0}, &err), 0);
    ck_assert_int_eq(gc.pauses, 22);
    struct store_bucket bucket;
    ck_assert_int_eq(store_read_timeline(store, &range, &bucket, 1, &err), 0);
    ck_assert_double_eq_tol(bucket.rate[PROFILE_CPU], 11.0 / HISTORY_WINDOW_SECONDS, 1e-9);
    struct vitals_report report;
    ck_assert_int_eq(store_read_vitals(store, &range, 10, &report, &err), 0);
    ck_assert_uint_eq(report.services[0].process_count, 2);
    vitals_report_free(&report);
    store_close(store);
    history_destroy(&history);
}
END_TEST

START_TEST(what_fits_nothing_is_refused_with_what_there_is) {
    static const char *const CASES[][2] = {
        {"pods!=a",
         "no process of shop has a 'pods'; did you mean 'pod'? They have: pid, instance, version, pod, track"},
        {"pid=1,pod=web",
         "no process of shop fits 'pid=1, pod=web'; as their pod, the latest have: shop-3, shop-2, shop-1"},
    };
    struct history history;
    open_three(&history, 1);
    struct store *store = reader_of(&history);
    struct error err;
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        struct where where = where_of(CASES[i][0]);
        ck_assert_int_lt(store_check_where(store, &(struct store_range){"shop", .where = &where}, &err), 0);
        ck_assert_str_eq(err.text, CASES[i][1]);
    }
    static const char *const MALFORMED[] = {"pod", "=a", "pod=", "!=a", "pod=a,", ",pod=a"};
    for (size_t i = 0; i < ARRAY_LENGTH(MALFORMED); i++)
        ck_assert_int_eq(where_add(&(struct where){0}, MALFORMED[i], &err), -EINVAL);
    store_close(store);
    history_destroy(&history);
}
END_TEST

TEST_MAIN(conditions_choose_processes_also_in_merged_hours, every_kind_of_read_obeys_them,
          what_fits_nothing_is_refused_with_what_there_is)
