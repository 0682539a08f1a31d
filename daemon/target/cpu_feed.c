#include "daemon/target/cpu_feed.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/random.h"
#include "daemon/perf/sampler.h"
#include "daemon/target/cpu_meter.h"
#include "daemon/target/cpu_pace.h"
#include "daemon/target/kernel_capture.h"
#include "daemon/target/switch_meter.h"

#include <stdlib.h>

/* What a thread used since the last reading is lost to it if it ends, but reading every thread has a cost. */
#define READING_INTERVAL_NS (3 * NS_PER_SECOND)
#define SHORT_INTERVAL_NS (NS_PER_SECOND / 2)
#define INTERVAL_PER_THREAD_NS (10 * NS_PER_MS)
#define BUSY_CORES 0.05
#define LONGEST_RETRY_NS NS_PER_MINUTE

struct cpu_feed {
    const struct target_context *context;
    struct target_group *group;
    struct cpu_feed_state state;
    struct kernel_subscription *subscription;
    struct merger_source source;
    enum cpu_source chosen_source; /* the setting, as last seen */
    struct backoff retry;          /* after a refusal that was a shortage of ours */
    bool has_gaps;                 /* in its samples, so the process's total must tell what they miss */
    struct cpu_meter *meter;       /* NULL if the process is out of sight, or gone */
    int64_t read_ns;               /* of the latest reading */
    bool has_read_threads;         /* in that one */
    struct switch_meter switches;
    unsigned paced_readings; /* of those */
    bool are_switches_costly;
    bool is_shared; /* it has the events of the machine, or is getting them */
    struct cpu_pace pace;
    unsigned frequency_hz; /* of the subscription */
    bool is_pausing;       /* between two bursts */
    int64_t turn_ns;       /* when the burst or the pause began */
    int64_t sampled_ns;    /* in the burst before a pause */
    double pause_factor;   /* random, so that bursts keep step with nothing */
    struct random random;
};

const struct cpu_feed_state *cpu_feed_state(const struct cpu_feed *feed) {
    return &feed->state;
}

bool cpu_feed_describe_source(const struct cpu_feed *feed, struct error *note) {
    const char *start = "CPU samples come from the runtime, which can blame a method's caller.";
    enum cpu_source source = feed->context->settings.cpu_source;
    if (source == CPU_SOURCE_RUNTIME)
        error_set(note, -1, "%s With --cpu-source auto they come from the kernel, where it allows.", start);
    else if (feed->state.refusal.code != 0 && source == CPU_SOURCE_KERNEL)
        error_set(note, -1, "CPU samples should come from the kernel, but %s.", feed->state.refusal.text);
    else if (feed->state.refusal.code != 0)
        error_set(note, -1, "%s The kernel's are better, but %s.", start, feed->state.refusal.text);
    else
        return false;
    return true;
}

/* Kernel samples */

static void on_sample(void *context, const struct kernel_sample *sample) {
    struct cpu_feed *feed = context;
    feed->state.samples++;
    kernel_capture_push(feed->context->pipeline, &feed->source, sample, (struct address_range){0});
}

static void on_lost(void *context, uint64_t records, int64_t from_ns, int64_t until_ns) {
    struct cpu_feed *feed = context;
    struct event_loss loss = {records, FEED_BIT(FEED_KERNEL), from_ns, .until_ns = until_ns};
    struct event event = event_of_loss(until_ns, &loss);
    feed->state.samples_lost += records;
    merger_push(pipeline_merger(feed->context->pipeline), &feed->source, &event);
}

static void unsubscribe(struct cpu_feed *feed, int64_t now_ns) {
    kernel_sampler_drain(target_group_kernel(feed->group));
    kernel_sampler_unsubscribe(feed->subscription);
    feed->subscription = NULL;
    feed->state.is_starting = feed->is_pausing = false;
    feed->pace = (struct cpu_pace){0};
    feed->source.settled_ns = NEVER;
    pipeline_unlisten(feed->context->pipeline, now_ns, feed->source.id);
}

static struct cpu_pace pace_for(const struct cpu_feed *feed, double switches_per_second) {
    bool keeps_events = feed->subscription != NULL && kernel_subscription_keeps_events(feed->subscription);
    return cpu_pace_for(&(struct cpu_pace_input){&feed->context->settings,
                                                 feed->context->overhead,
                                                 {switches_per_second, feed->state.busy_cores},
                                                 feed->pace.share > 0,
                                                 keeps_events});
}

