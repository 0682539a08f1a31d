#include "daemon/collect/runtime_vitals.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "nettrace/counter_event.h"

#include <math.h>
#include <string.h>

#define COUNTER_MEGABYTE 1e6

static const struct {
    const char *name;
    enum vital vital;
    double scale;
    bool is_increment;
} COUNTERS[] = {
    {"threadpool-thread-count", VITAL_POOL_THREADS, 1, false},
    {"threadpool-queue-length", VITAL_POOL_QUEUE, 1, false},
    {"threadpool-completed-items-count", VITAL_POOL_ITEMS, 1, true},
    {"time-in-jit", VITAL_JIT, 1e-3, true},
    {"exception-count", VITAL_EXCEPTIONS, 1, true},
    {"monitor-lock-contention-count", VITAL_LOCK_WAITS, 1, true},
    {"requests-per-second", VITAL_REQUESTS, 1, true},
    {"current-requests", VITAL_IN_FLIGHT, 1, false},
};

/* The counter is a total, so its first reading, and the first after a gap, say nothing of their interval. */
static void add_failures(struct counter_memory *memory, const struct counter_event *counter, int64_t time_ns,
                         struct vitals *out) {
    bool follows =
        memory->failed_requests_ns != 0 && time_ns - memory->failed_requests_ns < counter->interval_ns / 2 * 3;
    if (follows || memory->counts_from_zero || counter->value == 0)
        vitals_set(out, VITAL_REQUEST_ERRORS,
                   (counter->value - (follows ? memory->failed_requests : 0)) / clock_seconds(counter->interval_ns));
    memory->failed_requests = counter->value;
    memory->failed_requests_ns = time_ns;
}

/* It relies on the order in which a runtime gives its counters only to say more. */
static void add_counter(struct counter_memory *memory, const struct counter_event *counter, int64_t time_ns,
                        struct vitals *out) {
    for (size_t i = 0; i < ARRAY_LENGTH(COUNTERS); i++)
        if (strcmp(counter->name, COUNTERS[i].name) == 0)
            vitals_set(out, COUNTERS[i].vital,
                       counter->value * COUNTERS[i].scale /
                           (COUNTERS[i].is_increment ? clock_seconds(counter->interval_ns) : 1));
    if (strcmp(counter->name, "requests-per-second") == 0)
        memory->requests_in_interval = counter->value;
    else if (strcmp(counter->name, "total-requests") == 0)
        memory->counts_from_zero = counter->value <= memory->requests_in_interval;
    else if (strcmp(counter->name, "failed-requests") == 0)
        add_failures(memory, counter, time_ns, out);
    else if (strcmp(counter->name, "working-set") == 0)
        memory->resident_bytes = counter->value * COUNTER_MEGABYTE;
    else if (strcmp(counter->name, "gc-heap-size") == 0)
        memory->heap_bytes = counter->value * COUNTER_MEGABYTE;
    else if (strcmp(counter->name, "gc-committed") == 0) /* as of the latest collection, and 0 before the first */
        vitals_set(out, VITAL_COMMITTED, fmax(counter->value * COUNTER_MEGABYTE, memory->heap_bytes));
}

void vitals_of_counter(struct counter_memory *memory, const struct event *event, struct vitals *out) {
    struct counter_event counter;
    if (counter_event_decode(&event->body, &counter))
        add_counter(memory, &counter, event->body.time_ns, out);
}

/* NAN, which makes a rate absent, if the feed was hardly listened to or lost events. */
static double seconds_heard(struct feed_totals before, struct feed_totals now) {
    struct feed_totals between = feed_totals_since(now, before);
    return between.listened_ns >= VITALS_SHORTEST_RATE_NS && between.events_lost == 0
               ? clock_seconds(between.listened_ns)
               : NAN;
}

static double collections_between(const struct gc_summary *before, const struct gc_summary *now) {
    double sum = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(now->collections); i++)
        sum += vital_growth(before->collections[i], now->collections[i]);
    return sum;
}

void vitals_of_events(const struct event_totals *before, const struct event_totals *now, struct vitals *out) {
    vitals_set(out, VITAL_POOL_STARVATIONS,
               vital_growth(before->starvations, now->starvations) / seconds_heard(before->pool_feed, now->pool_feed));
    double seconds = seconds_heard(before->gc_feed, now->gc_feed);
    if (!isnan(seconds) || now->longest_pause_ns > 0)
        vitals_set(out, VITAL_LONGEST_PAUSE, clock_seconds(now->longest_pause_ns));
    vitals_set(out, VITAL_PAUSE, vital_growth(before->gc.pause_ns, now->gc.pause_ns) / NS_PER_SECOND / seconds);
    vitals_set(out, VITAL_COLLECTIONS, collections_between(&before->gc, &now->gc) / seconds);
    vitals_set(out, VITAL_FULL_COLLECTIONS,
               vital_growth(before->gc.collections[GC_GEN2], now->gc.collections[GC_GEN2]) / seconds);
    for (int cause = 0; cause < GC_CAUSE_COUNT; cause++)
        vitals_set(out, VITAL_GC_FOR_SMALL + cause,
                   vital_growth(before->causes.collections[cause], now->causes.collections[cause]) / seconds);
    if (isnan(seconds) || gc_summary_heap_bytes(&now->gc) <= 0)
        return; /* the rest is known only from collections */
    vitals_set(out, VITAL_HEAP, (double)gc_summary_heap_bytes(&now->gc));
    vitals_set(out, VITAL_LARGE_HEAP, (double)now->gc.heap_bytes[GC_LARGE_HEAP]);
    vitals_set(out, VITAL_ALLOCATED, vital_growth(before->gc.allocated_bytes, now->gc.allocated_bytes) / seconds);
    vitals_set(out, VITAL_LARGE_ALLOCATED,
               vital_growth(before->causes.large_allocated_bytes, now->causes.large_allocated_bytes) / seconds);
}

bool pool_adjustment_is_starvation(const struct event *event, uint32_t *wanted_threads) {
    enum { REASON_STARVATION = 6, REASON_BLOCKING = 8 }; /* the second is also given when the pool shrinks again */
    struct cursor fields = cursor_over(event->body.payload, event->body.payload_size);
    cursor_skip(&fields, sizeof(double)); /* the throughput */
    uint32_t threads = cursor_u32(&fields);
    uint32_t reason = cursor_u32(&fields);
    if (event->body.metadata->id != RUNTIME_EVENT_POOL_ADJUSTMENT || fields.failed)
        return false;
    bool has_grown = *wanted_threads != 0 && threads > *wanted_threads;
    *wanted_threads = threads;
    return reason == REASON_STARVATION || (reason == REASON_BLOCKING && has_grown);
}

bool pool_looks_starved(const struct vitals *latest, double threads_before) {
    enum { STEEP_GROWTH = 4 }; /* between two readings */
    if (!vitals_have(latest, VITAL_POOL_THREADS) || !vitals_have(latest, VITAL_POOL_QUEUE) ||
        !vitals_have(latest, VITAL_POOL_ITEMS))
        return false;
    double threads = latest->values[VITAL_POOL_THREADS];
    return vital_pool_is_sluggish(latest->values[VITAL_POOL_ITEMS], threads) &&
           (latest->values[VITAL_POOL_QUEUE] > 0 || threads >= threads_before + STEEP_GROWTH);
}
