/* CPU time, from the kernel's samples or else from the runtime's.
 *
 * A kernel sample stands for a fixed amount of CPU time. The runtime samples every thread, running or not, so its
 * samples only say where a thread was: those that wait are dropped, and the thread's CPU time is spread over the rest.
 * Without thread times, the rest count by their wall-clock time, as an estimate. */
#include "daemon/collect/gc_stats.h"
#include "daemon/collect/native_stack.h"
#include "daemon/collect/sampler_rounds.h"
#include "daemon/collect/waits.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum mark {
    MARK_THREAD = (1 << 24) - 1, /* Linux thread ids have 22 bits */
    MARK_EXTERNAL = 1 << 24,
    MARK_KERNEL_SOURCE = 1 << 25,
    MARK_IN_KERNEL = 1 << 26,
    MARK_DEPTH_LIMITED = 1 << 27,
    MARK_IN_COLLECTION = 1 << 28,
};

struct thread_frame {
    char name[32];
};

static struct thread_frame thread_frame(const char *thread_name) {
    struct thread_frame frame;
    snprintf(frame.name, sizeof frame.name, "[thread %.15s]", thread_name);
    return frame;
}

static void on_kernel_sample(struct collect_context *context, const struct event *event) {
    struct kernel_payload kernel;
    memcpy(&kernel, event->body.payload, sizeof kernel);
    bool in_collection = gc_stats_paused(context->gc) || strcmp(kernel.thread_name, ".NET BGC") == 0 ||
                         strcmp(kernel.thread_name, ".NET Server GC") == 0;
    struct thread_frame thread = thread_frame(kernel.thread_name);
    struct sample sample = {
        .stack = {event->body.time_ns, event->body.stack, event->body.stack_depth, .exact_leaf = true,
                  .leaf = thread.name},
        .mark = MARK_KERNEL_SOURCE | (kernel.in_kernel ? MARK_IN_KERNEL : 0) |
                (kernel.depth_limited ? MARK_DEPTH_LIMITED : 0) | (in_collection ? MARK_IN_COLLECTION : 0),
        .count = 1,
        .value = kernel.period_ns,
    };
    collect_sample(context, PROFILE_CPU, FEED_KERNEL, &sample);
}

static void on_runtime_sample(struct sampler_rounds *rounds, struct collect_context *context,
                              const struct event *event) {
    struct runtime_payload payload = event_payload(event);
    struct runtime_sample thread;
    if (!runtime_sample_decode(&payload, &thread) || thread.kind == RUNTIME_SAMPLE_ERROR)
        return;
    struct sample sample = {raw_stack_of(event), .count = 1, .value = sampler_rounds_weigh(rounds, event)};
    sample.mark = (thread.kind == RUNTIME_SAMPLE_EXTERNAL ? MARK_EXTERNAL : 0) |
                  (context->reads_thread_times ? event->body.thread_id & MARK_THREAD : 0);
    collect_sample(context, PROFILE_CPU, FEED_SAMPLER, &sample);
}

static void on_event(void *state, struct collect_context *context, enum feed feed, const struct event *event) {
    if (feed == FEED_KERNEL)
        on_kernel_sample(context, event);
    else if (context->feeds.states[FEED_KERNEL].source == 0)
        on_runtime_sample(state, context, event);
}

static void release(void *state) {
    sampler_rounds_reset(state);
}

static void on_gap(void *state, unsigned feeds) {
    (void)feeds;
    release(state);
}

struct weighing {
    const struct thread_times *times;
    int64_t *running_samples; /* by position in `times`; the last is for threads that ended unread */
    bool trusts_external_flag;
};

static bool is_running(const struct weighing *weighing, const struct frames *frames, struct named_stack *stack) {
    waits_strip_poll(frames, stack);
    return weighing->trusts_external_flag ? (stack->mark & MARK_EXTERNAL) == 0 : !waits_is_waiting(frames, stack);
}

static bool count_running(void *context, struct frames *frames, struct named_stack *stack) {
    struct weighing *weighing = context;
    if ((stack->mark & MARK_KERNEL_SOURCE) == 0 && is_running(weighing, frames, stack))
        weighing->running_samples[thread_times_find(weighing->times, stack->mark & MARK_THREAD)] += stack->count;
    return true;
}

