#include "daemon/perf/rings.h"

#include "base/macros.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The memory is locked. Where the user may not lock that much, the rings are halved down to the least. */
#define ALL_RINGS_BYTES (32 * MIB)
#define SMALL_RING_BYTES (256 * KIB)
#define LEAST_RING_BYTES (16 * KIB)
#define LEAST_PAIRED_RING_BYTES (64 * KIB) /* the copies of faults' stacks shrink less, and come in bunches */

struct watched_ring {
    struct kernel_ring ring;
    struct perf_event_mmap_page *control; /* the page before the records */
    int64_t last_time_ns;
    int64_t next_time_ns;
    uv_poll_t poll;
};

struct kernel_rings {
    void (*on_filling)(void *context);
    void *context;
    size_t count;
    size_t open_handles;
    uint64_t record[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* the one being read, in one piece */
    struct watched_ring rings[];
};

int kernel_event_open(struct perf_event_attr *attributes, pid_t thread, int cpu, unsigned long flags) {
    attributes->type = PERF_TYPE_SOFTWARE;
    attributes->size = sizeof *attributes;
    attributes->sample_id_all = 1;
    attributes->use_clockid = 1;
    attributes->clockid = CLOCK_MONOTONIC;
    long fd = syscall(SYS_perf_event_open, attributes, thread, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
    return fd >= 0 ? (int)fd : -errno;
}

static bool read_line(const char *path, char *line, int size) {
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    bool has_line = fgets(line, size, file) != NULL;
    fclose(file);
    return has_line;
}

long kernel_setting(const char *name, long otherwise) {
    char path[96];
    char line[32];
    snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    return read_line(path, line, sizeof line) ? strtol(line, NULL, 10) : otherwise;
}

/* From a list such as "0-3,8". Our own affinity says nothing about where a target runs. */
static void list_online_cpus(cpu_set_t *cpus) {
    char line[4096];
    if (!read_line("/sys/devices/system/cpu/online", line, sizeof line))
        snprintf(line, sizeof line, "0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
    CPU_ZERO(cpus);
    for (char *rest = line, *range; (range = strsep(&rest, ",")) != NULL;) {
        unsigned long first = strtoul(range, &range, 10);
        unsigned long last = *range == '-' ? strtoul(range + 1, NULL, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, cpus);
    }
}

int kernel_event_explain(int code, struct error *err) {
    long paranoid = kernel_setting("perf_event_paranoid", LONG_MIN);
    if (code == -EACCES && paranoid > 2)
        return error_set(
            err, code,
            "kernel.perf_event_paranoid is %ld, where Debian's and Ubuntu's kernels ask for CAP_SYS_ADMIN, and "
            "CAP_PERFMON or a container's root is not enough; set it to 2, or give dotprof that capability: with sudo, "
            "with the service's drop-in perf-paranoid.conf, or with SYS_ADMIN in its container",
            paranoid);
    if (code == -ENOSYS && paranoid == LONG_MIN)
        return error_set(err, code, "this kernel has no perf events; use one built with CONFIG_PERF_EVENTS");
    if (code == -EACCES || code == -EPERM || code == -ENOSYS)
        return error_set(err, code,
                         "perf_event_open is refused, probably by a seccomp profile; allow that call, or give the "
                         "container CAP_PERFMON");
    if (code == -EMFILE || code == -ENFILE)
        return error_set(err, code, "no descriptors are left for perf events; raise the limit on open files");
    return error_system(err, code, "perf_event_open failed");
}

int kernel_event_refuse_unseen(struct error *err) {
    return error_set(
        err, -ESRCH,
        "the process is not in our PID namespace; share it (shareProcessNamespace or hostPID in Kubernetes)");
}

static size_t mapped_bytes(const struct watched_ring *ring) {
    return (size_t)sysconf(_SC_PAGESIZE) + ring->ring.bytes;
}

static int ring_open(struct watched_ring *ring, int cpu, size_t bytes, struct error *err) {
    struct perf_event_attr attributes = {.config = PERF_COUNT_SW_DUMMY,
                                         .disabled = 1,
                                         .exclude_kernel = 1,
                                         .watermark = 1,
                                         .wakeup_watermark = (uint32_t)(bytes / 4)};
    ring->ring = (struct kernel_ring){cpu, kernel_event_open(&attributes, 0, cpu, 0), bytes};
    if (ring->ring.fd < 0)
        return kernel_event_explain(ring->ring.fd, err);
    ring->control = mmap(NULL, mapped_bytes(ring), PROT_READ | PROT_WRITE, MAP_SHARED, ring->ring.fd, 0);
    if (ring->control != MAP_FAILED)
        return 0;
    int code = -errno;
    close(ring->ring.fd);
    if (code == -EPERM)
        return error_set(err, -EDQUOT,
                         "no memory may be locked for the kernel's samples; raise kernel.perf_event_mlock_kb or "
                         "`ulimit -l`, or give dotprof CAP_IPC_LOCK");
    return error_system(err, code, "cannot map the kernel's sample buffer");
}

static void ring_close(struct watched_ring *ring) {
    munmap(ring->control, mapped_bytes(ring));
    close(ring->ring.fd);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    const struct kernel_rings *rings = poll->data;
    rings->on_filling(rings->context);
}

static int add_ring(struct kernel_rings *rings, uv_loop_t *loop, int cpu, size_t bytes, struct error *err) {
    struct watched_ring *ring = &rings->rings[rings->count];
    int status = ring_open(ring, cpu, bytes, err);
    if (status < 0)
        return status;
    status = uv_poll_init(loop, &ring->poll, ring->ring.fd);
    if (status < 0) {
        ring_close(ring);
        return error_system(err, status, "cannot watch the kernel's sample buffer");
    }
    rings->count++;
    ring->poll.data = rings;
    uv_poll_start(&ring->poll, UV_READABLE, on_readable);
    uv_unref((uv_handle_t *)&ring->poll);
    return 0;
}

static size_t rings_per_cpu(const struct kernel_rings_request *request) {
    return request->in_pairs ? 2 : 1;
}

static int open_rings(uv_loop_t *loop, const cpu_set_t *online, const struct kernel_rings_request *request,
                      struct kernel_rings **opened, struct error *err) {
    size_t count = (size_t)CPU_COUNT(online) * rings_per_cpu(request);
    struct kernel_rings *rings = calloc(1, sizeof *rings + count * sizeof rings->rings[0]);
    if (rings == NULL)
        return error_out_of_memory(err);
    rings->on_filling = request->on_filling;
    rings->context = request->context;
    int status = 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE && status == 0; cpu++)
        for (size_t i = 0; i < rings_per_cpu(request) && CPU_ISSET(cpu, online) && status == 0; i++)
            status = add_ring(rings, loop, (int)cpu, request->bytes, err);
    if (status < 0)
        kernel_rings_close(rings);
    else
        *opened = rings;
    return status;
}

size_t kernel_ring_bytes(size_t wanted_bytes, size_t cpus) {
    size_t bytes = SMALL_RING_BYTES;
    while (bytes < wanted_bytes && 2 * bytes * cpus <= ALL_RINGS_BYTES)
        bytes *= 2;
    return bytes;
}

static bool raise_lock_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur == limit.rlim_max)
        return false;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_MEMLOCK, &limit) == 0;
}