static void subscribe(struct cpu_feed *feed, int64_t now_ns) {
    const struct target_context *context = feed->context;
    struct kernel_sink sink = {on_sample, on_lost, feed};
    feed->frequency_hz = pace_for(feed, 0).frequency_hz;
    struct kernel_request request = {context->candidate.proc_pid, feed->frequency_hz,
                                     context->settings.max_perf_descriptors, context->settings.cpu_machine_timer};
    backoff_extend(&feed->retry, now_ns, NS_PER_SECOND, LONGEST_RETRY_NS);
    feed->state.is_starting = kernel_sampler_subscribe(target_group_kernel(feed->group), &request, &sink,
                                                       &feed->subscription, &feed->state.refusal) == 0;
}

static void await_start(struct cpu_feed *feed, int64_t now_ns) {
    int code = kernel_subscription_check(feed->subscription, &feed->state.refusal);
    if (code < 0) {
        unsubscribe(feed, now_ns);
    } else if (code == 0) {
        feed->context->wake(feed->context->target);
    } else {
        feed->state.is_starting = false;
        feed->state.refusal.code = 0;
        feed->retry = (struct backoff){0};
        feed->turn_ns = now_ns;
        feed->paced_readings = 0;
        feed->source.settled_ns = MIN(feed->source.settled_ns, now_ns);
        pipeline_weigh_samples(feed->context->pipeline, now_ns, feed->pace.share > 0 ? 1 / feed->pace.share : 1);
        pipeline_listen(feed->context->pipeline, now_ns, feed->source.id, FEED_BIT(FEED_KERNEL));
    }
}

/* A pause follows the pace as it is now, so a rise in load does not wait for the end of a long one. */
static int64_t turn_end_ns(const struct cpu_feed *feed) {
    if (!feed->is_pausing)
        return feed->turn_ns + feed->pace.burst_ns;
    double sampled_ns = (double)MIN(feed->sampled_ns, 2 * feed->pace.burst_ns);
    return feed->turn_ns + (int64_t)(sampled_ns * (1 / feed->pace.share - 1) * feed->pause_factor);
}

static void end_burst(struct cpu_feed *feed, int64_t now_ns) {
    kernel_subscription_pause(feed->subscription);
    pipeline_unlisten(feed->context->pipeline, now_ns, feed->source.id);
    feed->is_pausing = true;
    feed->sampled_ns = now_ns - feed->turn_ns;
    feed->turn_ns = now_ns;
    feed->pause_factor = 0.5 + random_fraction(&feed->random);
}

static void resume(struct cpu_feed *feed) {
    feed->frequency_hz = feed->pace.frequency_hz;
    kernel_subscription_resume(feed->subscription, feed->frequency_hz);
    feed->state.is_starting = feed->is_pausing;
    feed->is_pausing = false;
}

/* Follows each reading of the switches. The events of the machine cost nothing at a switch. */
static void share_if_allowed(struct cpu_feed *feed) {
    bool was_costly = feed->are_switches_costly;
    feed->paced_readings = feed->switches.readings;
    feed->are_switches_costly =
        cpu_pace_is_costly((struct switch_load){feed->switches.per_second, feed->state.busy_cores}, was_costly);
    if (was_costly && !feed->are_switches_costly)
        kernel_subscription_narrow(feed->subscription);
    feed->is_shared =
        feed->are_switches_costly &&
        kernel_subscription_widen(feed->subscription, cpu_pace_shared_frequency(&feed->context->settings));
}

static void step_pace(struct cpu_feed *feed, int64_t now_ns) {
    bool was_in_bursts = feed->pace.share > 0;
    switch_meter_step(&feed->switches, feed->context, feed->state.threads, feed->state.busy_cores, now_ns);
    if (feed->context->settings.cpu_machine_timer && !was_in_bursts &&
        (feed->paced_readings != feed->switches.readings || feed->switches.per_second == 0))
        share_if_allowed(feed);
    feed->pace = pace_for(feed, feed->is_shared ? 0 : feed->switches.per_second);
    if (feed->pace.share == 0) {
        if (feed->is_pausing || feed->frequency_hz != feed->pace.frequency_hz)
            resume(feed);
    } else if (!was_in_bursts) {
        feed->turn_ns = now_ns;
        end_burst(feed, now_ns); /* and at once anew, at the other frequency */
    } else if (now_ns >= turn_end_ns(feed) && feed->is_pausing) {
        resume(feed);
    } else if (now_ns >= turn_end_ns(feed)) {
        end_burst(feed, now_ns);
    }
}