static int64_t thread_cpu_ns(const struct thread_times *times, size_t position) {
    return position < times->count ? times->threads[position].cpu_ns : times->ended_threads_ns;
}

static bool shape(void *context, struct frames *frames, struct named_stack *stack) {
    const struct weighing *weighing = context;
    if ((stack->mark & MARK_KERNEL_SOURCE) != 0) {
        native_stack_shape(frames, stack,
                           (struct chain_facts){(stack->mark & MARK_IN_KERNEL) != 0,
                                                (stack->mark & MARK_DEPTH_LIMITED) != 0,
                                                (stack->mark & MARK_IN_COLLECTION) != 0});
        return true;
    }
    if (!is_running(weighing, frames, stack))
        return false;
    if (weighing->running_samples != NULL) {
        size_t thread = thread_times_find(weighing->times, stack->mark & MARK_THREAD);
        stack->value = llround((double)thread_cpu_ns(weighing->times, thread) * (double)stack->count /
                               (double)weighing->running_samples[thread]);
    }
    return stack->value > 0;
}

static int finish_with_thread_times(struct window *window, struct profile *profile, struct error *err) {
    const struct thread_times *times = &window->thread_times;
    struct weighing weighing = {times, .running_samples = calloc(times->count + 1, sizeof(int64_t))};
    if (weighing.running_samples == NULL)
        return error_out_of_memory(err);
    window_visit(window, PROFILE_CPU, count_running, &weighing);
    window_drain(window, &(struct window_drain){1, .shape = shape, .context = &weighing}, profile);
    for (size_t i = 0; i <= times->count; i++) {
        if (weighing.running_samples[i] == 0)
            collect_add_label(profile, i < times->count ? thread_frame(times->threads[i].name).name : "[ended threads]",
                              0, thread_cpu_ns(times, i));
    }
    free(weighing.running_samples);
    return 0;
}

/* .NET 9 and early builds of 10 flag nearly all running code as external. */
static bool flags_external_correctly(const char *version) {
    char *rest = NULL;
    long major = strtol(version, &rest, 10);
    long patch = text_starts_with(rest, ".0.") ? strtol(rest + strlen(".0."), NULL, 10) : 0;
    return major > 0 && major != 9 && (major != 10 || patch >= 12);
}

static int finish_as_estimate(const struct collect_context *context, struct window *window, double burst_scale,
                              struct profile *profile, struct error *err) {
    struct weighing weighing = {.trusts_external_flag = flags_external_correctly(context->code.runtime_version)};
    window_drain(window, &(struct window_drain){burst_scale, .shape = shape, .context = &weighing}, profile);
    return profile_add_note(profile,
                            weighing.trusts_external_flag
                                ? "There are no thread CPU times, so this is an estimate: it counts the samples that "
                                  "the runtime flags as managed, and leaves out native code."
                                : "There are no thread CPU times, so this is an estimate: it counts every sample that "
                                  "is not in a known wait.",
                            err);
}

static int finish(const struct collect_context *context, struct window *window, struct profile *profile,
                  struct error *err) {
    bool from_kernel = window->feeds[FEED_KERNEL].listened_ns > 0;
    collect_set_source(profile, from_kernel ? "kernel" : "runtime");
    double burst_scale = window_describe_feed(window, from_kernel ? FEED_KERNEL : FEED_SAMPLER, profile);
    if (window->thread_times.known)
        return finish_with_thread_times(window, profile, err);
    if (!from_kernel)
        return finish_as_estimate(context, window, burst_scale, profile, err);
    window_drain(window, &(struct window_drain){1, .shape = shape, .context = &(struct weighing){0}}, profile);
    return 0;
}

const struct collector CPU_COLLECTOR = {
    .feeds = FEED_BIT(FEED_KERNEL) | FEED_BIT(FEED_SAMPLER),
    .state_size = sizeof(struct sampler_rounds),
    .on_event = on_event,
    .on_gap = on_gap,
    .finish = finish,
    .release = release,
};
