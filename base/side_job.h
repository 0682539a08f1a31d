/* Work that may never return, such as reading a file that a target names. Each job has a thread of its own, so one that
 * hangs takes nothing from libuv's pool and does not hold up our exit. */
#ifndef DOTPROF_BASE_SIDE_JOB_H
#define DOTPROF_BASE_SIDE_JOB_H

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

struct side_job_calls {
    void (*work)(void *state);    /* on the job's thread */
    void (*done)(void *state);    /* on the loop, unless the job was abandoned; NULL for a job without a loop */
    void (*release)(void *state); /* last, on either thread */
};

/* `calls` must be static. With a loop, the job is no more once `done` is called. NULL if there is no thread or memory
 * for it, and then the state has been released. */
struct side_job *side_job_start(uv_loop_t *loop, const struct side_job_calls *calls, void *state);

/* For a job without a loop: whether the work is done, after waiting for at most that long. Abandon it in either case.
 */
bool side_job_wait(struct side_job *job, int64_t timeout_ns);

/* The state must not be used afterwards. Accepts NULL. */
void side_job_abandon(struct side_job *job);

#endif
