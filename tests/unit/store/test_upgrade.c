/* A released history through its upgrade, with a kill or a full disk at each of SQLite's writes in turn. */
#include <glob.h>
#include <sqlite3.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "daemon/store/schema.h"
#include "tests/unit/support/history.h"
#include "tests/unit/support/suite.h"

enum { FAULT_REACHED = 7 };

/* SQLite's hook takes no context. Only a child sets it. */
static struct {
    int writes_left;
    bool kills;
} fault;

static ssize_t faulty_write(int file, const void *bytes, size_t size, off_t offset) {
    if (fault.writes_left-- > 0)
        return pwrite(file, bytes, size, offset);
    if (fault.kills)
        _exit(pwrite(file, bytes, size / 2, offset) >= 0 ? FAULT_REACHED : 1);
    errno = ENOSPC;
    return -1;
}

/* Returns whether the fault was reached. */
static bool upgrade_in_child(struct history *history, int writes, bool kills) {
    pid_t child = fork();
    if (child == 0) {
        fault.writes_left = writes;
        fault.kills = kills;
        sqlite3_vfs *files = sqlite3_vfs_find(NULL);
        files->xSetSystemCall(files, "pwrite64", (sqlite3_syscall_ptr)faulty_write);
        uv_loop_init(&history->loop);
        history_try_open(history);
        history_close(history);
        _exit(fault.writes_left < 0 ? FAULT_REACHED : 0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    ck_assert(WIFEXITED(status) && (WEXITSTATUS(status) == 0 || WEXITSTATUS(status) == FAULT_REACHED));
    return WEXITSTATUS(status) == FAULT_REACHED;
}

static int64_t sum_of_everything(const struct history *history) {
    struct error err;
    struct store *store = NULL;
    struct store_service *services = NULL;
    size_t count = 0;
    ck_assert_msg(store_open_reader(history->folder, &store, &err) == 0, "%s", err.text);
    ck_assert_int_eq(store_list_services(store, &services, &count, &err), 0);
    int64_t sum = 0;
    for (size_t i = 0; i < count * PROFILE_TYPE_COUNT; i++) {
        struct store_range range = {.service = services[i / PROFILE_TYPE_COUNT].name, INT64_MIN, INT64_MAX};
        struct profile *profile = NULL;
        if (store_read_profile(store, &range, i % PROFILE_TYPE_COUNT, PROFILE_NO_LIMIT, &profile, &err) == 0)
            sum += profile_total_value(profile);
        profile_free(profile);
    }
    store_free_services(services, count);
    store_close(store);
    return sum;
}

static void copy_release(struct history *history, const char *release) {
    history_create(history);
    history->retention.max_age_ns = 36500 * NS_PER_DAY;
    uv_fs_t copy;
    ck_assert_int_eq(uv_fs_copyfile(NULL, &copy, release, history_file(history, "profiles.db").text, 0, NULL), 0);
    uv_fs_req_cleanup(&copy);
}

static void upgrade_with_faults(const char *release, bool kills) {
    int writes = 0;
    for (bool is_reached = true; is_reached; writes++) {
        struct history history;
        copy_release(&history, release);
        int64_t before = sum_of_everything(&history);
        ck_assert_int_gt(before, 0);
        is_reached = upgrade_in_child(&history, writes, kills);
        ck_assert_msg(sum_of_everything(&history) == before, "after a fault at write %d", writes);
        history_open(&history);
        ck_assert_int_eq(history_sql(&history, "PRAGMA user_version"), schema_current_version());
        ck_assert_int_eq(history_sql(&history, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
        ck_assert_int_eq(sum_of_everything(&history), before);
        history_destroy(&history);
    }
    ck_assert_int_gt(writes, 5);
}

static void upgrade_every_release(bool kills) {
    glob_t releases;
    ck_assert_int_eq(glob("tests/releases/*/profiles.db", 0, NULL, &releases), 0);
    for (size_t i = 0; i < releases.gl_pathc; i++)
        upgrade_with_faults(releases.gl_pathv[i], kills);
    globfree(&releases);
}

START_TEST(a_kill_at_any_write_loses_nothing) {
    upgrade_every_release(true);
}
END_TEST

START_TEST(a_full_disk_at_any_write_loses_nothing) {
    upgrade_every_release(false);
}
END_TEST

TEST_MAIN(a_kill_at_any_write_loses_nothing, a_full_disk_at_any_write_loses_nothing)
