#include "daemon/target/cpu_meter.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/macros.h"
#include "daemon/proc/procfs.h"

#include <stdlib.h>
#include <string.h>

#define CLOCK_TICK_NOISE_NS (20 * NS_PER_MS) /* the process's total moves in ticks, of user and of system time */
#define SHORTEST_RATE_NS (200 * NS_PER_MS)

struct snapshot {
    int64_t time_ns; /* 0 if there is none */
    int failure;     /* -errno */
    struct procfs_stat stat;
    struct procfs_thread *threads; /* NULL unless asked for */
    size_t thread_count;
};

struct cpu_meter {
    uv_work_t work;
    uv_loop_t *loop;
    pid_t pid;
    uint64_t start_ticks;
    cpu_reading_callback *done; /* NULL once closed */
    void *context;
    bool is_busy;
    bool by_thread;
    struct snapshot previous;
    struct snapshot current; /* the pool's while it is busy */
    int64_t unexplained_ns;  /* of the process's total, by any thread that was read */
};

struct cpu_meter *cpu_meter_new(uv_loop_t *loop, pid_t pid, uint64_t start_ticks, cpu_reading_callback *done,
                                void *context) {
    struct cpu_meter *meter = malloc(sizeof *meter);
    if (meter != NULL)
        *meter =
            (struct cpu_meter){.loop = loop, .pid = pid, .start_ticks = start_ticks, .done = done, .context = context};
    return meter;
}

void cpu_meter_close(struct cpu_meter *meter) {
    if (meter == NULL)
        return;
    meter->done = NULL;
    if (meter->is_busy)
        return;
    free(meter->previous.threads);
    free(meter->current.threads);
    free(meter);
}

static void take_snapshot(uv_work_t *work) {
    struct cpu_meter *meter = CONTAINER_OF(work, struct cpu_meter, work);
    struct snapshot *snapshot = &meter->current;
    snapshot->failure = procfs_read_stat(meter->pid, &snapshot->stat);
    if (snapshot->failure == 0 && snapshot->stat.start_ticks != meter->start_ticks)
        snapshot->failure = -ESRCH;
    if (snapshot->failure == 0 && meter->by_thread)
        snapshot->failure = procfs_read_threads(meter->pid, &snapshot->threads, &snapshot->thread_count);
    snapshot->time_ns = clock_monotonic();
}

/* Both lists are sorted by thread id. Returns the sum. */
static int64_t subtract_threads(const struct snapshot *before, const struct snapshot *now, struct thread_time *used) {
    int64_t sum_ns = 0;
    for (size_t i = 0, earlier = 0; i < now->thread_count; i++) {
        const struct procfs_thread *thread = &now->threads[i];
        while (earlier < before->thread_count && before->threads[earlier].inner_tid < thread->inner_tid)
            earlier++;
        used[i] = (struct thread_time){.thread_id = (uint32_t)thread->inner_tid, .cpu_ns = thread->cpu_ns};
        memcpy(used[i].name, thread->name, sizeof used[i].name);
        if (earlier < before->thread_count && before->threads[earlier].inner_tid == thread->inner_tid &&
            before->threads[earlier].cpu_ns <= thread->cpu_ns)
            used[i].cpu_ns -= before->threads[earlier].cpu_ns;
        sum_ns += used[i].cpu_ns;
    }
    return sum_ns;
}

static void report(struct cpu_meter *meter) {
    const struct snapshot *before = &meter->previous;
    const struct snapshot *now = &meter->current;
    int64_t elapsed_ns = now->time_ns - before->time_ns;
    int64_t used_ns = now->stat.cpu_ns - before->stat.cpu_ns;
    struct cpu_reading reading = {now->time_ns, now->stat.thread_count, now->threads != NULL, .busy_cores = -1};
    if (before->time_ns != 0 && elapsed_ns >= SHORTEST_RATE_NS)
        reading.busy_cores = (double)used_ns / (double)elapsed_ns;
    struct thread_reading between = {before->time_ns, now->time_ns, .process_ns = used_ns};
    struct thread_time *used = NULL;
    if (before->threads != NULL && now->threads != NULL &&
        (used = calloc(now->thread_count + 1, sizeof *used)) != NULL) {
        meter->unexplained_ns += used_ns - subtract_threads(before, now, used);
        between.ended_threads_ns = meter->unexplained_ns > CLOCK_TICK_NOISE_NS ? meter->unexplained_ns : 0;
        meter->unexplained_ns -= between.ended_threads_ns;
        between.threads = used;
        between.thread_count = now->thread_count;
    }
    reading.used = before->time_ns != 0 ? &between : NULL;
    meter->done(meter->context, &reading);
    free(used);
}

static void on_snapshot(uv_work_t *work, int status) {
    (void)status;
    struct cpu_meter *meter = CONTAINER_OF(work, struct cpu_meter, work);
    if (meter->done != NULL && meter->current.failure < 0) {
        if (!error_is_shortage(meter->current.failure))
            meter->done(meter->context, NULL);
    } else if (meter->done != NULL) {
        report(meter);
        free(meter->previous.threads);
        meter->previous = meter->current;
        meter->current = (struct snapshot){0};
    }
    meter->is_busy = false;
    if (meter->done == NULL)
        cpu_meter_close(meter);
}

void cpu_meter_read(struct cpu_meter *meter, bool by_thread) {
    if (meter->is_busy)
        return;
    meter->by_thread = by_thread;
    meter->is_busy = uv_queue_work(meter->loop, &meter->work, take_snapshot, on_snapshot) == 0;
}
