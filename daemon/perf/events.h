/* A set of events that write to the rings: one per ring for a cgroup or for the whole machine, or one per ring and
 * thread of a process. They sample the CPU clock, or page faults. */
#ifndef DOTPROF_PERF_EVENTS_H
#define DOTPROF_PERF_EVENTS_H

#include "base/map.h"
#include "daemon/perf/rings.h"

enum { KERNEL_SHORT_STACK_DEPTH = 12 };

/* The most of a stack that a sample copies. A request of ASP.NET Core has 18 KiB or so. */
enum { KERNEL_COPY_BYTES = 32 * 1024 };

/* Page faults take rings in pairs. The first gets the address of every minor fault, once it has been handled. The
 * second gets the stack of one fault in so many, before that. */
static inline bool kernel_ring_has_fault_stacks(size_t index) {
    return index % 2 == 1;
}

struct kernel_event {
    int fd;
    pid_t thread; /* that it was opened for; 0 unless the set is by thread */
    bool has_fault_stacks;
    int64_t restarted_ns; /* when its pair's period was set, until it has had a fault since; else 0 */
};

/* All zeros is a closed set. */
struct kernel_events {
    struct kernel_event *items;
    size_t count;
    size_t capacity;
    struct map ids; /* to the index of the item; inherited events report their ancestor's */
    int64_t period_ns;
    bool sees_kernel;
    bool is_by_thread;
    bool has_short_stacks;
};

struct kernel_events_request {
    const struct kernel_rings *rings;
    int64_t period_ns;
    unsigned max_depth;
    size_t descriptors_in_use; /* by other sets */
    size_t max_descriptors;
    bool samples_faults;    /* at first all of them, and `period_ns` means nothing */
    bool with_short_stacks; /* beside every fault's address */
};

/* Samples every process. Returns 0, or -errno: -EACCES without privilege. */
int kernel_events_open_system(struct kernel_events *events, const struct kernel_events_request *request);

/* Samples `pid`, and as few other processes as can be: by its cgroup if it is alone there, else by its threads and
 * those that they go on to start. Where those are too many, the CPU clock takes its cgroup all the same. It blocks. */
int kernel_events_open_process(struct kernel_events *events, const struct kernel_events_request *request, pid_t pid,
                               struct error *err);

static inline bool kernel_events_include(const struct kernel_events *events, uint64_t id) {
    return map_find(&events->ids, id) != NULL;
}

/* Takes the stack of one fault in `period` on `thread`, and on the threads that it starts from now on. The
 * kernel may also take that of the very next fault, which is no fair sample. */
void kernel_events_set_fault_period(const struct kernel_events *events, pid_t thread, uint64_t period);

/* Events that are off cost a cgroup nothing, but threads still pay a part at each switch. */
void kernel_events_switch(const struct kernel_events *events, bool is_on);

/* Closes thousands without holding up the loop. Leaves a closed set. */
void kernel_events_close_later(struct kernel_events *events, uv_loop_t *loop);

/* Leaves a closed set. */
void kernel_events_close(struct kernel_events *events);

#endif