/* Returns false when there is nothing left to try. */
static bool make_room(struct kernel_rings_request *request) {
    if (raise_lock_limit())
        return true;
    request->bytes /= 2;
    return request->bytes >=
           MAX(request->in_pairs ? LEAST_PAIRED_RING_BYTES : LEAST_RING_BYTES, (size_t)sysconf(_SC_PAGESIZE));
}

int kernel_rings_open(uv_loop_t *loop, struct kernel_rings_request request, struct kernel_rings **opened,
                      struct error *err) {
    cpu_set_t online;
    list_online_cpus(&online);
    request.bytes = kernel_ring_bytes(request.bytes, (size_t)CPU_COUNT(&online) * rings_per_cpu(&request));
    struct error failure;
    int status = 0;
    do
        status = open_rings(loop, &online, &request, opened, &failure);
    while (status == -EDQUOT && make_room(&request));
    if (status < 0)
        *err = failure;
    return status;
}

static void on_poll_closed(uv_handle_t *handle) {
    struct kernel_rings *rings = handle->data;
    if (--rings->open_handles == 0)
        free(rings);
}

void kernel_rings_close(struct kernel_rings *rings) {
    if (rings == NULL)
        return;
    rings->open_handles = rings->count;
    for (size_t i = 0; i < rings->count; i++) {
        uv_close((uv_handle_t *)&rings->rings[i].poll, on_poll_closed);
        ring_close(&rings->rings[i]);
    }
    if (rings->count == 0)
        free(rings);
}

size_t kernel_rings_count(const struct kernel_rings *rings) {
    return rings->count;
}

const struct kernel_ring *kernel_rings_at(const struct kernel_rings *rings, size_t index) {
    return &rings->rings[index].ring;
}

/* Copies from `offset` bytes into the oldest record, which may wrap around the end of the ring. */
static void ring_copy(const struct watched_ring *ring, size_t offset, void *out, size_t size) {
    const uint8_t *data = (const uint8_t *)ring->control + ring->control->data_offset;
    size_t start = (ring->control->data_tail + offset) % ring->ring.bytes;
    size_t first = MIN(size, ring->ring.bytes - start);
    memcpy(out, data + start, first);
    memcpy((uint8_t *)out + first, data, size - first);
}

static void ring_peek(struct watched_ring *ring) {
    ring->next_time_ns = INT64_MAX;
    if (__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) == ring->control->data_tail)
        return;
    struct perf_event_header header;
    ring_copy(ring, 0, &header, sizeof header);
    /* A sample begins with its thread and time. Other records end with their thread, time and event id. */
    size_t offset = header.type == PERF_RECORD_SAMPLE ? sizeof header + 8 : (size_t)header.size - 16;
    ring_copy(ring, offset, &ring->next_time_ns, sizeof ring->next_time_ns);
}

static void ring_take(struct watched_ring *ring, void *record) {
    struct perf_event_header header;
    ring_copy(ring, 0, &header, sizeof header);
    ring_copy(ring, 0, record, header.size);
    __atomic_store_n(&ring->control->data_tail, ring->control->data_tail + header.size, __ATOMIC_RELEASE);
    ring_peek(ring);
}

void kernel_rings_read(struct kernel_rings *rings, int64_t until_ns,
                       void (*on_record)(void *context, const struct kernel_record *record), void *context) {
    for (size_t i = 0; i < rings->count; i++)
        ring_peek(&rings->rings[i]);
    for (;;) {
        struct watched_ring *oldest = &rings->rings[0];
        for (size_t i = 1; i < rings->count; i++)
            if (rings->rings[i].next_time_ns < oldest->next_time_ns)
                oldest = &rings->rings[i];
        if (oldest->next_time_ns > until_ns)
            return;
        struct kernel_record record = {(const void *)rings->record, oldest->next_time_ns, oldest->last_time_ns,
                                       (size_t)(oldest - rings->rings)};
        oldest->last_time_ns = record.time_ns;
        ring_take(oldest, rings->record);
        on_record(context, &record);
    }
}
