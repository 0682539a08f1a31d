#include "daemon/snapshot/look.h"

#include "base/macros.h"
#include "base/runtime_traits.h"
#include "daemon/proc/usage.h"

#include <stdlib.h>
#include <unistd.h>

#define SAME_GROUP_BYTES (16 * MIB) /* by which two readings of one group's use may differ */

struct looking {
    pid_t pid;
    uint64_t start_ticks;
    bool knows_objects;
    snapshot_look_callback *done;
    void *context;
    int code;
    struct snapshot_look look;
};

/* The group that has the limit may be above both of ours, and have another name in each namespace. */
static bool shares_memory(pid_t pid) {
    struct cgroup_state own;
    struct cgroup_state other;
    if (cgroup_read(getpid(), &own) < 0 || own.memory_limit_bytes == INT64_MAX)
        return true;
    return pid != 0 && cgroup_read(pid, &other) == 0 && other.memory_limit_bytes == own.memory_limit_bytes &&
           llabs(other.used_memory_bytes - own.used_memory_bytes) < (int64_t)SAME_GROUP_BYTES;
}

static void read_look(void *state) {
    struct looking *looking = state;
    struct snapshot_look *look = &looking->look;
    pid_t pid = looking->pid;
    struct usage usage = {0};
    bool is_seen = pid != 0 && usage_read(pid, looking->start_ticks, &usage) == 0;
    look->anonymous_bytes = is_seen ? usage.anonymous_bytes : -1;
    look->cores = usage.cgroup.quota.cores;
    usage_free(&usage);
    look->has_census = is_seen && looking->knows_objects && object_census_take(pid, &look->census) == 0;
    look->rooms.is_shared = shares_memory(pid);
    looking->code = headroom_read(pid, false, &look->rooms.application);
    if (looking->code == 0)
        looking->code = headroom_read(getpid(), false, &look->rooms.own);
}

static void hand_over(void *state) {
    struct looking *looking = state;
    looking->done(looking->context, looking->code, &looking->look);
}

struct side_job *snapshot_look_start(uv_loop_t *loop, const struct candidate *candidate, snapshot_look_callback *done,
                                     void *context) {
    static const struct side_job_calls calls = {read_look, hand_over, free};
    struct looking *looking = malloc(sizeof *looking);
    if (looking == NULL)
        return NULL;
    *looking = (struct looking){candidate->proc_pid, candidate->start_ticks,
                                runtime_traits(candidate->version.major)->has_known_objects, done, .context = context};
    return side_job_start(loop, &calls, looking);
}
