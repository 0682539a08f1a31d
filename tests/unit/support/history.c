#include "tests/unit/support/history.h"

#include <check.h>
#include <sqlite3.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/macros.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

void history_create(struct history *history) {
    *history = (struct history){.folder = "/tmp/dp %?#XXXXXX", .retention = {7 * NS_PER_DAY, GIB}};
    ck_assert_ptr_nonnull(mkdtemp(history->folder));
    ck_assert_int_eq(uv_loop_init(&history->loop), 0);
}

void history_destroy(struct history *history) {
    history_close(history);
    ck_assert_int_eq(uv_loop_close(&history->loop), 0);
    remove_folder(history->folder);
}

int history_try_open(struct history *history) {
    struct error err;
    struct store_writer_options options = {.state_dir = history->folder, .retention = history->retention};
    return store_writer_open(&history->loop, &options, &history->writer, &err);
}

void history_open(struct history *history) {
    ck_assert_int_eq(history_try_open(history), 0);
}

void history_start(struct history *history) {
    history_create(history);
    history_open(history);
}

struct store *history_reader(const struct history *history) {
    struct error err;
    struct store *store = NULL;
    ck_assert_msg(store_open_reader(history->folder, &store, &err) == 0, "%s", err.text);
    return store;
}

void history_close(struct history *history) {
    if (history->writer != NULL)
        store_writer_close(history->writer, NULL, NULL);
    history->writer = NULL;
    uv_run(&history->loop, UV_RUN_DEFAULT);
}

struct window_result *history_window(int pid, int64_t start_s, enum profile_type type, const char *lines) {
    struct window_result *window = calloc(1, sizeof *window);
    window->process = (struct process_identity){.instance = UINT64_MAX - (uint64_t)pid, .pid = pid, .service = "shop"};
    window->start_unix_ns = HISTORY_EPOCH_NS + start_s * NS_PER_SECOND;
    window->duration_ns = HISTORY_WINDOW_SECONDS * NS_PER_SECOND;
    window->profiles[type] = profile_of(type, lines);
    return window;
}

void history_settle(struct history *history) {
    store_writer_set_retention(history->writer, &history->retention);
    while (history->loop.active_reqs.count > 0)
        uv_run(&history->loop, UV_RUN_ONCE);
}

void history_store(struct history *history, struct window_result *window) {
    store_writer_submit(history->writer, window);
    history_settle(history);
}

struct store_range history_range(int64_t since_s, int64_t until_s) {
    return (struct store_range){
        .service = "shop", HISTORY_EPOCH_NS + since_s * NS_PER_SECOND, HISTORY_EPOCH_NS + until_s * NS_PER_SECOND};
}

struct profile *history_read(const struct history *history, enum profile_type type, int64_t since_s, int64_t until_s) {
    struct error err;
    struct store *store = history_reader(history);
    struct store_range range = history_range(since_s, until_s);
    struct profile *profile = NULL;
    int rc = store_read_profile(store, &range, type, PROFILE_NO_LIMIT, &profile, &err);
    ck_assert_msg(rc == 0 || rc == -ENOENT, "%s", err.text);
    store_close(store);
    return profile;
}

int64_t history_total(const struct history *history, enum profile_type type, int64_t since_s, int64_t until_s) {
    struct profile *profile = history_read(history, type, since_s, until_s);
    int64_t total = profile != NULL ? profile_total_value(profile) : -1;
    profile_free(profile);
    return total;
}

int64_t history_sql(const struct history *history, const char *sql) {
    sqlite3 *db = NULL;
    sqlite3_stmt *query = NULL;
    ck_assert_int_eq(sqlite3_open(history_file(history, "profiles.db").text, &db), SQLITE_OK);
    ck_assert_msg(sqlite3_prepare_v2(db, sql, -1, &query, NULL) == SQLITE_OK, "%s", sqlite3_errmsg(db));
    int64_t number = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
    ck_assert_int_eq(sqlite3_finalize(query), SQLITE_OK);
    sqlite3_close(db);
    return number;
}

struct history_path history_file(const struct history *history, const char *name) {
    struct history_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", history->folder, name);
    return path;
}
