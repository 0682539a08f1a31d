#include "daemon/perf/events.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/map.h"
#include "daemon/perf/sample.h"
#include "daemon/proc/cgroup.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    ATTACH_ATTEMPTS = 3,
    OTHER_DESCRIPTORS = 1024, /* what the rest of the daemon gets, where the hard limit allows */
    LEAST_OTHER_DESCRIPTORS = 128,
};

/* A ring must hold the samples of this long, in which the loop may be busy. */
#define RING_SPAN_NS (75 * NS_PER_MS)

enum { LEAST_COPY_BYTES = 1024 };

/* Faults come in bunches, so their ring should hold many. Past the copy, frame pointers lead on. */
enum { FAULT_STACKS_IN_RING = 256, LEAST_FAULT_COPY_BYTES = 8 * 1024, FAULT_COPY_BYTES = 16 * 1024 };
enum { SHORT_COPY_BYTES = 256 }; /* enough to get out of a leaf that has no frame pointer */

static void ask_for_stack(struct perf_event_attr *attributes, unsigned max_depth, uint64_t bytes) {
    attributes->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes->sample_max_stack = (uint16_t)max_depth;
    attributes->exclude_callchain_kernel = 1;
    attributes->sample_regs_user = kernel_sample_register_mask();
    attributes->sample_stack_user = (uint32_t)bytes & ~7U;
}

static struct perf_event_attr clock_attributes(const struct kernel_events_request *request, size_t ring_bytes) {
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)request->period_ns,
        .sample_type = PERF_SAMPLE_PERIOD,
        .exclude_idle = 1,
        .task = 1,
        .comm = 1,
    };
    uint64_t bytes = ring_bytes * attributes.sample_period / RING_SPAN_NS;
    ask_for_stack(&attributes, request->max_depth, CLAMP(bytes, LEAST_COPY_BYTES, KERNEL_COPY_BYTES));
    return attributes;
}

/* With PERF_SAMPLE_PERIOD, the kernel would sample every fault whatever the period. */
static struct perf_event_attr fault_attributes(const struct kernel_events_request *request, size_t ring_bytes,
                                               bool has_stacks) {
    struct perf_event_attr attributes = {
        .config = has_stacks ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_PAGE_FAULTS_MIN,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_ADDR | (has_stacks ? 0 : PERF_SAMPLE_DATA_PAGE_SIZE),
    };
    if (has_stacks)
        ask_for_stack(&attributes, request->max_depth,
                      CLAMP(ring_bytes / FAULT_STACKS_IN_RING, LEAST_FAULT_COPY_BYTES, FAULT_COPY_BYTES));
    else if (request->with_short_stacks)
        ask_for_stack(&attributes, MIN(request->max_depth, KERNEL_SHORT_STACK_DEPTH), SHORT_COPY_BYTES);
    return attributes;
}

/* Asks for the most first. Time in the kernel takes privilege, sparing a process's children takes Linux 5.13, and a
 * page's size 5.11. */
static int open_event(struct kernel_events *events, struct perf_event_attr *attributes, pid_t subject, int cpu) {
    unsigned long flags = subject >= 0 && !events->is_by_thread ? PERF_FLAG_PID_CGROUP : 0;
    int fd = kernel_event_open(attributes, subject, cpu, flags);
    for (int i = 0; i < 3 && fd < 0; i++) {
        if (fd == -EINVAL && attributes->inherit_thread)
            attributes->inherit_thread = 0;
        else if (fd == -EINVAL && (attributes->sample_type & PERF_SAMPLE_DATA_PAGE_SIZE) != 0)
            attributes->sample_type &= ~(uint64_t)PERF_SAMPLE_DATA_PAGE_SIZE;
        else if (fd == -EACCES && events->is_by_thread && events->sees_kernel && events->count == 0)
            attributes->exclude_kernel = 1;
        else
            break;
        events->sees_kernel = !attributes->exclude_kernel;
        fd = kernel_event_open(attributes, subject, cpu, flags);
    }
    return fd;
}

