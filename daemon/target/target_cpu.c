/* A target's kernel samples, and its CPU time from /proc. */
#include "daemon/perf/sampler.h"
#include "daemon/target/cpu_meter.h"
#include "daemon/target/target_internal.h"

#include <string.h>

/* What a thread used since the last reading is lost to it if it ends, but reading every thread has a cost. */
#define READING_INTERVAL_NS (3 * NS_PER_SECOND)
#define SHORT_INTERVAL_NS (NS_PER_SECOND / 2)
#define INTERVAL_PER_THREAD_NS (10 * NS_PER_MS)
#define BUSY_CORES 0.05

static void on_sample(void *context, const struct kernel_sample *sample) {
    struct target *target = context;
    struct kernel_payload payload = {
        sample->period_ns, {sample->links[0], sample->links[1]}, sample->in_kernel, sample->depth_limited, ""};
    text_copy(payload.thread_name, sizeof payload.thread_name, sample->thread_name);
    struct event event = {
        .kind = EVENT_KERNEL_SAMPLE,
        .body = {.time_ns = sample->time_ns,
                 .thread_id = sample->thread_id,
                 .payload = (const void *)&payload,
                 .payload_size = sizeof payload,
                 .stack = sample->addresses,
                 .stack_depth = (uint32_t)MIN(sample->depth, NETTRACE_STACK_DEPTH_MAX)},
    };
    target->cpu.samples++;
    merger_push(pipeline_merger(target->pipeline), &target->cpu.source, &event);
}

static void on_lost(void *context, uint64_t records) {
    struct target *target = context;
    struct event event = {
        .kind = EVENT_LOST,
        .body = {.time_ns = target->cpu.source.settled_ns,
                 .payload = (const void *)&records,
                 .payload_size = sizeof records},
    };
    target->sessions.events_lost += records;
    merger_push(pipeline_merger(target->pipeline), &target->cpu.source, &event);
}

static void subscribe(struct target *target, int64_t now_ns) {
    struct target_cpu *cpu = &target->cpu;
    struct kernel_sink sink = {on_sample, on_lost, target};
    struct kernel_request request = {target->candidate.proc_pid, target->settings.cpu_frequency,
                                     target->settings.max_perf_descriptors};
    if (kernel_sampler_subscribe(target->group->kernel, &request, &sink, &cpu->subscription, &cpu->refusal) == 0) {
        cpu->has_gaps = !kernel_subscription_sees_kernel(cpu->subscription);
        cpu->frequency = request.frequency_hz;
        cpu->refusal.code = 0;
        cpu->source.settled_ns = now_ns;
        pipeline_listen(target->pipeline, now_ns, cpu->source.id, FEED_BIT(FEED_KERNEL));
        return;
    }
    if (target->settings.cpu_source == CPU_SOURCE_KERNEL) {
        error_prefix(&cpu->refusal, "cannot take CPU samples from the kernel");
        target_fail(target, &cpu->refusal);
    }
}

static void unsubscribe(struct target *target, int64_t now_ns) {
    struct target_cpu *cpu = &target->cpu;
    kernel_sampler_drain(target->group->kernel);
    kernel_sampler_unsubscribe(cpu->subscription);
    cpu->subscription = NULL;
    cpu->source.settled_ns = NEVER;
    pipeline_unlisten(target->pipeline, now_ns, cpu->source.id);
}

static void on_reading(void *context, const struct cpu_reading *reading) {
    struct target *target = context;
    struct target_cpu *cpu = &target->cpu;
    if (reading == NULL) {
        cpu_meter_close(cpu->meter);
        cpu->meter = NULL;
        pipeline_expect_thread_times(target->pipeline, false);
    } else {
        cpu->read_ns = reading->time_ns;
        cpu->threads = reading->threads;
        cpu->busy_cores = reading->busy_cores >= 0 ? reading->busy_cores : cpu->busy_cores;
        cpu->threads_read_ns = reading->has_threads ? reading->time_ns : 0;
        if (reading->used != NULL && (reading->used->threads != NULL || cpu->has_gaps))
            pipeline_add_thread_times(target->pipeline, reading->used);
    }
    if (target->stopped_ns != 0)
        target_wake_at(target, 0);
}

void target_cpu_init(struct target *target) {
    merger_add_source(pipeline_merger(target->pipeline), &target->cpu.source, NEVER);
    if (target->candidate.proc_pid != 0)
        target->cpu.meter = cpu_meter_new(target->group->loop, target->candidate.proc_pid,
                                          target->candidate.start_ticks, on_reading, target);
}

static int64_t reading_interval(const struct target *target, bool by_thread, int64_t now_ns) {
    if (now_ns - target->started_ns < NS_PER_SECOND)
        return SHORT_INTERVAL_NS;
    if (!by_thread || target->cpu.busy_cores < BUSY_CORES)
        return READING_INTERVAL_NS;
    return CLAMP(target->cpu.threads * INTERVAL_PER_THREAD_NS, SHORT_INTERVAL_NS, READING_INTERVAL_NS);
}

static void step_meter(struct target *target, bool by_thread, int64_t now_ns) {
    struct target_cpu *cpu = &target->cpu;
    pipeline_expect_thread_times(target->pipeline, by_thread && cpu->meter != NULL);
    bool is_due = now_ns - cpu->read_ns >= reading_interval(target, by_thread, now_ns);
    /* A change of source needs a reading on either side of it. */
    bool is_changing = by_thread != (cpu->threads_read_ns != 0);
    if (cpu->meter != NULL && (is_due || is_changing))
        cpu_meter_read(cpu->meter, by_thread);
}

void target_cpu_step(struct target *target, int64_t now_ns) {
    struct target_cpu *cpu = &target->cpu;
    struct plan_input input = target_plan_input(target);
    bool wants_cpu = ((input.types | input.slice_types) & PROFILE_BIT(PROFILE_CPU)) != 0;
    bool wants_kernel = wants_cpu && target->settings.cpu_source != CPU_SOURCE_RUNTIME;
    if (cpu->subscription != NULL && (!wants_kernel || cpu->frequency != target->settings.cpu_frequency))
        unsubscribe(target, now_ns);
    if (wants_kernel && cpu->subscription == NULL && cpu->refusal.code == 0)
        subscribe(target, now_ns);
    if (cpu->subscription != NULL)
        cpu->source.settled_ns = MAX(cpu->source.settled_ns, target->group->kernel_drained_ns);
    else if (target->stopped_ns == 0)
        cpu->has_gaps = false;
    if (target->stopped_ns != 0)
        (void)target_cpu_covers(target, target->stopped_ns);
    else
        step_meter(target, wants_cpu && cpu->subscription == NULL, now_ns);
}

bool target_cpu_covers(struct target *target, int64_t time_ns) {
    struct target_cpu *cpu = &target->cpu;
    bool by_thread = cpu->threads_read_ns != 0;
    if (cpu->meter == NULL || cpu->read_ns >= time_ns || (!by_thread && !cpu->has_gaps))
        return true;
    cpu_meter_read(cpu->meter, by_thread);
    return false;
}

void target_cpu_free(struct target *target) {
    kernel_sampler_unsubscribe(target->cpu.subscription);
    target->cpu.subscription = NULL;
    cpu_meter_close(target->cpu.meter);
    merger_remove_source(pipeline_merger(target->pipeline), &target->cpu.source);
}
