/* Shared by the target_*.c files, each of which has one concern of a target.
 *
 * Callbacks only note what happened and wake the target. Everything that follows from it is done by the concerns'
 * step functions, which target.c calls in order and which may be called at any time, so nothing is ever re-entered. */
#ifndef DOTPROF_TARGET_TARGET_INTERNAL_H
#define DOTPROF_TARGET_TARGET_INTERNAL_H

#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"
#include "daemon/collect/pipeline.h"
#include "daemon/session/rundown_policy.h"
#include "daemon/session/stream_guard.h"
#include "daemon/target/budget.h"
#include "daemon/target/plan.h"
#include "daemon/target/target.h"

#define NEVER INT64_MAX

struct target_group {
    uv_loop_t *loop;
    uv_timer_t tick;
    struct kernel_sampler *kernel;
    struct native_loader *loader;
    int64_t kernel_drained_ns;
    int64_t trimmed_ns;
    struct target *targets;
};

enum held_state {
    HELD_STARTING,
    HELD_LISTENING,
    HELD_STOPPING,
    HELD_ENDED, /* but its events may still be in the merger */
};

struct held_session {
    struct held_session *next;
    struct target *target;
    struct session_spec spec;
    enum held_state state;
    bool is_overtaken; /* another session has taken some of its feeds */
    struct session *session;
    struct stream *stream;
    struct stream_guard guard;
    int64_t requested_ns;
    int64_t lifetime_ns; /* from its start; NEVER for as long as the plan has it */
    int64_t stop_ns;     /* when to stop it, or NEVER */
    uint64_t events_lost;
};

struct target_sessions {
    struct held_session *list;
    bool as_planned; /* every session of the plan is listening */
    uint64_t started;
    uint64_t retired_events; /* of the sessions that are no longer in the list */
    uint64_t events_lost;
};

struct target_cpu {
    struct kernel_subscription *subscription;
    struct merger_source source;
    struct error refusal; /* why the kernel cannot be used; code 0 if it can, or was not tried */
    unsigned frequency;   /* of the subscription */
    bool has_gaps;        /* it lacks the kernel's own work, so the process's total must tell what it misses */
    uint64_t samples;
    struct cpu_meter *meter; /* NULL if the process is out of sight, or gone */
    int64_t read_ns;         /* of the latest reading */
    int64_t threads_read_ns; /* of the latest one by thread, or 0 if they are not being read */
    unsigned threads;
    double busy_cores;
};

struct target_names {
    struct rundown_policy policy;
    uint64_t buffer_size; /* that the last rundown needed */
    int64_t requested_ns; /* of the rundown whose outcome is awaited, or 0 */
    int64_t surveyed_ns;
    bool has_had_last_rundown;
    struct native_refresh *refresh;
    int64_t refreshed_ns;
    int64_t refreshed_before_ns; /* the time before that */
};

struct target_costs {
    struct budget budget;
    struct feed_totals observed[FEED_COUNT]; /* as last shown to the budget */
    uint64_t observed_writers;
    double new_writers_per_second; /* threads that write their first event, while listened to */
    unsigned reviewed_feeds;
    int64_t reviewed_ns;
    int64_t next_burst_ns;
    struct random random;
};

struct target_windows {
    struct slice *list;
    struct slice *current; /* the regular window that is open, which is in the list too */
    bool must_rotate;
    uint64_t finished;
    uint64_t stacks_overflowed;
    int64_t counts[PROFILE_TYPE_COUNT];
    int64_t values[PROFILE_TYPE_COUNT];
    double allocated_bytes_per_second;
};

struct target {
    struct target *next;
    struct target_group *group;
    struct target_listener listener;
    struct target_options options; /* its two pointers lead to the copies below */
    struct settings settings;
    struct candidate candidate;
    struct pipeline *pipeline;
    uv_timer_t alarm;
    int64_t started_ns;
    int64_t merged_ns; /* how far the merger has come */

    bool has_listened;
    bool is_paused;
    void (*on_paused)(void *context); /* until it has been called */
    int64_t stopped_ns;               /* 0 while it runs */
    int64_t give_up_ns;               /* NEVER while it runs */
    bool process_exited;
    struct error failure;

    struct target_sessions sessions;
    struct target_cpu cpu;
    struct target_names names;
    struct target_costs costs;
    struct target_windows windows;
};

/* target.c */
void target_step(struct target *target);
void target_wake_at(struct target *target, int64_t time_ns); /* only for what cannot wait for the next tick */
void target_fail(struct target *target, const struct error *failure);
bool target_is_running(const struct target *target); /* neither paused nor stopping */
struct plan_input target_plan_input(const struct target *target);

/* target_group.c */
void target_group_add(struct target_group *group, struct target *target);
void target_group_remove(struct target_group *group, struct target *target);

/* target_sessions.c */
void target_sessions_settle(struct target *target, int64_t now_ns);
void target_sessions_step(struct target *target, int64_t now_ns);
int target_sessions_open(struct target *target, struct session_spec spec, uint64_t buffer_size, int64_t lifetime_ns,
                         struct error *err);
const struct held_session *target_sessions_find(const struct target *target, enum session_role role);
uint64_t target_sessions_count_open(const struct target *target);

/* target_cpu.c */
void target_cpu_init(struct target *target);
void target_cpu_step(struct target *target, int64_t now_ns);
bool target_cpu_covers(struct target *target, int64_t time_ns); /* asks for a reading if not */
void target_cpu_free(struct target *target);

/* target_names.c */
void target_names_step(struct target *target, int64_t now_ns);
bool target_names_are_ready(struct target *target, int64_t closed_ns); /* for a window that was closed then */
void target_names_free(struct target *target);

/* target_costs.c */
void target_costs_review(struct target *target, int64_t now_ns);
void target_costs_burst(struct target *target, int64_t now_ns);
struct budget_input target_budget_input(const struct target *target);

/* target_windows.c */
void target_windows_step(struct target *target, int64_t now_ns);
unsigned target_slice_types(const struct target *target);

/* target_status.c: false, or a sentence on why the CPU source is not the kernel. */
bool target_describe_cpu_source(const struct target *target, struct error *note);

#endif
