/* What the HTTP API needs from the daemon. Every callback runs on the loop and must not block. */
#ifndef DOTPROF_API_BACKEND_H
#define DOTPROF_API_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "daemon/push/health.h"
#include "daemon/store/store_writer.h"

struct process_status;
struct window_result;

struct daemon_health {
    struct store_health store;
    struct push_health push;
    uint64_t memory_limit_bytes; /* in force */
};

/* One more window over a followed process's events, opened at once. A type that is off is switched on until the
 * slice ends; the server asks for one only on behalf of root or the daemon's user. */
struct slice_request {
    uint64_t process_id; /* process_status.id */
    unsigned types;      /* a mask of profile types */
    int64_t duration_ns;
    bool takes_stacks; /* it ends once every thread has been seen, and its result has a thread dump */
};

/* Called once, never from inside start_slice or finish_slice. Takes ownership of `result`, which is NULL when `err`
 * says why there is none. A slice whose process ends, or which is finished early, yields what it has. */
typedef void (*slice_done_fn)(void *user, struct window_result *result, const struct error *err);

/* `status` is borrowed for the call. */
typedef void (*process_visit_fn)(void *user, const struct process_status *status);

struct api_backend {
    void *context;
    /* Visits every process that is listed: followed, waiting or unreachable. */
    void (*visit_processes)(void *context, process_visit_fn visit, void *user);
    /* Fills `health`, which arrives zeroed. */
    void (*read_health)(void *context, struct daemon_health *health);
    /* Sets `*slice` to a handle that is valid until `done` is called or the slice is cancelled. Fails with -ESRCH for
     * an unknown process and -EAGAIN for one that has no session now. */
    int (*start_slice)(void *context, const struct slice_request *request, slice_done_fn done, void *user, void **slice,
                       struct error *err);
    /* Ends the slice now; `done` follows. May be repeated. */
    void (*finish_slice)(void *context, void *slice);
    /* Drops the slice; `done` is not called. */
    void (*cancel_slice)(void *context, void *slice);
    /* Applies all the KEY=VALUE texts, or none of them: -EINVAL for a bad one, -ESRCH for an unknown process. */
    int (*set)(void *context, uint64_t process_id, const char *const *assignments, size_t count, struct error *err);
    /* As fleet_stand_still. */
    int (*stand_still)(void *context, uint64_t process_id, uint64_t key, int64_t duration_ns, struct error *err);
    /* Starts a capture. Fails as start_slice does. */
    int (*capture)(void *context, uint64_t process_id, int64_t duration_ns, struct error *err);
};

#endif
