/* History under faults: kills, failing writes, damage, and other daemons and versions. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/random.h"
#include "tests/unit/support/history.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

enum { ALL_SECONDS = 100000000 };

static void create_with_one_window(struct history *history) {
    history_start(history);
    history_store(history, history_window(1, 0, PROFILE_CPU, "A 1"));
}

static int64_t total(const struct history *history) {
    return history_total(history, PROFILE_CPU, 0, ALL_SECONDS);
}

/* In a child: stores windows until it is killed, and writes a byte after each. */
static void store_for_ever(struct history *history, int pid, int progress) {
    uv_loop_init(&history->loop);
    if (history_try_open(history) < 0)
        _exit(1);
    for (int64_t i = 0;; i++) {
        struct window_result *window = history_window(pid, i * 600, PROFILE_CPU, "A 1");
        window->profiles[PROFILE_LOCKS] = profile_of(PROFILE_LOCKS, "A 1");
        history_store(history, window);
        if (store_writer_health(history->writer)->failing || write(progress, "", 1) != 1)
            _exit(1);
    }
}

/* Returns how many windows the writer had called stored. Every other round, the kill may come during start-up. */
static int64_t kill_a_writer(struct history *history, int round, useconds_t delay) {
    int progress[2];
    ck_assert_int_eq(pipe(progress), 0);
    pid_t child = fork();
    if (child == 0)
        store_for_ever(history, round + 1, progress[1]);
    close(progress[1]);
    char byte = 0;
    int64_t stored = round % 2 == 0 ? read(progress[0], &byte, 1) : 0;
    usleep(delay);
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ck_assert(WIFSIGNALED(status));
    while (read(progress[0], &byte, 1) == 1)
        stored++;
    close(progress[0]);
    return stored;
}

START_TEST(a_kill_at_any_moment_loses_no_stored_window) {
    struct history history;
    history_create(&history);
    struct random random = {5};
    int64_t before = 0;
    for (int round = 0; round < 40; round++) {
        int64_t stored = kill_a_writer(&history, round, (useconds_t)random_below(&random, 20000));
        int64_t gained = total(&history) - before;
        ck_assert_msg(gained == stored || gained == stored + 1, "round %d", round);
        before += gained;
        ck_assert_int_eq(history_total(&history, PROFILE_LOCKS, 0, ALL_SECONDS), before);
    }
    ck_assert_int_eq(history_sql(&history, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
    history_destroy(&history);
}
END_TEST

static void limit_file_size(rlim_t bytes) {
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY});
}

/* No assertion may run under the limit: check writes each to a file. */
START_TEST(windows_wait_out_failing_writes) {
    struct history history;
    create_with_one_window(&history);
    limit_file_size(1);
    for (int64_t i = 1; i <= 20; i++)
        history_store(&history, history_window(1, 30 * i, PROFILE_CPU, "A 1"));
    struct store_health during = *store_writer_health(history.writer);
    limit_file_size(RLIM_INFINITY);
    ck_assert(during.failing && during.windows_queued == 20 && during.windows_dropped == 0);
    assert_contains(during.reason, "profiles.db");
    ck_assert_int_eq(total(&history), 1);
    while (store_writer_health(history.writer)->failing)
        uv_run(&history.loop, UV_RUN_ONCE);
    ck_assert_int_eq(total(&history), 21);
    ck_assert_uint_eq(store_writer_health(history.writer)->windows_queued, 0);
    history_destroy(&history);
}
END_TEST

START_TEST(a_long_outage_drops_the_oldest_and_counts_them) {
    struct history history;
    create_with_one_window(&history);
    enum { WINDOWS = 6000 };
    limit_file_size(1);
    history_store(&history, history_window(1, 30, PROFILE_CPU, "Oldest 1"));
    for (int64_t i = 2; i <= WINDOWS; i++)
        store_writer_submit(history.writer, history_window(1, 30 * i, PROFILE_CPU, "A 1"));
    history_settle(&history);
    limit_file_size(RLIM_INFINITY);
    int64_t dropped = (int64_t)store_writer_health(history.writer)->windows_dropped;
    history_close(&history);
    struct profile *kept = history_read(&history, PROFILE_CPU, 30, ALL_SECONDS);
    ck_assert_int_gt(dropped, 0);
    ck_assert_int_eq(profile_total_value(kept) + dropped, WINDOWS);
    ck_assert_int_eq(history_total(&history, PROFILE_CPU, 30 * WINDOWS, ALL_SECONDS), 1);
    profile_free(kept);
    history_destroy(&history);
}
END_TEST

static void overwrite(const struct history *history, off_t offset, size_t size) {
    char junk[4096];
    memset(junk, 'x', sizeof junk);
    int file = open(history_file(history, "profiles.db").text, O_WRONLY);
    ck_assert_int_eq(pwrite(file, junk, size, offset), size);
    close(file);
}

static size_t count_set_aside(const struct history *history) {
    glob_t found;
    ck_assert_int_eq(chdir(history->folder), 0);
    size_t count = 0;
    if (glob("profiles.db.damaged-*[0-9Z]", 0, NULL, &found) == 0)
        count = found.gl_pathc;
    globfree(&found);
    return count;
}

