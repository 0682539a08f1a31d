/* A set of CPU-clock events that write to the rings: one per CPU for a cgroup or for the whole machine, or one per CPU
 * and thread of a process. */
#ifndef DOTPROF_PERF_EVENTS_H
#define DOTPROF_PERF_EVENTS_H

#include "base/map.h"
#include "daemon/perf/rings.h"

/* The most of a stack that a sample copies. A request of ASP.NET Core has 18 KiB or so. */
enum { KERNEL_COPY_BYTES = 32 * 1024 };

/* All zeros is a closed set. */
struct kernel_events {
    int *fds;
    size_t count;
    size_t capacity;
    struct map ids; /* a set; inherited events report their ancestor's */
    int64_t period_ns;
    bool sees_kernel;
    bool is_by_thread;
};

struct kernel_events_request {
    const struct kernel_rings *rings;
    int64_t period_ns;
    unsigned max_depth;
    size_t descriptors_in_use; /* by other sets */
    size_t max_descriptors;
};

/* Samples every process. Returns 0, or -errno: -EACCES without privilege. */
int kernel_events_open_system(struct kernel_events *events, const struct kernel_events_request *request);

/* Samples `pid`, and as few other processes as can be: by its cgroup if it is alone there, else by its threads and
 * those that they go on to start. Where those are too many, by its cgroup all the same. It blocks. */
int kernel_events_open_process(struct kernel_events *events, const struct kernel_events_request *request, pid_t pid,
                               struct error *err);

static inline bool kernel_events_include(const struct kernel_events *events, uint64_t id) {
    return map_find(&events->ids, id) != NULL;
}

/* Leaves a closed set. */
void kernel_events_close(struct kernel_events *events);

#endif
