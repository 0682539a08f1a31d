/* Reading only some of a service's processes. */
#include <string.h>

#include "base/error.h"
#include "base/random.h"
#include "base/where.h"
#include "daemon/profile/diff.h"
#include "daemon/profile/requests.h"
#include "daemon/profile/vitals_groups.h"
#include "daemon/store/question.h"
#include "tests/unit/support/history.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

static struct where where_of(const char *text) {
    struct where where = {0};
    struct error err;
    ck_assert_msg(where_add(&where, text, &err) == 0, "%s", err.text);
    return where;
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
    history_start(history);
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
    struct store *store = history_reader(&history);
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
    struct store *store = history_reader(&history);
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
    struct store *store = history_reader(&history);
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

/* The strings may be NULL. */
static void ask(struct store_question *question, struct store_range range, const char *conditions, const char *base,
                const char *by, const char *per) {
    struct where where = conditions != NULL ? where_of(conditions) : (struct where){0}, base_where = {0};
    struct error err;
    ck_assert(base == NULL || where_add_to_base(&base_where, base, &err) == 0);
    *question = (struct store_question){.range = range};
    struct store_choices choices = {&where, &base_where, by, per};
    ck_assert_msg(store_question_choose(question, &choices, &err) == 0, "%s", err.text);
}

static struct store_answer answer_of(struct store *store, const struct store_question *question,
                                     enum profile_type type) {
    struct store_answer answer;
    struct error err;
    ck_assert_msg(store_answer_read(store, question, type, MIB, &answer, &err) == 0, "%s", err.text);
    return answer;
}

static void store_served(struct history *history, int pid, int64_t start_s, int value, int requests) {
    char text[32], labels[REQUEST_LABELS_SIZE];
    snprintf(text, sizeof text, "Main;Work %d", value);
    struct window_result *window = history_window(pid, start_s, PROFILE_CPU, text);
    window->profiles[PROFILE_HEAP] = profile_of(PROFILE_HEAP, text);
    process_set_label(&window->process, "version", pid == 3 ? "2" : "1");
    for (int is_outbound = 0; is_outbound < 2 && requests > 0; is_outbound++) {
        request_labels(is_outbound, "GET /a", labels);
        series_set_add(&window->series, (struct series_key){SERIES_REQUEST_TIMES, labels, SERIES_DISTRIBUTION},
                       (struct series_point){request_bucket(NS_PER_MS), requests});
    }
    for (int64_t second = 5; second <= HISTORY_WINDOW_SECONDS; second += 5)
        series_set_add(&window->series, (struct series_key){vital_info(VITAL_THREADS)->name, "", SERIES_READINGS},
                       (struct series_point){window->start_unix_ns / NS_PER_MS + 1000 * second - 1, value});
    store_writer_submit(history->writer, window);
}

/* For five minutes, processes 1 and 2 take 900 a window. Then 3 joins for five more, and they take 300, 600 and 1,500
 * for 30, 60 and 50 requests. */
static void open_rollout(struct history *history) {
    history_start(history);
    for (int64_t start_s = 0; start_s < 600; start_s += HISTORY_WINDOW_SECONDS) {
        bool is_late = start_s >= 300;
        store_served(history, 1, start_s, is_late ? 300 : 900, is_late ? 30 : 0);
        store_served(history, 2, start_s, is_late ? 600 : 900, is_late ? 60 : 0);
        if (is_late)
            store_served(history, 3, start_s, 1500, 50);
    }
    history_settle(history);
}

START_TEST(a_canary_is_compared_with_the_rest_over_its_own_minutes) {
    static const struct {
        enum profile_type type;
        const char *per;
        double canary;
        double rest;
    } CASES[] = {{PROFILE_CPU, NULL, 50, 15},
                 {PROFILE_CPU, "Request", 30, 10},
                 {PROFILE_CPU, "second", 50, 30},
                 {PROFILE_HEAP, NULL, 1500, 450}};
    struct history history;
    open_rollout(&history);
    struct store *store = history_reader(&history);
    struct store_question question;
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        ask(&question, history_range(0, 600), "version=2", "rest", NULL, CASES[i].per);
        struct store_answer answer = answer_of(store, &question, CASES[i].type);
        ck_assert_double_eq_tol(diff_scaled_total(answer.profile, false), CASES[i].canary, 1e-6);
        ck_assert_double_eq_tol(diff_scaled_total(answer.base, false), CASES[i].rest, 1e-6);
        store_answer_free(&answer);
    }
    struct store_answer answer;
    ask(&question, history_range(0, 300), "pid=1", "rest", NULL, "request");
    ck_assert_int_eq(store_answer_read(store, &question, PROFILE_CPU, MIB, &answer, &(struct error){0}), -ENODATA);
    store_answer_free(&answer);
    store_close(store);
    history_destroy(&history);
}
END_TEST

