/* Watches the memory limit of our own cgroup, which can change while we run. */
#ifndef DOTPROF_PROC_OWN_LIMIT_H
#define DOTPROF_PROC_OWN_LIMIT_H

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

struct own_limit {
    int64_t bytes; /* INT64_MAX if there is none; the rest is private */
    void (*on_change)(void *context);
    void *context;
    uv_timer_t timer;
    uv_work_t work;
    bool is_reading;
    int64_t read_bytes;
};

/* Blocks for the first reading. `limit` must stay in place until the loop has ended. */
void own_limit_watch(struct own_limit *limit, uv_loop_t *loop, void (*on_change)(void *context), void *context);
void own_limit_close(struct own_limit *limit);

#endif
