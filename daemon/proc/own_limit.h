/* The limits on our own memory: that of our cgroup, which can change while we run, and one that we set. */
#ifndef DOTPROF_PROC_OWN_LIMIT_H
#define DOTPROF_PROC_OWN_LIMIT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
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

/* Has the kernel pick us, where it kills one process for memory. */
void own_limit_go_first(void);

/* For work that may need more than its neighbours can spare. Allocations fail beyond `more_bytes` from now, and the
 * kernel picks us first if it must kill for memory. Returns the limit that held before, for own_limit_restore. */
struct rlimit own_limit_confine(int64_t more_bytes);
void own_limit_restore(struct rlimit before);

#endif