/* `subject` is a thread, a cgroup's descriptor, or -1 for everything. */
static int add_event(struct kernel_events *events, const struct kernel_events_request *request, pid_t subject,
                     size_t ring_index) {
    const struct kernel_ring *ring = kernel_rings_at(request->rings, ring_index);
    bool has_fault_stacks = request->samples_faults && kernel_ring_has_fault_stacks(ring_index);
    struct perf_event_attr attributes = request->samples_faults
                                            ? fault_attributes(request, ring->bytes, has_fault_stacks)
                                            : clock_attributes(request, ring->bytes);
    attributes.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
    attributes.inherit = events->is_by_thread;
    attributes.inherit_thread = events->is_by_thread;
    attributes.exclude_kernel = !events->sees_kernel;
    if (!ARRAY_RESERVE(events->items, events->capacity, events->count + 1))
        return -ENOMEM;
    int fd = open_event(events, &attributes, subject, ring->cpu);
    if (fd < 0)
        return fd;
    events->items[events->count++] = (struct kernel_event){fd, events->is_by_thread ? subject : 0, has_fault_stacks, 0};
    uint64_t id = 0;
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
        return -errno;
    return map_put(&events->ids, id, events->count - 1) ? 0 : -ENOMEM;
}

static int add_on_every_cpu(struct kernel_events *events, const struct kernel_events_request *request, pid_t subject) {
    int status = 0;
    for (size_t i = 0; i < kernel_rings_count(request->rings) && status == 0; i++)
        status = add_event(events, request, subject, i);
    return status;
}

static int open_by_cpu(struct kernel_events *events, const struct kernel_events_request *request, int subject) {
    *events = (struct kernel_events){.period_ns = request->period_ns, .sees_kernel = true};
    int status = add_on_every_cpu(events, request, subject);
    if (status < 0)
        kernel_events_close(events);
    return status;
}

int kernel_events_open_system(struct kernel_events *events, const struct kernel_events_request *request) {
    return open_by_cpu(events, request, -1);
}

/* Adds the process's thread ids to `threads`. */
static int list_threads(pid_t pid, struct map *threads) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *directory = opendir(path);
    if (directory == NULL)
        return errno == ENOENT ? -ESRCH : -errno;
    int status = 0;
    for (const struct dirent *entry; status == 0 && (entry = readdir(directory)) != NULL;) {
        uint64_t thread = strtoull(entry->d_name, NULL, 10);
        if (thread > 0 && !map_put(threads, thread, 0))
            status = -ENOMEM;
    }
    closedir(directory);
    return status;
}

static int reserve_descriptors(const struct kernel_events_request *request, size_t threads, struct error *err) {
    size_t needed = request->descriptors_in_use + threads * kernel_rings_count(request->rings);
    const char *taken = request->samples_faults ? "two descriptors" : "a descriptor";
    const char *remedy = request->samples_faults ? ""
                                                 : ", or run dotprof as root or with CAP_PERFMON and CAP_BPF, in the "
                                                   "machine's own PID namespace and with cpu_machine_timer on";
    if (needed > request->max_descriptors)
        return error_set(err, -EMFILE,
                         "sampling takes %s for each thread and CPU, which is more than "
                         "max_perf_descriptors (%zu); raise that%s",
                         taken, request->max_descriptors, remedy);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < needed + LEAST_OTHER_DESCRIPTORS)
        return error_set(err, -EMFILE,
                         "sampling takes %s for each thread and CPU, which is more than the "
                         "limit on open files leaves; raise that%s",
                         taken, remedy);
    needed += request->samples_faults ? request->max_descriptors : 0; /* which the CPU clock's events may take */
    limit.rlim_cur = CLAMP(needed + OTHER_DESCRIPTORS, limit.rlim_cur, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
    return 0;
}

static int add_threads(struct kernel_events *events, const struct kernel_events_request *request,
                       const struct map *threads) {
    for (const struct map_entry *entry = map_next(threads, NULL); entry != NULL; entry = map_next(threads, entry)) {
        int status = add_on_every_cpu(events, request, (pid_t)entry->key);
        if (status < 0 && status != -ESRCH)
            return status;
    }
    return events->count > 0 ? 0 : -ESRCH;
}

