/* What a process uses at one moment, and against which limits. */
#ifndef DOTPROF_PROC_USAGE_H
#define DOTPROF_PROC_USAGE_H

#include "daemon/proc/cgroup.h"

#include <stddef.h>

struct thread_delay {
    pid_t tid;
    int64_t delay_ns; /* for which it has been ready to run and had no core */
};

/* A number that cannot be had is negative. */
struct usage {
    int64_t time_ns; /* 0 if there is no reading */
    int64_t cpu_ns;
    int64_t resident_bytes;
    int64_t anonymous_bytes; /* the resident memory that no file on a disk backs */
    int64_t threads;
    int64_t descriptors;
    int64_t descriptor_limit;
    struct cgroup_state cgroup;
    struct thread_delay *delays; /* sorted by tid; NULL if they cannot be had */
    size_t delay_count;
};

/* Blocks, perhaps for ever. Returns 0, or -errno and no reading. */
int usage_read(pid_t pid, uint64_t start_ticks, struct usage *usage);

/* Leaves no reading. */
void usage_free(struct usage *usage);

/* How long the threads that are alive now have waited for a core since `before`. Negative if that is unknown. */
int64_t usage_delay_ns(const struct usage *before, const struct usage *now);

#endif
