#include "daemon/perf/events.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/map.h"
#include "daemon/proc/cgroup.h"

#include <asm/perf_regs.h>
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

static void ask_for_stack(struct perf_event_attr *attributes, const struct kernel_ring *ring) {
    attributes->sample_type |= PERF_SAMPLE_REGS_USER;
#ifdef __aarch64__
    (void)ring;
    attributes->sample_regs_user = UINT64_C(1) << PERF_REG_ARM64_LR;
#else
    uint64_t bytes = ring->bytes * attributes->sample_period / RING_SPAN_NS;
    attributes->sample_type |= PERF_SAMPLE_STACK_USER;
    attributes->sample_regs_user = ((UINT64_C(2) << PERF_REG_X86_IP) - 1) | UINT64_C(0xff) << PERF_REG_X86_R8;
    attributes->sample_stack_user = (uint32_t)CLAMP(bytes, LEAST_COPY_BYTES, KERNEL_COPY_BYTES) & ~7U;
#endif
}

/* Asks for the most first. Time in the kernel takes privilege, and sparing a process's children takes Linux 5.13. */
static int open_event(struct kernel_events *events, struct perf_event_attr *attributes, pid_t subject, int cpu) {
    unsigned long flags = subject >= 0 && !events->is_by_thread ? PERF_FLAG_PID_CGROUP : 0;
    int fd = kernel_event_open(attributes, subject, cpu, flags);
    for (int i = 0; i < 2 && fd < 0 && events->is_by_thread; i++) {
        if (fd == -EINVAL && attributes->inherit_thread)
            attributes->inherit_thread = 0;
        else if (fd == -EACCES && events->sees_kernel && events->count == 0)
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
                     const struct kernel_ring *ring) {
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)request->period_ns,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
        .sample_max_stack = (uint16_t)request->max_depth,
        .inherit = events->is_by_thread,
        .inherit_thread = events->is_by_thread,
        .exclude_kernel = !events->sees_kernel,
        .exclude_idle = 1,
        .exclude_callchain_kernel = 1,
        .task = 1,
        .comm = 1,
    };
    ask_for_stack(&attributes, ring);
    if (!ARRAY_RESERVE(events->fds, events->capacity, events->count + 1))
        return -ENOMEM;
    int fd = open_event(events, &attributes, subject, ring->cpu);
    if (fd < 0)
        return fd;
    events->fds[events->count++] = fd;
    uint64_t id = 0;
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
        return -errno;
    return map_put(&events->ids, id, 0) ? 0 : -ENOMEM;
}

static int add_on_every_cpu(struct kernel_events *events, const struct kernel_events_request *request, pid_t subject) {
    int status = 0;
    for (size_t i = 0; i < kernel_rings_count(request->rings) && status == 0; i++)
        status = add_event(events, request, subject, kernel_rings_at(request->rings, i));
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
    if (needed > request->max_descriptors)
        return error_set(err, -EMFILE,
                         "sampling takes a descriptor for each thread and CPU, which is more than "
                         "max_perf_descriptors (%zu); raise that, or run dotprof as root or with CAP_PERFMON",
                         request->max_descriptors);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < needed + LEAST_OTHER_DESCRIPTORS)
        return error_set(err, -EMFILE,
                         "sampling takes a descriptor for each thread and CPU, which is more than the "
                         "limit on open files leaves; raise that, or run dotprof as root or with CAP_PERFMON");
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
    if (status == -EMFILE && group >= 0 && reserve_descriptors(request, 1, &(struct error){0}) == 0 &&
        open_by_cpu(events, request, group) == 0)
        status = 0;
    if (group >= 0)
        close(group);
    return status;
}

void kernel_events_close(struct kernel_events *events) {
    for (size_t i = 0; i < events->count; i++)
        close(events->fds[i]);
    free(events->fds);
    map_free(&events->ids);
    *events = (struct kernel_events){0};
}