START_TEST(a_version_that_was_replaced_keeps_its_own_time) {
    struct history history;
    history_start(&history);
    for (int64_t start_s = 0; start_s < 600; start_s += HISTORY_WINDOW_SECONDS) {
        if (start_s <= 300) /* its last window is an idle one, beside its successor */
            store_served(&history, 1, start_s, start_s < 300 ? 330 : 0, 0);
        if (start_s >= 300)
            store_served(&history, 3, start_s, 600, 0);
    }
    history_settle(&history);
    struct store *store = history_reader(&history);
    struct store_question question;
    ask(&question, history_range(0, 600), "version=2", "version=1", NULL, NULL);
    struct store_answer answer = answer_of(store, &question, PROFILE_CPU);
    ck_assert_double_eq_tol(diff_scaled_total(answer.base, false), 10, 1e-6);
    store_answer_free(&answer);
    store_close(store);
    history_destroy(&history);
}
END_TEST

START_TEST(groups_add_up_to_the_whole) {
    struct history history;
    open_three(&history, 130);
    struct store *store = history_reader(&history);
    struct store_question question;
    ask(&question, history_range(0, 4000), NULL, NULL, " track ", NULL);
    struct store_answer answer = answer_of(store, &question, PROFILE_CPU);
    ck_assert_int_eq(value_of(answer.profile, "[track=canary];Main;Work"), 130 * INT64_C(100));
    ck_assert_int_eq(value_of(answer.profile, "[track=(none)];Main;Work"), 130 * INT64_C(11));
    ck_assert_int_eq(profile_total_value(answer.profile), 130 * INT64_C(111));
    ck_assert_int_eq(profile_covered_ns(answer.profile), 130 * NS_PER_SECOND * HISTORY_WINDOW_SECONDS);
    store_answer_free(&answer);

    for (int pid = 4; pid <= PROFILE_MAX_GROUPS + 20; pid++)
        store_writer_submit(history.writer, history_window(pid, 3900, PROFILE_CPU, "Main;Work 1"));
    history_settle(&history);
    ask(&question, history_range(3900, 3930), "pid!=1,2,3", NULL, "pid", NULL);
    answer = answer_of(store, &question, PROFILE_CPU);
    ck_assert_uint_eq(answer.groups->count, PROFILE_MAX_GROUPS);
    ck_assert_int_eq(value_of(answer.profile, "[pid=(earlier ones)];Main;Work"), 117 - (PROFILE_MAX_GROUPS - 1));
    ck_assert_int_eq(profile_total_value(answer.profile), 117);
    store_answer_free(&answer);
    store_close(store);
    history_destroy(&history);
}
END_TEST

