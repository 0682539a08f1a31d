#include "daemon/proc/cgroup.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/proc/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MOUNT "/sys/fs/cgroup"
#define V1_NO_LIMIT (INT64_C(1) << 62) /* it writes "none" as the largest number of whole pages */

struct group {
    char mount[128];
    char path[PATH_MAX]; /* starts with a slash */
    bool is_v1;
};

struct reading {
    struct cgroup_state *state;
    int shortage; /* a limit that could not be read for a want of ours must not pass for none */
};

static bool lists_controller(const char *list, size_t length, const char *controller) {
    char names[128];
    char wanted[32];
    snprintf(names, sizeof names, ",%.*s,", (int)MIN(length, 100), list);
    snprintf(wanted, sizeof wanted, ",%s,", controller);
    return strstr(names, wanted) != NULL;
}

/* Lines are "ID:CONTROLLERS:PATH". A controller that no v1 hierarchy has belongs to v2, whose list is empty. */
static struct group find_group(const char *mount, const char *membership, const char *controller) {
    struct group group = {.path = "/"};
    for (const char *line = membership; !group.is_v1 && (line = strchr(line, ':')) != NULL;
         line = strchrnul(line, '\n')) {
        const char *list = line + 1;
        size_t length = strcspn(list, ":\n");
        group.is_v1 = lists_controller(list, length, controller);
        if ((group.is_v1 || length == 0) && text_starts_with(list + length, ":/"))
            snprintf(group.path, sizeof group.path, "%.*s", (int)strcspn(list + length + 1, "\n"), list + length + 1);
    }
    snprintf(group.mount, sizeof group.mount, "%s/%s", mount, group.is_v1 ? controller : ".");
    return group;
}

static int64_t read_number(struct reading *reading, int folder, const char *name, const char *key) {
    char text[8 * KIB];
    int code = procfs_read_text(folder, name, text, sizeof text);
    if (error_is_shortage(code))
        reading->shortage = code;
    return procfs_number(text, key);
}

static void read_tasks(struct reading *reading, int folder, bool is_v1) {
    (void)is_v1;
    int64_t limit = read_number(reading, folder, "pids.max", "");
    if (limit < 0 || limit == INT64_MAX)
        return;
    int64_t used = read_number(reading, folder, "pids.current", "");
    reading->state->free_tasks = MIN(reading->state->free_tasks, MAX(limit - used, 0));
}

static int64_t read_memory_limit(struct reading *reading, int folder, bool is_v1) {
    int64_t limit = read_number(reading, folder, is_v1 ? "memory.limit_in_bytes" : "memory.max", "");
    int64_t throttled = is_v1 ? -1 : read_number(reading, folder, "memory.high", "");
    return throttled >= 0 ? MIN(limit, throttled) : limit;
}

static void read_memory(struct reading *reading, int folder, bool is_v1) {
    struct cgroup_state *state = reading->state;
    int64_t limit = read_memory_limit(reading, folder, is_v1);
    if (limit < 0 || limit >= V1_NO_LIMIT)
        return;
    int64_t used = read_number(reading, folder, is_v1 ? "memory.usage_in_bytes" : "memory.current", "");
    int64_t idle = read_number(reading, folder, "memory.stat", is_v1 ? "total_inactive_file " : "inactive_file ");
    int64_t active = read_number(reading, folder, "memory.stat", is_v1 ? "total_active_file " : "active_file ");
    if (limit < state->memory_limit_bytes)
        state->used_memory_bytes = used >= 0 ? MAX(used - MAX(idle, 0), 0) : -1;
    state->memory_limit_bytes = MIN(state->memory_limit_bytes, limit);
    state->free_memory_bytes = MIN(state->free_memory_bytes, CLAMP(limit - used + idle + active / 2, 0, limit));
}

/* 0 without a quota. */
static double read_quota_cores(struct reading *reading, int folder, bool is_v1) {
    char text[64];
    (void)procfs_read_text(folder, is_v1 ? "cpu.cfs_quota_us" : "cpu.max", text, sizeof text);
    int64_t quota = procfs_number(text, "");
    if (quota <= 0 || quota == INT64_MAX)
        return 0;
    int64_t period =
        is_v1 ? read_number(reading, folder, "cpu.cfs_period_us", "") : procfs_number(strchrnul(text, ' '), "");
    return period > 0 ? (double)quota / (double)period : 0;
}

static void read_cpu(struct reading *reading, int folder, bool is_v1) {
    struct cgroup_quota *quota = &reading->state->quota;
    double cores = read_quota_cores(reading, folder, is_v1);
    if (cores == 0 || (quota->cores > 0 && quota->cores <= cores))
        return;
    char text[KIB];
    (void)procfs_read_text(folder, "cpu.stat", text, sizeof text);
    int64_t throttled = procfs_number(text, is_v1 ? "throttled_time " : "throttled_usec ");
    *quota = (struct cgroup_quota){cores, procfs_number(text, "nr_periods "), procfs_number(text, "nr_throttled "),
                                   is_v1 ? throttled : MIN(throttled, INT64_MAX / NS_PER_US) * NS_PER_US};
}

typedef void level_reader(struct reading *reading, int folder, bool is_v1);

