/* CPU time, from the kernel's samples or else from the runtime's.
 *
 * A kernel sample stands for a fixed amount of CPU time; kernel_stacks.c adds those. The runtime samples every thread,
 * running or not, so its samples only say where a thread was: those that wait are dropped, and the thread's CPU time is
 * spread over the rest. Without thread times, the rest count by their wall-clock time, as an estimate. */
#include "base/clock.h"
#include "base/macros.h"
#include "base/runtime_traits.h"
#include "daemon/collect/cpu_spread.h"
#include "daemon/collect/native_stack.h"
#include "daemon/collect/sampler_rounds.h"
#include "daemon/collect/waits.h"
#include "daemon/profile/merge.h"

/* /proc counts a process's time in ticks, and samples stand for it only on average: a smaller gap is noise. */
#define SMALLEST_GAP_NS (30 * NS_PER_MS)
#define MOST_STRETCH 1.25

enum { NOTABLE_PARTS = 33 }; /* and so is less than one part in so many */

static const char NOT_SAMPLED_NOTE[] =
    "[not sampled] is time in very short threads, a rise between bursts and, unless dotprof runs as root or "
    "with CAP_PERFMON, time in the kernel.";
static const char GUESSED_NOTE[] = "The machine code of some methods could not be read, so a caller may be missing "
                                   "from their stacks.";
static const char CROWDED_NOTE[] = "Too many samples were waiting to be unwound at once, so a caller may be missing "
                                   "from their stacks: raise stack_table_size.";

enum mark {
    MARK_THREAD = (1 << 22) - 1, /* Linux thread ids have 22 bits */
    MARK_EXTERNAL = 1 << 22,
};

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
    const struct feed_state *kernel = &context->feeds.states[FEED_KERNEL];
    if (feed == FEED_SAMPLER && kernel->source == 0 && !kernel->limited)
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
    struct cpu_spread *spread; /* NULL without thread times */
    bool trusts_external_flag;
    bool has_kernel_time;
    int64_t unoptimized_ns;
    int64_t guessed_ns;
    int64_t crowded_ns; /* part of that */
};

static bool is_running(const struct weighing *weighing, const struct frames *frames, struct named_stack *stack) {
    waits_strip_poll(frames, stack);
    return weighing->trusts_external_flag ? (stack->mark & MARK_EXTERNAL) == 0 : !waits_is_waiting(frames, stack);
}

static bool count_running(void *context, struct frames *frames, struct named_stack *stack) {
    struct weighing *weighing = context;
    if ((stack->mark & NATIVE_MARK) == 0 && is_running(weighing, frames, stack))
        cpu_spread_count(weighing->spread, stack->mark & MARK_THREAD, stack->count);
    return true;
}

static bool shape(void *context, struct frames *frames, struct named_stack *stack) {
    struct weighing *weighing = context;
    if ((stack->mark & NATIVE_MARK) != 0) {
        weighing->has_kernel_time |= (stack->mark & NATIVE_MARK_IN_KERNEL) != 0;
        weighing->unoptimized_ns += (stack->mark & NATIVE_MARK_UNOPTIMIZED) != 0 ? stack->value : 0;
        weighing->guessed_ns += (stack->mark & NATIVE_MARK_GUESSED) != 0 ? stack->value : 0;
        weighing->crowded_ns += (stack->mark & NATIVE_MARK_CROWDED_OUT) != 0 ? stack->value : 0;
        native_stack_shape(frames, stack);
        return true;
    }
    if (!is_running(weighing, frames, stack))
        return false;
    if (weighing->spread != NULL)
        stack->value = cpu_spread_weigh(weighing->spread, stack->mark & MARK_THREAD, stack->count, stack->value);
    return stack->value > 0;
}

static void add_thread(struct profile *profile, const struct thread_time *thread) {
    uint32_t label = profile_stack_label(profile, STACK_LABEL_THREAD, thread->name);
    profile_add_stack(profile, &(struct profile_stack){.value = thread->cpu_ns, .labels = &label, .label_count = 1});
}

static int finish_with_thread_times(struct window *window, bool from_kernel, double burst_scale,
                                    struct profile *profile, struct error *err) {
    const struct thread_times *times = &window->thread_times;
    int64_t unread_ns = from_kernel ? 0 : MAX(window->end_ns - times->read_ns, 0);
    struct cpu_spread spread;
    if (!cpu_spread_init(&spread, times, (double)unread_ns / (double)MAX(window->end_ns - window->start_ns, 1)))
        return error_out_of_memory(err);
    struct weighing weighing = {.spread = &spread};
    window_visit(window, PROFILE_CPU, count_running, &weighing);
    window_drain(window, &(struct window_drain){burst_scale, .shape = shape, .context = &weighing}, profile);
    for (size_t i = 0; i < times->count; i++)
        if (spread.samples[i] == 0)
            add_thread(profile, &times->threads[i]);
    if (spread.ended_left_ns >= SMALLEST_GAP_NS)
        collect_add_marker(profile, "[ended threads]", 0, spread.ended_left_ns);
    cpu_spread_free(&spread);
    if (unread_ns == 0)
        return 0;
    return profile_add_note(
        profile, "The process ended between two readings of its CPU time, so its last moments are an estimate.", err);
}

/* Bursts are scaled by time, but never past what /proc counted. They are stretched to that if they fall short by no
 * more than chance does, unless what they lack may be the time in the kernel. */
static double burst_scale_for(const struct feed_totals *totals, const struct weighing *weighing, double filling_scale) {
    double by_time = (double)totals->limited_ns / (double)totals->weighed_ns;
    double most = by_time * (weighing->has_kernel_time ? MOST_STRETCH : 1);
    return MAX(filling_scale <= most ? filling_scale : by_time, (double)totals->burst_ns / (double)totals->weighed_ns);
}

