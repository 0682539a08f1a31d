/* Reads a headroom for the loop. */
#ifndef DOTPROF_PROC_HEADROOM_JOB_H
#define DOTPROF_PROC_HEADROOM_JOB_H

#include "base/side_job.h"
#include "daemon/proc/headroom.h"

/* `code` is that of headroom_read. */
typedef void headroom_callback(void *context, int code, const struct headroom *headroom);

/* Never calls back from inside. side_job_abandon cancels it. NULL if there is no thread or memory for it. */
struct side_job *headroom_job_start(uv_loop_t *loop, pid_t pid, bool with_code, headroom_callback *done, void *context);

#endif
