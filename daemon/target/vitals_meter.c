#include "daemon/target/vitals_meter.h"

#include "base/macros.h"
#include "base/side_job.h"
#include "daemon/collect/runtime_vitals.h"
#include "daemon/target/usage_vitals.h"

#include <stdlib.h>

#define SHORTEST_INTERVAL_NS (500 * NS_PER_MS)
#define COUNTER_LAG_NS NS_PER_SECOND /* from a counter's time until we have read it, as a rule at most */
#define FRESH_NS (2 * VITALS_INTERVAL_NS + 2 * COUNTER_LAG_NS)
#define POOL_WATCH_NS NS_PER_MINUTE /* after the last sign of starvation */

struct vitals_meter {
    const struct target_context *context;
    struct vitals latest;
    int64_t read_ns[VITAL_COUNT];

    struct side_job *job;
    struct usage usage;
    int64_t asked_ns;

    struct counter_memory counters;
    bool has_new_counters;
    double pool_threads; /* at the counters before */
    uint32_t pool_goal;
    int64_t pool_watch_until_ns;

    struct event_totals totals; /* as of `totalled_ns` */
    int64_t totalled_ns;
    int64_t paused_ns; /* these three run on */
    int64_t longest_pause_ns;
    int64_t starvations;
};

struct usage_job {
    struct vitals_meter *meter;
    pid_t pid;
    uint64_t start_ticks;
    struct usage usage;
};

static void record(struct vitals_meter *meter, const struct vitals *read, int64_t time_ns) {
    for (enum vital vital = 0; vital < VITAL_COUNT && meter->context->settings.vitals; vital++) {
        if (!vitals_have(read, vital))
            continue;
        collect_reading(pipeline_context(meter->context->pipeline), vital_info(vital)->name, time_ns,
                        read->values[vital]);
        vitals_set(&meter->latest, vital, read->values[vital]);
        meter->read_ns[vital] = time_ns;
    }
}

static int64_t interval_of(const struct vitals_meter *meter) {
    return CLAMP(meter->context->settings.window_ns, SHORTEST_INTERVAL_NS, VITALS_INTERVAL_NS);
}

/* Events */

static void on_counter(struct vitals_meter *meter, const struct event *event) {
    struct vitals read = {0};
    vitals_of_counter(&meter->counters, event, &read);
    record(meter, &read, event->body.time_ns);
    meter->has_new_counters |= vitals_have(&read, VITAL_POOL_ITEMS);
}

static void on_event(void *state, const struct collect_context *shared, enum feed feed, const struct event *event) {
    struct vitals_meter *meter = state;
    if (feed == FEED_COLLECTIONS) {
        int64_t paused_ns = gc_stats_totals(shared->gc)->pause_ns; /* an event ends at most one pause */
        if (paused_ns > meter->paused_ns && meter->paused_ns >= 0)
            meter->longest_pause_ns = MAX(meter->longest_pause_ns, paused_ns - meter->paused_ns);
        meter->paused_ns = paused_ns;
    } else if (feed == FEED_THREAD_POOL) {
        if (!pool_adjustment_is_starvation(event, &meter->pool_goal))
            return;
        meter->starvations++;
        meter->pool_watch_until_ns = event->body.time_ns + POOL_WATCH_NS;
    } else {
        on_counter(meter, event);
    }
}

/* By the merger's time. The last reading is taken just inside the last window. */
static void total_events(struct vitals_meter *meter) {
    const struct target_phase *phase = &meter->context->phase;
    bool is_last = phase->stopped_ns != 0 && phase->merged_ns >= phase->stopped_ns;
    int64_t time_ns = is_last ? phase->stopped_ns - 1 : phase->merged_ns;
    if (time_ns - meter->totalled_ns < (is_last ? NS_PER_MS : interval_of(meter)))
        return;
    const struct collect_context *shared = pipeline_context(meter->context->pipeline);
    struct event_totals totals = {
        .gc_feed = feeds_totals(&shared->feeds, FEED_COLLECTIONS, time_ns),
        .gc = *gc_stats_totals(shared->gc),
        .causes = *gc_stats_causes(shared->gc),
        .longest_pause_ns = meter->longest_pause_ns,
        .pool_feed = feeds_totals(&shared->feeds, FEED_THREAD_POOL, time_ns),
        .starvations = meter->starvations,
    };
    struct vitals read = {0};
    vitals_of_events(&meter->totals, &totals, &read);
    record(meter, &read, time_ns);
    meter->totals = totals;
    meter->totalled_ns = time_ns;
    meter->longest_pause_ns = 0;
}

/* /proc */

static void read_usage(void *state) {
    struct usage_job *job = state;
    (void)usage_read(job->pid, job->start_ticks, &job->usage);
}