/* A window that had no burst takes the stacks of the latest that did, for the same part of its CPU time. Returns the
 * time of the samples themselves, or -1 without memory. */
static int64_t add_kernel_bursts(struct burst_memory *memory, struct window *window, const struct window_drain *drain,
                                 struct profile *profile) {
    const struct feed_totals *totals = &window->feeds[FEED_KERNEL];
    double room_ns = (double)MAX(window->thread_times.process_ns - profile_total_value(profile), 0);
    if (totals->burst_ns == 0) {
        (void)bursts_replay(memory, window, memory->rate * room_ns, profile);
        return 0;
    }
    struct profile *heard = profile_new(PROFILE_CPU, PROFILE_NO_LIMIT);
    if (heard == NULL)
        return -1;
    window_drain_part(window, LISTENING_IN_BURSTS, drain, heard);
    int64_t heard_ns = profile_total_value(heard);
    double scale = burst_scale_for(totals, drain->context, room_ns / (double)MAX(heard_ns, 1));
    bool is_added = profile_add_scaled(profile, heard, 1, scale);
    if (heard_ns > 0)
        memory->rate = MIN(scale * (double)heard_ns / MAX(room_ns, 1), 1);
    bursts_remember(memory, window, heard);
    profile_free(heard);
    return is_added ? heard_ns : -1;
}

static int finish_from_kernel(struct burst_memory *memory, struct window *window, struct profile *profile,
                              struct error *err) {
    struct weighing weighing = {0};
    struct window_drain drain = {1, .shape = shape, .context = &weighing};
    window_drain_part(window, LISTENING_CONTINUOUSLY, &drain, profile);
    int64_t heard_ns = profile_total_value(profile);
    int64_t burst_ns =
        window->feeds[FEED_KERNEL].limited_ns > 0 ? add_kernel_bursts(memory, window, &drain, profile) : 0;
    if (burst_ns < 0)
        return error_out_of_memory(err);
    heard_ns += burst_ns;
    int64_t sampled_ns = profile_total_value(profile);
    profile_edit_info(profile)->unoptimized_ns =
        (int64_t)((double)weighing.unoptimized_ns * ((double)sampled_ns / (double)MAX(heard_ns, 1)));
    if (weighing.guessed_ns > MAX(heard_ns / NOTABLE_PARTS, SMALLEST_GAP_NS) &&
        profile_add_note(profile, weighing.crowded_ns > weighing.guessed_ns / 2 ? CROWDED_NOTE : GUESSED_NOTE, err) < 0)
        return err->code;
    int64_t gap_ns = window->thread_times.process_ns - sampled_ns;
    bool is_notable = gap_ns >= MAX(sampled_ns / NOTABLE_PARTS, SMALLEST_GAP_NS);
    if (is_notable || (gap_ns > 0 && window->feeds[FEED_KERNEL].limited_ns > 0))
        collect_add_marker(profile, PROFILE_FRAME_NOT_SAMPLED, 0, gap_ns);
    return is_notable ? profile_add_note(profile, NOT_SAMPLED_NOTE, err) : 0;
}

static int finish_as_estimate(const struct collect_context *context, struct window *window, struct profile *profile,
                              struct error *err) {
    struct weighing weighing = {.trusts_external_flag =
                                    runtime_traits_of_version(context->code.runtime_version)->flags_native_samples};
    if (collect_finish(context, window, &(struct burst_drain){FEED_SAMPLER, false, shape, &weighing}, profile, err) < 0)
        return err->code;
    return profile_add_note(
        profile,
        weighing.trusts_external_flag
            ? "There are no thread CPU times, so this is an estimate: it counts the samples that "
              "the runtime flags as managed, and leaves out native code. The type `wall` has every sample."
            : "There are no thread CPU times, so this is an estimate: it counts every sample that "
              "is not in a known wait. The type `wall` has every sample.",
        err);
}

static int finish(const struct collect_context *context, struct window *window, struct profile *profile,
                  struct error *err) {
    bool from_kernel = window->feeds[FEED_KERNEL].listened_ns > 0 || window->feeds[FEED_KERNEL].limited_ns > 0;
    collect_set_source(profile, from_kernel ? "kernel" : "runtime");
    if (!from_kernel && window->thread_times.read_ns == 0)
        return finish_as_estimate(context, window, profile, err);
    double burst_scale = window_describe_feed(window, from_kernel ? FEED_KERNEL : FEED_SAMPLER, profile);
    struct burst_memory *bursts = &context->bursts[PROFILE_CPU];
    if (window->thread_times.read_ns == 0)
        return finish_from_kernel(bursts, window, profile, err);
    profile_edit_info(profile)->unheard_ns = 0; /* the threads' times cover it */
    bool had_no_burst = profile_get_info(profile)->in_bursts && profile_get_info(profile)->observed_ns == 0;
    if (had_no_burst && bursts_replay(bursts, window, (double)thread_times_total(&window->thread_times), profile))
        return 0;
    int code = finish_with_thread_times(window, from_kernel, burst_scale, profile, err);
    if (window->feeds[FEED_SAMPLER].burst_ns > 0)
        bursts_remember(bursts, window, profile);
    return code;
}

const struct collector CPU_COLLECTOR = {
    .feeds = FEED_BIT(FEED_KERNEL) | FEED_BIT(FEED_SAMPLER),
    .state_size = sizeof(struct sampler_rounds),
    .on_event = on_event,
    .on_gap = on_gap,
    .finish = finish,
    .release = release,
};
