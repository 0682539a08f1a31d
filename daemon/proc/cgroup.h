/* What a process's control groups allow it and have seen of it, under cgroup v1 or v2. These calls block. */
#ifndef DOTPROF_PROC_CGROUP_H
#define DOTPROF_PROC_CGROUP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The counts run from the group's beginning, and are negative if unknown. */
struct cgroup_quota {
    double cores; /* 0 if there is none, or none in sight */
    int64_t periods;
    int64_t throttled_periods;
    int64_t throttled_ns;
};

/* A limit is the tightest of the process's group and of those above it; INT64_MAX if there is none, or none in sight.
 */
struct cgroup_state {
    int64_t free_tasks;
    int64_t memory_limit_bytes;
    int64_t free_memory_bytes; /* counting the page cache that the kernel would give up first */
    int64_t used_memory_bytes; /* by the group that has the limit, without idle page cache; or -1 */
    struct cgroup_quota quota;
};

/* Returns 0, or -errno if the process is gone or we are short of something. */
int cgroup_read(pid_t pid, struct cgroup_state *state);

/* The same for the groups that `membership`, the text of /proc/PID/cgroup, names under a mount such as /sys/fs/cgroup.
 */
int cgroup_read_under(const char *mount, pid_t pid, const char *membership, struct cgroup_state *state);

/* Where a group counts the processes that the kernel has killed for memory. It outlasts the process. */
struct oom_counter {
    char path[512]; /* "" if the group is out of sight */
};

struct oom_counter cgroup_oom_counter(pid_t pid);
struct oom_counter cgroup_oom_counter_under(const char *mount, const char *membership);

/* -1 if unknown. It waits for no disk and no process. */
int64_t oom_counter_read(const struct oom_counter *counter);

/* The folder of the process's group for perf events, or a negative number if that is the root group or out of reach. */
int cgroup_open_for_sampling(pid_t pid, bool *is_alone);

#endif
