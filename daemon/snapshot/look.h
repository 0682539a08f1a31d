/* What can be seen of a process from outside, before its snapshot is estimated. */
#ifndef DOTPROF_SNAPSHOT_LOOK_H
#define DOTPROF_SNAPSHOT_LOOK_H

#include "base/side_job.h"
#include "daemon/discover/candidate.h"
#include "daemon/proc/headroom.h"
#include "daemon/proc/object_census.h"

struct snapshot_rooms {
    struct headroom application;
    struct headroom own;
    bool is_shared; /* what the application takes is gone from our room too */
};

struct snapshot_look {
    struct snapshot_rooms rooms;
    int64_t anonymous_bytes; /* which the heap is a part of; negative if the process is out of our sight */
    double cores;            /* its CPU quota, or 0 */
    bool has_census;
    struct object_census census;
};

/* `code` is that of headroom_read. */
typedef void snapshot_look_callback(void *context, int code, const struct snapshot_look *look);

/* Reads off the loop. side_job_abandon cancels it. NULL if there is no thread or memory for it. */
struct side_job *snapshot_look_start(uv_loop_t *loop, const struct candidate *candidate, snapshot_look_callback *done,
                                     void *context);

#endif
