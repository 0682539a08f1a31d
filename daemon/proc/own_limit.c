#include "daemon/proc/own_limit.h"

#include "base/macros.h"
#include "daemon/proc/cgroup.h"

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
