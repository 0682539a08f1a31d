/* What every command that attaches to one process in the foreground needs: finding or starting it, -d, signals and
 * Ctrl-Z. A process cannot exit while its stream is unread, so sessions are stopped before we are suspended. */
#ifndef DOTPROF_LAUNCH_FOREGROUND_H
#define DOTPROF_LAUNCH_FOREGROUND_H

#include "base/clock.h"
#include "config/invocation.h"
#include "daemon/discover/candidate.h"

#include <uv.h>

#define FOREGROUND_PATIENCE_NS (30 * NS_PER_SECOND) /* a large rundown, or a backlog of events, takes a while */

struct foreground;

/* All are called on the loop, and must not block while a session is open. */
struct foreground_job {
    /* Opens the sessions. Unless it fails, call foreground_listening when they are on, and foreground_ended at last. */
    int (*start)(void *context, struct foreground *foreground, uv_loop_t *loop, const struct candidate *candidate,
                 struct error *err);
    /* May be repeated with less patience. */
    void (*stop)(void *context, int64_t patience_ns);
    /* Stops the sessions, then calls foreground_paused. */
    void (*pause)(void *context);
    void (*resume)(void *context);
    void *context;
    /* These two may be NULL. Each further runtime of a command waits until foreground_release. */
    void (*on_child)(void *context, const struct candidate *candidate);
    void (*on_command_end)(void *context);
};

/* Returns once the job has ended and so has a `-- COMMAND`, which is never cut short by -d. `*command_status` is
 * that command's, as a shell gives it, and otherwise 0. Fails if the process was not found or the job failed. */
int foreground_run(const struct invocation *invocation, const struct foreground_job *job, int *command_status,
                   struct error *err);

/* Resumes a suspended command, and starts the time of -d. */
void foreground_listening(struct foreground *foreground);

/* Resumes a child. Harmless when repeated. */
void foreground_release(struct foreground *foreground, const struct ipc_endpoint *child);

/* Suspends us, and resumes the job when we are continued. */
void foreground_paused(struct foreground *foreground);

/* Stops the job as -d does. */
void foreground_stop(struct foreground *foreground);

/* The job has no session left, and closes its handles. `failure` may be NULL. */
void foreground_ended(struct foreground *foreground, const struct error *failure);

#endif
