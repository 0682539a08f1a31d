/* A set of CPU-clock events that write to the rings: one per CPU, or one per CPU and thread of a process. */
#ifndef DOTPROF_PERF_EVENTS_H
#define DOTPROF_PERF_EVENTS_H

#include "daemon/perf/rings.h"

/* A sample ends in a word that is 0 if nothing follows, and this many of kernel_sample's links. */
#ifdef __aarch64__
enum { KERNEL_LINKS = 1 };
#else
enum { KERNEL_LINKS = 2 };
#endif

/* All zeros is a closed set. */
struct kernel_events {
    int *fds;
    size_t count;
    size_t capacity;
    uint64_t first_id; /* the kernel numbers events in rising order, and inherited ones report their ancestor's id */
    uint64_t last_id;
    int64_t period_ns;
    bool sees_kernel;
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

/* Samples the threads of `pid`, and the threads and processes that they go on to start. */
int kernel_events_open_process(struct kernel_events *events, const struct kernel_events_request *request, pid_t pid,
                               struct error *err);

/* Leaves a closed set. */
void kernel_events_close(struct kernel_events *events);

#endif
