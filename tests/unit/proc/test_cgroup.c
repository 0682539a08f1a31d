/* Both versions, on trees of plain files. The live tests use the machine's own. */
#include "daemon/proc/cgroup.h"
#include "tests/unit/support/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* `files` holds paths and their texts by turns. */
static struct cgroup_state read_tree(const char *membership, int64_t oom_kills, const char *const *files) {
    char mount[] = "/tmp/dotprof-unit-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(mount));
    for (; *files != NULL; files += 2) {
        char path[256];
        snprintf(path, sizeof path, "%s/%s", mount, files[0]);
        for (char *slash = path + sizeof mount; (slash = strchr(slash, '/')) != NULL; *slash++ = '/') {
            *slash = '\0';
            mkdir(path, 0700);
        }
        FILE *file = fopen(path, "we");
        ck_assert(file != NULL && fputs(files[1], file) >= 0 && fclose(file) == 0);
    }
    struct cgroup_state state;
    ck_assert_int_eq(cgroup_read_under(mount, getpid(), membership, &state), 0);
    struct oom_counter counter = cgroup_oom_counter_under(mount, membership);
    ck_assert_int_eq(oom_counter_read(&counter), oom_kills);
    remove_folder(mount);
    return state;
}

START_TEST(version_2_gives_the_tightest_limit_above_the_process) {
    /* clang-format off */
    struct cgroup_state state = read_tree("0::/pod/app\n", 2, (const char *const[]){
        "pod/cpu.max", "50000 100000\n",     "pod/app/cpu.max", "max 100000\n",
        "pod/cpu.stat", "usage_usec 9\nnr_periods 40\nnr_throttled 10\nthrottled_usec 7\n",
        "pod/pids.max", "100\n",             "pod/pids.current", "97\n",
        "pod/app/pids.max", "max\n",         "pod/app/pids.current", "20\n",
        "pod/memory.max", "max\n",           "pod/memory.high", "max\n",
        "pod/app/memory.max", "9000\n",      "pod/app/memory.high", "8000\n",
        "pod/app/memory.current", "7000\n",  "pod/app/memory.events", "oom 5\noom_kill 2\n",
        "pod/app/memory.stat", "anon 6500\ninactive_file 300\nactive_file 200\n", NULL});
    /* clang-format on */
    ck_assert_int_eq(state.free_tasks, 3);
    ck_assert_int_eq(state.memory_limit_bytes, 8000);
    ck_assert_int_eq(state.free_memory_bytes, 1400);
    ck_assert_int_eq(state.used_memory_bytes, 6700);
    ck_assert(state.quota.cores == 0.5 && state.quota.periods == 40 && state.quota.throttled_periods == 10);
    ck_assert_int_eq(state.quota.throttled_ns, 7000);
}
END_TEST

START_TEST(version_1_has_a_tree_for_each_controller) {
    /* clang-format off */
    struct cgroup_state state = read_tree("5:cpu,pids:/a\n4:memory:/b/c\n0::/\n", 1, (const char *const[]){
        "cpu/cpu.cfs_quota_us", "-1\n",              "cpu/cpu.cfs_period_us", "100000\n",
        "cpu/a/cpu.cfs_quota_us", "150000\n",        "cpu/a/cpu.cfs_period_us", "100000\n",
        "cpu/a/cpu.stat", "nr_periods 4\nnr_throttled 1\nthrottled_time 7\n",
        "memory/b/c/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n",
        "pids/a/pids.max", "10\n",                   "pids/a/pids.current", "12\n",
        "memory/b/memory.limit_in_bytes", "5000\n",  "memory/b/memory.usage_in_bytes", "4000\n",
        "memory/b/memory.stat", "inactive_file 1\ntotal_inactive_file 100\ntotal_active_file 0\n",
        "memory/b/c/memory.limit_in_bytes", "9223372036854771712\n", NULL});
    /* clang-format on */
    ck_assert_int_eq(state.free_tasks, 0);
    ck_assert_int_eq(state.memory_limit_bytes, 5000);
    ck_assert_int_eq(state.free_memory_bytes, 1100);
    ck_assert(state.quota.cores == 1.5 && state.quota.throttled_ns == 7);
}
END_TEST

START_TEST(no_files_are_no_limits) {
    struct cgroup_state state = read_tree("0::/a\n", -1, (const char *const[]){"a/cgroup.procs", "", NULL});
    ck_assert(state.free_tasks == INT64_MAX && state.free_memory_bytes == INT64_MAX && state.quota.cores == 0);
}
END_TEST

TEST_MAIN(version_2_gives_the_tightest_limit_above_the_process, version_1_has_a_tree_for_each_controller,
          no_files_are_no_limits)