/* Reads the group and each above it. False if the group is not under that mount. */
static bool read_levels(struct reading *reading, struct group group, level_reader *read_level) {
    for (bool is_own = true;; is_own = false) {
        char path[sizeof group.mount + sizeof group.path];
        snprintf(path, sizeof path, "%s%s", group.mount, group.path);
        int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0 && error_is_shortage(-errno))
            reading->shortage = -errno;
        if (folder < 0)
            return !is_own;
        read_level(reading, folder, group.is_v1);
        close(folder);
        char *slash = strrchr(group.path, '/');
        if (slash == NULL || slash[1] == '\0')
            return true;
        *slash = '\0';
    }
}

static bool is_cgroup(int folder) {
    struct statfs system;
    return folder >= 0 && fstatfs(folder, &system) == 0 &&
           (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC);
}

/* A group outside our cgroup namespace is out of our mount's reach, but a container has its own at the top of its
 * mount. */
static void read_container(struct reading *reading, pid_t pid, const struct group *group, level_reader *read_level) {
    int folder = procfs_open_in_root(pid, group->mount, O_PATH | O_DIRECTORY);
    if (error_is_shortage(folder))
        reading->shortage = folder;
    if (folder < 0)
        return;
    if (is_cgroup(folder))
        read_level(reading, folder, group->is_v1);
    close(folder);
}

int cgroup_read_under(const char *mount, pid_t pid, const char *membership, struct cgroup_state *state) {
    static const struct {
        const char *name;
        level_reader *read_level;
    } controllers[] = {{"pids", read_tasks}, {"memory", read_memory}, {"cpu", read_cpu}};
    *state = (struct cgroup_state){INT64_MAX, INT64_MAX, INT64_MAX, .used_memory_bytes = -1};
    struct reading reading = {state, 0};
    for (size_t i = 0; i < ARRAY_LENGTH(controllers); i++) {
        struct group group = find_group(mount, membership, controllers[i].name);
        if (text_starts_with(group.path, "/..") || !read_levels(&reading, group, controllers[i].read_level))
            read_container(&reading, pid, &group, controllers[i].read_level);
    }
    return reading.shortage;
}

int cgroup_read(pid_t pid, struct cgroup_state *state) {
    char *membership = NULL;
    size_t size = 0;
    int code = procfs_read_file(pid, "cgroup", 64 * KIB, &membership, &size);
    if (code == 0)
        code = cgroup_read_under(MOUNT, pid, membership, state);
    free(membership);
    return code;
}

struct oom_counter cgroup_oom_counter_under(const char *mount, const char *membership) {
    struct oom_counter counter = {""};
    struct group group = find_group(mount, membership, "memory");
    if (text_starts_with(group.path, "/..") ||
        snprintf(counter.path, sizeof counter.path, "%s%s/%s", group.mount, group.path,
                 group.is_v1 ? "memory.oom_control" : "memory.events") >= (int)sizeof counter.path)
        counter.path[0] = '\0';
    return counter;
}

struct oom_counter cgroup_oom_counter(pid_t pid) {
    char *membership = NULL;
    size_t size = 0;
    struct oom_counter counter = {""};
    if (procfs_read_file(pid, "cgroup", 64 * KIB, &membership, &size) == 0)
        counter = cgroup_oom_counter_under(MOUNT, membership);
    free(membership);
    return counter;
}

int64_t oom_counter_read(const struct oom_counter *counter) {
    char text[KIB];
    (void)procfs_read_text(AT_FDCWD, counter->path, text, sizeof text);
    return procfs_number(text, "oom_kill ");
}

/* Takes over `located`, an O_PATH descriptor, and opens the folder for reading if it is a cgroup. */
static int if_cgroup(int located) {
    int folder = is_cgroup(located) ? openat(located, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -ENOENT;
    if (located >= 0)
        close(located);
    return folder;
}

/* Takes over `folder`. The list of members is the proof that it is the right one. */
static int keep_if_member(int folder, pid_t pid, bool *is_alone) {
    char members[8 * KIB] = "\n";
    char line[16];
    snprintf(line, sizeof line, "\n%d\n", pid);
    if (folder < 0)
        return folder;
    (void)procfs_read_text(folder, "cgroup.procs", members + 1, sizeof members - 1);
    *is_alone = strcmp(members, line) == 0;
    if (strstr(members, line) != NULL)
        return folder;
    close(folder);
    return -ENOENT;
}

int cgroup_open_for_sampling(pid_t pid, bool *is_alone) {
    char *membership = NULL;
    size_t size = 0;
    int code = procfs_read_file(pid, "cgroup", 64 * KIB, &membership, &size);
    if (code < 0)
        return code;
    struct group group = find_group(MOUNT, membership, "perf_event");
    free(membership);
    if (strcmp(group.path, "/") == 0)
        return -ENOENT;
    const char *mounts[] = {group.mount, MOUNT "/unified"}; /* the second is v2's place beside v1 */
    for (size_t i = 0; i < ARRAY_LENGTH(mounts) && !text_starts_with(group.path, "/.."); i++) {
        char path[sizeof group.mount + sizeof group.path];
        snprintf(path, sizeof path, "%s%s", mounts[i], group.path);
        int folder = keep_if_member(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), pid, is_alone);
        if (folder >= 0)
            return folder;
    }
    return keep_if_member(if_cgroup(procfs_open_in_root(pid, group.mount, O_PATH | O_DIRECTORY)), pid, is_alone);
}
