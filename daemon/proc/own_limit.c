#include "daemon/proc/own_limit.h"

#include "base/macros.h"
#include "daemon/proc/cgroup.h"
#include "daemon/proc/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { READ_EVERY_MS = 10000 };

static void read_limit(uv_work_t *work) {
    struct cgroup_state state;
    if (cgroup_read(getpid(), &state) == 0)
        CONTAINER_OF(work, struct own_limit, work)->read_bytes = state.memory_limit_bytes;
}

static void on_read(uv_work_t *work, int status) {
    (void)status;
    struct own_limit *limit = CONTAINER_OF(work, struct own_limit, work);
    limit->is_reading = false;
    if (limit->read_bytes == limit->bytes || uv_is_closing((uv_handle_t *)&limit->timer))
        return;
    limit->bytes = limit->read_bytes;
    limit->on_change(limit->context);
}

static void on_timer(uv_timer_t *timer) {
    struct own_limit *limit = CONTAINER_OF(timer, struct own_limit, timer);
    if (!limit->is_reading)
        limit->is_reading = uv_queue_work(timer->loop, &limit->work, read_limit, on_read) == 0;
}

void own_limit_watch(struct own_limit *limit, uv_loop_t *loop, void (*on_change)(void *context), void *context) {
    *limit = (struct own_limit){.on_change = on_change, .context = context, .read_bytes = INT64_MAX};
    read_limit(&limit->work);
    limit->bytes = limit->read_bytes;
    uv_timer_init(loop, &limit->timer);
    uv_timer_start(&limit->timer, on_timer, READ_EVERY_MS, READ_EVERY_MS);
}

void own_limit_close(struct own_limit *limit) {
    uv_close((uv_handle_t *)&limit->timer, NULL);
}

void own_limit_go_first(void) {
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0) {
        dprintf(score, "1000");
        close(score);
    }
}

/* Being picked first is not enough: a container's processes can be killed together. */
struct rlimit own_limit_confine(int64_t more_bytes) {
    own_limit_go_first();
    char status[4 * KIB];
    procfs_read_text(AT_FDCWD, "/proc/self/status", status, sizeof status);
    int64_t used_kib = MAX(procfs_number(status, "VmData:"), 0);
    struct rlimit before = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_DATA, &before);
    setrlimit(RLIMIT_DATA,
              &(struct rlimit){MIN(before.rlim_cur, (rlim_t)used_kib * KIB + (rlim_t)more_bytes), before.rlim_max});
    return before;
}

void own_limit_restore(struct rlimit before) {
    setrlimit(RLIMIT_DATA, &before);
}
