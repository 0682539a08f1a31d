/* The processes that the daemon follows: one target each, retried with back-off until the process is gone. */
#ifndef DOTPROF_TARGET_FLEET_H
#define DOTPROF_TARGET_FLEET_H

#include "daemon/target/lives.h"
#include "daemon/target/target.h"

struct fleet_options {
    const struct settings *settings; /* copied */
    const char *const *targets;      /* as for discovery_start; borrowed until the fleet has closed */
    size_t target_count;
    void (*on_window)(void *context, struct window_result *result); /* takes ownership */
    void *context;
    life_callback *on_life; /* may be NULL */
};

/* NULL on failure. */
struct fleet *fleet_start(uv_loop_t *loop, const struct fleet_options *options, struct error *err);

/* Stops every target as target_stop does. After their last windows it frees itself and calls `on_closed`, with the
 * options' context. May be repeated until then. */
void fleet_close(struct fleet *fleet, int64_t patience_ns, void (*on_closed)(void *context));

/* For every process, under what fleet_set has given it. */
void fleet_configure(struct fleet *fleet, const struct settings *settings);

/* For all the targets together, with the libraries' symbols. Past it, the largest is left for a while. */
void fleet_set_memory_limit(struct fleet *fleet, size_t bytes);

/* Applies all the KEY=VALUE texts to one process, or none: -EINVAL for a bad one, -ESRCH for an unknown id. */
int fleet_set(struct fleet *fleet, uint64_t id, const char *const *assignments, size_t count, struct error *err);

/* Keeps one process's sessions as they are for `duration_ns`, as a heap dump needs; 0 ends that. `key` stands for the
 * caller, who may repeat it. Returns 1 once they are at rest, 0 before, -EBUSY while another key holds, or -ESRCH. */
int fleet_stand_still(struct fleet *fleet, uint64_t id, uint64_t key, int64_t duration_ns, struct error *err);

/* The status is borrowed for the call. */
void fleet_visit(const struct fleet *fleet, void (*visit)(void *context, const struct process_status *status),
                 void *context);

/* Borrowed until the loop turns. NULL with -ESRCH for an unknown id, and -EAGAIN for a process with no session. */
struct target *fleet_target(const struct fleet *fleet, uint64_t id, struct error *err);

#endif