START_TEST(damage_is_set_aside_and_never_overwritten) {
    struct history history;
    create_with_one_window(&history);
    const off_t offsets[] = {0, 100, 3 * 4096, 9 * 4096};
    for (size_t i = 0; i < ARRAY_LENGTH(offsets); i++) {
        history_close(&history);
        overwrite(&history, offsets[i], 2048);
        history_open(&history);
        history_store(&history, history_window(1, 30, PROFILE_CPU, "A 5"));
        ck_assert_int_eq(total(&history), 5);
        ck_assert_uint_eq(count_set_aside(&history), i + 1);
    }
    history_destroy(&history);
}
END_TEST

START_TEST(damage_or_removal_while_running_loses_no_new_window) {
    struct history history;
    create_with_one_window(&history);
    history_sql(&history, "DROP TABLE processes");
    history_store(&history, history_window(1, 30, PROFILE_CPU, "A 5"));
    ck_assert_int_eq(total(&history), 5);
    ck_assert_uint_eq(count_set_aside(&history), 1);

    int64_t last_id = history_sql(&history, "SELECT max(id) FROM profiles");
    ck_assert_int_eq(unlink(history_file(&history, "profiles.db").text), 0);
    history_store(&history, history_window(1, 60, PROFILE_CPU, "A 7"));
    ck_assert_int_eq(total(&history), 7);
    ck_assert_int_gt(history_sql(&history, "SELECT min(id) FROM profiles"), last_id);
    history_destroy(&history);
}
END_TEST

START_TEST(a_file_moved_away_is_complete_and_can_be_moved_back) {
    struct history history;
    create_with_one_window(&history);
    ck_assert_int_eq(chdir(history.folder), 0);
    ck_assert_int_eq(rename("profiles.db", "saved"), 0);
    history_store(&history, history_window(1, 30, PROFILE_CPU, "A 10"));
    ck_assert_int_eq(rename("saved", "profiles.db"), 0);
    history_store(&history, history_window(1, 60, PROFILE_CPU, "A 100"));
    ck_assert_int_eq(total(&history), 101);
    history_destroy(&history);
}
END_TEST

START_TEST(one_damaged_pprof_spoils_no_range) {
    struct history history;
    history_start(&history);
    history_store(&history, history_window(1, 0, PROFILE_CPU, "A 1"));
    history_store(&history, history_window(1, 30, PROFILE_CPU, "A 10"));
    history_sql(&history, "UPDATE hours SET data = x'1f8b00' WHERE id = 1");
    struct profile *profile = history_read(&history, PROFILE_CPU, 0, 60);
    ck_assert_int_eq(profile_total_value(profile), 10);
    ck_assert(has_warning(profile, "damaged"));
    profile_free(profile);
    history_destroy(&history);
}
END_TEST

START_TEST(a_newer_version_is_refused_untouched) {
    struct history history;
    create_with_one_window(&history);
    history_close(&history);
    history_sql(&history, "PRAGMA user_version = 99");
    struct stat before;
    struct stat after;
    struct error err;
    struct store *store = NULL;
    ck_assert_int_eq(stat(history_file(&history, "profiles.db").text, &before), 0);
    ck_assert_int_eq(history_try_open(&history), -ENOTSUP);
    ck_assert_int_eq(store_open_reader(history.folder, &store, &err), -ENOTSUP);
    assert_contains(err.text, "newer dotprof");
    ck_assert_int_eq(stat(history_file(&history, "profiles.db").text, &after), 0);
    ck_assert_mem_eq(&before.st_mtim, &after.st_mtim, sizeof before.st_mtim);
    ck_assert_int_eq(access(history_file(&history, "profiles.db-wal").text, F_OK), -1);
    history_destroy(&history);
}
END_TEST

START_TEST(a_second_writer_is_refused_until_the_first_has_closed) {
    struct history history;
    create_with_one_window(&history);
    struct store_writer *first = history.writer;
    ck_assert_int_eq(history_try_open(&history), -EBUSY);
    ck_assert_ptr_eq(history.writer, first);
    store_writer_submit(first, history_window(1, 30, PROFILE_CPU, "A 1"));
    store_writer_submit(first, history_window(1, 60, PROFILE_CPU, "A 1"));
    history_close(&history);
    history_open(&history);
    ck_assert_int_eq(total(&history), 3);
    ck_assert_int_eq(store_writer_health(history.writer)->oldest_ns, HISTORY_EPOCH_NS);
    history_destroy(&history);
}
END_TEST

TEST_MAIN(a_kill_at_any_moment_loses_no_stored_window, windows_wait_out_failing_writes,
          a_long_outage_drops_the_oldest_and_counts_them, damage_is_set_aside_and_never_overwritten,
          damage_or_removal_while_running_loses_no_new_window, a_file_moved_away_is_complete_and_can_be_moved_back,
          one_damaged_pprof_spoils_no_range, a_newer_version_is_refused_untouched,
          a_second_writer_is_refused_until_the_first_has_closed)