static int explain(int code, struct error *err) {
    if (code == -ENOMEM)
        return error_out_of_memory(err);
    if (code == -ESRCH)
        return error_set(err, code, "the process has ended");
    /* The rings could be opened, so perf events as such are allowed. */
    if (code == -EACCES || code == -EPERM)
        return error_set(err, code,
                         "this user may not sample that process; run dotprof as its user, as root or with CAP_PERFMON");
    return kernel_event_explain(code, err);
}

/* Returns 1 if threads were started meanwhile. They may or may not have inherited events, which cannot be asked, so
 * starting afresh is the one way to sample each exactly once. */
static int attach(struct kernel_events *events, const struct kernel_events_request *request, pid_t pid,
                  struct map *threads, struct error *err) {
    *events = (struct kernel_events){.period_ns = request->period_ns, .sees_kernel = true, .is_by_thread = true};
    int status = list_threads(pid, threads);
    if (status < 0)
        return explain(status, err);
    status = reserve_descriptors(request, threads->count, err);
    if (status < 0)
        return status;
    size_t listed = threads->count;
    status = add_threads(events, request, threads);
    if (status == 0)
        status = list_threads(pid, threads);
    return status < 0 ? explain(status, err) : threads->count > listed;
}

static int open_by_thread(struct kernel_events *events, const struct kernel_events_request *request, pid_t pid,
                          struct error *err) {
    for (int attempt = 1;; attempt++) {
        struct map threads = {0};
        int status = attach(events, request, pid, &threads, err);
        map_free(&threads);
        if (status == 0 || (status > 0 && attempt == ATTACH_ATTEMPTS))
            return 0;
        kernel_events_close(events);
        if (status < 0)
            return status;
    }
}

int kernel_events_open_process(struct kernel_events *events, const struct kernel_events_request *request, pid_t pid,
                               struct error *err) {
    bool is_alone = false;
    int group = cgroup_open_for_sampling(pid, &is_alone);
    int status = 0;
    if (group < 0 || !is_alone || reserve_descriptors(request, 1, err) < 0 || open_by_cpu(events, request, group) < 0)
        status = open_by_thread(events, request, pid, err);
    if (status == -EMFILE && group >= 0 && !request->samples_faults &&
        reserve_descriptors(request, 1, &(struct error){0}) == 0 && open_by_cpu(events, request, group) == 0)
        status = 0;
    if (group >= 0)
        close(group);
    events->has_short_stacks = status == 0 && request->with_short_stacks;
    return status;
}

void kernel_events_set_fault_period(const struct kernel_events *events, pid_t thread, uint64_t period) {
    for (size_t i = 0; i < events->count; i++) {
        struct kernel_event *event = &events->items[i];
        if (event->thread == thread && event->has_fault_stacks)
            ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &period);
        else if (event->thread == thread)
            event->restarted_ns = period > 1 ? clock_monotonic() : 0;
    }
}

void kernel_events_switch(const struct kernel_events *events, bool is_on) {
    for (size_t i = 0; i < events->count; i++)
        ioctl(events->items[i].fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

struct closing {
    uv_work_t work;
    struct kernel_events events;
};

static void close_on_pool(uv_work_t *work) {
    kernel_events_close(&CONTAINER_OF(work, struct closing, work)->events);
}

static void on_closed(uv_work_t *work, int status) {
    (void)status;
    free(CONTAINER_OF(work, struct closing, work));
}

void kernel_events_close_later(struct kernel_events *events, uv_loop_t *loop) {
    struct closing *closing = events->count > 0 ? malloc(sizeof *closing) : NULL;
    if (closing == NULL) {
        kernel_events_close(events);
        return;
    }
    closing->events = *events;
    *events = (struct kernel_events){0};
    uv_queue_work(loop, &closing->work, close_on_pool, on_closed);
}

void kernel_events_close(struct kernel_events *events) {
    for (size_t i = 0; i < events->count; i++)
        close(events->items[i].fd);
    free(events->items);
    map_free(&events->ids);
    *events = (struct kernel_events){0};
}