static void take_usage(void *state) {
    struct usage_job *job = state;
    struct vitals_meter *meter = job->meter;
    meter->job = NULL;
    if (job->usage.time_ns == 0)
        return;
    bool knows_managed = vitals_have(&meter->latest, VITAL_COMMITTED) &&
                         job->usage.time_ns - meter->read_ns[VITAL_COMMITTED] < COUNTER_LAG_NS;
    struct vitals read = {0};
    vitals_of_usage(&meter->usage, &job->usage, knows_managed ? meter->latest.values[VITAL_COMMITTED] : -1, &read);
    record(meter, &read, job->usage.time_ns);
    usage_free(&meter->usage);
    meter->usage = job->usage;
    job->usage = (struct usage){0};
}

static void release_usage(void *state) {
    usage_free(&((struct usage_job *)state)->usage);
    free(state);
}

/* Native memory is a difference between /proc and a counter, so where counters come, they set the pace. */
static bool is_usage_due(const struct vitals_meter *meter, int64_t now_ns) {
    int64_t interval_ns = interval_of(meter);
    if (meter->has_new_counters)
        return now_ns - meter->asked_ns >= SHORTEST_INTERVAL_NS / 2;
    bool has_counters = pipeline_context(meter->context->pipeline)->feeds.states[FEED_COUNTERS].source != 0;
    if (interval_ns == VITALS_INTERVAL_NS && has_counters)
        interval_ns += COUNTER_LAG_NS;
    return now_ns - meter->asked_ns >= interval_ns;
}

static void ask_usage(struct vitals_meter *meter, int64_t now_ns) {
    static const struct side_job_calls calls = {read_usage, take_usage, release_usage};
    const struct candidate *process = &meter->context->candidate;
    struct usage_job *job = meter->job == NULL && is_usage_due(meter, now_ns) ? malloc(sizeof *job) : NULL;
    if (job == NULL)
        return;
    *job = (struct usage_job){meter, process->proc_pid, .start_ticks = process->start_ticks};
    meter->asked_ns = now_ns;
    meter->job = side_job_start(meter->context->loop, &calls, job);
}

static void take_counters(struct vitals_meter *meter, int64_t now_ns) {
    if (pool_looks_starved(&meter->latest, meter->pool_threads))
        meter->pool_watch_until_ns = now_ns + POOL_WATCH_NS;
    meter->pool_threads = meter->latest.values[VITAL_POOL_THREADS];
    if (meter->context->candidate.proc_pid == 0 && meter->counters.resident_bytes > 0) {
        struct vitals read = {0};
        vitals_set(&read, VITAL_RESIDENT, meter->counters.resident_bytes);
        record(meter, &read, meter->context->phase.merged_ns);
    }
}

void vitals_meter_step(struct vitals_meter *meter, int64_t now_ns) {
    const struct target_context *context = meter->context;
    if (!context->phase.has_begun)
        return;
    total_events(meter);
    if (!context->settings.vitals)
        usage_free(&meter->usage);
    else if (target_is_running(context) && context->candidate.proc_pid != 0)
        ask_usage(meter, now_ns);
    if (meter->has_new_counters)
        take_counters(meter, now_ns);
    meter->has_new_counters = false;
    if (now_ns >= meter->pool_watch_until_ns)
        meter->pool_watch_until_ns = 0;
}

bool vitals_meter_wants_pool_events(const struct vitals_meter *meter) {
    return meter->pool_watch_until_ns != 0;
}

struct vitals vitals_meter_latest(const struct vitals_meter *meter, int64_t now_ns) {
    struct vitals fresh = {0};
    for (enum vital vital = 0; vital < VITAL_COUNT && meter->context->settings.vitals; vital++)
        if (vitals_have(&meter->latest, vital) && now_ns - meter->read_ns[vital] < FRESH_NS)
            vitals_set(&fresh, vital, meter->latest.values[vital]);
    return fresh;
}

struct vitals_meter *vitals_meter_new(const struct target_context *context) {
    struct vitals_meter *meter = malloc(sizeof *meter);
    if (meter == NULL)
        return NULL;
    *meter = (struct vitals_meter){context, .totalled_ns = context->phase.started_ns};
    pipeline_observe(context->pipeline,
                     FEED_BIT(FEED_COLLECTIONS) | FEED_BIT(FEED_COUNTERS) | FEED_BIT(FEED_REQUEST_COUNTERS) |
                         FEED_BIT(FEED_THREAD_POOL),
                     on_event, meter);
    return meter;
}

void vitals_meter_free(struct vitals_meter *meter) {
    if (meter == NULL)
        return;
    pipeline_observe(meter->context->pipeline, 0, NULL, NULL);
    side_job_abandon(meter->job);
    usage_free(&meter->usage);
    free(meter);
}
