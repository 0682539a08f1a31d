/* Estimates how many managed objects and references a process has, from a sample of its memory. The process goes on
 * running, and nothing that is read is kept. Garbage that has not been collected counts too. */
#ifndef DOTPROF_PROC_OBJECT_CENSUS_H
#define DOTPROF_PROC_OBJECT_CENSUS_H

#include <stdint.h>
#include <sys/types.h>

/* The counts include a margin for the sampling's error, so they are seldom too low. */
struct object_census {
    int64_t objects;
    int64_t references;
};

/* Blocks, perhaps for ever. Returns 0, or -errno: -EACCES without the right to trace the process. */
int object_census_take(pid_t pid, struct object_census *census);

#endif