START_TEST(vitals_of_a_group_are_the_mean_over_its_processes_time) {
    struct history history;
    open_rollout(&history);
    struct store *store = history_reader(&history);
    struct store_question question;
    struct vitals_groups groups;
    struct error err;
    ask(&question, history_range(0, 600), NULL, NULL, "version", NULL);
    ck_assert_int_eq(store_answer_read_vitals(store, &question, 100, &groups, &err), 0);
    ck_assert_uint_eq(groups.count, 2);
    ck_assert_str_eq(groups.items[0].name, "version=1");
    ck_assert_double_eq_tol(groups.items[0].means.values[VITAL_THREADS], (900 + 450) / 2.0, 1);
    ck_assert_double_eq(groups.items[0].peaks.values[VITAL_THREADS], 900);
    ck_assert(!vitals_have(&groups.items[0].means, VITAL_CPU));
    vitals_groups_free(&groups);

    ask(&question, history_range(0, 600), "version=2", "rest", NULL, NULL);
    ck_assert_int_eq(store_answer_read_vitals(store, &question, 100, &groups, &err), 0);
    ck_assert_double_eq(groups.items[0].means.values[VITAL_THREADS], 1500);
    ck_assert_double_eq_tol(groups.items[1].means.values[VITAL_THREADS], 450, 1);
    vitals_groups_free(&groups);
    store_close(store);
    history_destroy(&history);
}
END_TEST

/* It has 100 stacks of its process's own, each worth its pid. */
static struct window_result *bulky_window(int pid, int64_t start_s) {
    struct window_result *window = history_window(pid, start_s, PROFILE_CPU, "");
    struct random random = {(uint64_t)pid};
    for (int i = 0; i < 100; i++) {
        char stack[64];
        snprintf(stack, sizeof stack, "Main;M%llx", (unsigned long long)random_next(&random));
        add_stack(window->profiles[PROFILE_CPU], stack, 1, pid);
    }
    return window;
}

START_TEST(a_process_can_be_told_apart_after_its_single_windows_are_gone) {
    enum { HOUR = 3600, PER_HOUR = HOUR / HISTORY_WINDOW_SECONDS };
    struct history history;
    history_start(&history);
    for (int64_t i = 0; i < INT64_C(2) * 5 * PER_HOUR; i++)
        store_writer_submit(history.writer, bulky_window(1 + (int)(i % 2), i / 2 * HISTORY_WINDOW_SECONDS));
    history_settle(&history);
    history.retention.max_bytes = 2 * MIB;
    history_settle(&history);
    ck_assert_int_gt(
        history_sql(&history, "SELECT count(*) FROM profiles WHERE id < (SELECT min(profile_id) FROM pprofs)"),
        INT64_C(2) * PER_HOUR);
    struct store *store = history_reader(&history);
    ck_assert_int_eq(total_of(store, history_range(0, INT64_C(5) * HOUR), "pid=2"), INT64_C(200) * 5 * PER_HOUR);
    ck_assert_int_eq(total_of(store, history_range(600, 900), "pid=2"), INT64_C(200) * PER_HOUR);

    ck_assert_int_gt(history_sql(&history, "SELECT count(*) FROM process_hours"), 0);

    /* As in an hour that an earlier release has merged. */
    history_sql(&history,
                "DELETE FROM process_hours WHERE hour_id IN (SELECT hour_id FROM profiles ORDER BY id LIMIT 240)");
    ck_assert_int_eq(total_of(store, history_range(0, HOUR), "pid=2"), -ENODATA);
    ck_assert_int_eq(total_of(store, history_range(0, HOUR), "pid=1,2"), INT64_C(300) * PER_HOUR);
    struct store_question question;
    ask(&question, history_range(0, INT64_C(2) * HOUR), NULL, NULL, "pid", NULL);
    struct store_answer answer = answer_of(store, &question, PROFILE_CPU);
    ck_assert_int_eq(profile_total_value(answer.profile), INT64_C(300) * PER_HOUR);
    ck_assert(has_warning(answer.profile, "start was left out"));
    store_answer_free(&answer);
    store_close(store);
    history_destroy(&history);
}
END_TEST

TEST_MAIN(a_canary_is_compared_with_the_rest_over_its_own_minutes, a_version_that_was_replaced_keeps_its_own_time,
          groups_add_up_to_the_whole, vitals_of_a_group_are_the_mean_over_its_processes_time,
          a_process_can_be_told_apart_after_its_single_windows_are_gone,
          conditions_choose_processes_also_in_merged_hours, every_kind_of_read_obeys_them,
          what_fits_nothing_is_refused_with_what_there_is)