static void step_kernel(struct cpu_feed *feed, bool wants_cpu, int64_t now_ns) {
    enum cpu_source source = feed->context->settings.cpu_source;
    if (source != feed->chosen_source)
        feed->state.refusal.code = 0;
    feed->chosen_source = source;
    bool wants_kernel = wants_cpu && source != CPU_SOURCE_RUNTIME;
    if (feed->subscription != NULL && !wants_kernel)
        unsubscribe(feed, now_ns);
    if (feed->subscription != NULL && !feed->state.is_starting)
        step_pace(feed, now_ns);
    if (feed->subscription == NULL && wants_kernel &&
        target_may_retry(feed->context, &feed->state.refusal, &feed->retry, now_ns))
        subscribe(feed, now_ns);
    if (feed->state.is_starting)
        await_start(feed, now_ns);
    if (feed->subscription != NULL)
        feed->source.settled_ns = MAX(feed->source.settled_ns, target_group_drained_ns(feed->group));
    /* A window that has bursts for a part of its time needs the total for all of it. */
    bool may_get_bursts = feed->context->overhead < 1 || !feed->context->one_window;
    if (feed->context->phase.stopped_ns == 0)
        feed->has_gaps =
            feed->subscription != NULL && (may_get_bursts || kernel_subscription_has_gaps(feed->subscription));
    feed->state.burst_share = feed->pace.share;
    feed->state.cost = feed->pace.cost;
    feed->state.is_from_kernel =
        source == CPU_SOURCE_KERNEL || (source == CPU_SOURCE_AUTO && feed->state.refusal.code == 0);
}

/* CPU time */

static void on_reading(void *context, const struct cpu_reading *reading) {
    struct cpu_feed *feed = context;
    if (reading == NULL) {
        cpu_meter_close(feed->meter);
        feed->meter = NULL;
        pipeline_expect_thread_times(feed->context->pipeline, false);
    } else {
        feed->read_ns = reading->time_ns;
        feed->has_read_threads = reading->has_threads;
        feed->state.threads = reading->threads;
        if (reading->busy_cores >= 0) {
            feed->state.busy_cores = reading->busy_cores;
            feed->state.load_read_ns = reading->time_ns;
        }
        if (reading->used != NULL && (reading->used->threads != NULL || feed->has_gaps))
            pipeline_add_thread_times(feed->context->pipeline, reading->used);
    }
    if (feed->context->phase.stopped_ns != 0)
        feed->context->wake(feed->context->target);
}

static int64_t reading_interval(const struct cpu_feed *feed, bool by_thread, int64_t now_ns) {
    if (now_ns - feed->context->phase.started_ns < NS_PER_SECOND)
        return SHORT_INTERVAL_NS;
    if (!by_thread || feed->state.busy_cores < BUSY_CORES)
        return READING_INTERVAL_NS;
    return CLAMP(feed->state.threads * INTERVAL_PER_THREAD_NS, SHORT_INTERVAL_NS, READING_INTERVAL_NS);
}

static void step_meter(struct cpu_feed *feed, bool by_thread, int64_t now_ns) {
    pipeline_expect_thread_times(feed->context->pipeline, by_thread && feed->meter != NULL);
    bool is_due = now_ns - feed->read_ns >= reading_interval(feed, by_thread, now_ns);
    /* A change of source needs a reading on either side of it. */
    bool is_changing = by_thread != feed->has_read_threads;
    if (feed->meter != NULL && (is_due || is_changing))
        cpu_meter_read(feed->meter, by_thread);
}

bool cpu_feed_covers(struct cpu_feed *feed, int64_t time_ns) {
    if (feed->meter == NULL || feed->read_ns >= time_ns || (!feed->has_read_threads && !feed->has_gaps))
        return true;
    cpu_meter_read(feed->meter, feed->has_read_threads);
    return false;
}

int64_t cpu_feed_step(struct cpu_feed *feed, bool wants_cpu, int64_t now_ns) {
    step_kernel(feed, wants_cpu, now_ns);
    if (feed->context->phase.stopped_ns != 0)
        (void)cpu_feed_covers(feed, feed->context->phase.stopped_ns);
    else
        step_meter(feed, wants_cpu && !feed->state.is_from_kernel, now_ns);
    return feed->pace.share > 0 && !feed->state.is_starting ? turn_end_ns(feed) : NEVER;
}

struct cpu_feed *cpu_feed_new(const struct target_context *context, struct target_group *group) {
    struct cpu_feed *feed = malloc(sizeof *feed);
    if (feed == NULL)
        return NULL;
    *feed =
        (struct cpu_feed){context, group, .state.is_from_kernel = context->settings.cpu_source != CPU_SOURCE_RUNTIME,
                          .random = {(uint64_t)context->phase.started_ns}};
    merger_add_source(pipeline_merger(context->pipeline), &feed->source, NEVER);
    if (context->candidate.proc_pid != 0)
        feed->meter =
            cpu_meter_new(context->loop, context->candidate.proc_pid, context->candidate.start_ticks, on_reading, feed);
    return feed;
}

void cpu_feed_free(struct cpu_feed *feed) {
    if (feed == NULL)
        return;
    kernel_sampler_unsubscribe(feed->subscription);
    cpu_meter_close(feed->meter);
    switch_meter_close(&feed->switches);
    merger_remove_source(pipeline_merger(feed->context->pipeline), &feed->source);
    free(feed);
}
