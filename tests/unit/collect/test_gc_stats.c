#include "daemon/collect/gc_stats.h"
#include "daemon/profile/process.h"
#include "tests/unit/support/gc_events.h"
#include "tests/unit/support/suite.h"

enum { WORKER = 1, SAMPLER, COLLECTOR };

static void feed(struct gc_stats *stats, struct gc_event event, int64_t time_ns, uint64_t thread) {
    struct runtime_payload payload = gc_event_payload(&event);
    struct gc_summary change;
    gc_stats_feed(stats, event.id, &payload, time_ns, thread, &change);
}

static void suspend(struct gc_stats *stats, uint32_t reason, int64_t time_ns, uint64_t thread) {
    feed(stats, gc_event_of(RUNTIME_EVENT_GC_SUSPEND_BEGIN, (uint32_t[]){reason, 0}, 2), time_ns, thread);
}

static void step(struct gc_stats *stats, uint32_t id, int64_t time_ns, uint64_t thread) {
    feed(stats, gc_event_of(id, NULL, 0), time_ns, thread);
}

struct used {
    uint64_t young_before, young_after, large_before, large_after;
};

/* Every generation also has 7 bytes of free list and 5 of free objects. */
static void report_heap(struct gc_stats *stats, uint32_t index, struct used used) {
    enum { INDEX_OFFSET = 70, COUNT_OFFSET = 82 };
    struct gc_event event = {.id = RUNTIME_EVENT_GC_PER_HEAP_HISTORY, .version = 3, .size = INDEX_OFFSET};
    gc_event_put(&event, index, 4);
    event.size = COUNT_OFFSET;
    gc_event_put(&event, RUNTIME_GENERATION_COUNT, 4);
    const uint64_t before[] = {used.young_before, 900, 900, used.large_before, 0};
    const uint64_t after[] = {used.young_after, 100, 100, used.large_after, 0};
    for (size_t i = 0; i < RUNTIME_GENERATION_COUNT; i++) {
        const uint64_t fields[10] = {before[i] + 12, 7, 5, after[i] + 12, 7, 5};
        for (size_t field = 0; field < ARRAY_LENGTH(fields); field++)
            gc_event_put(&event, fields[field], 8);
    }
    feed(stats, event, 0, COLLECTOR);
}

static void collect(struct gc_stats *stats, uint32_t number, const struct used *heaps, uint32_t count) {
    feed(stats, gc_event_start(number, 0, RUNTIME_GC_BLOCKING), 0, COLLECTOR);
    for (uint32_t i = 0; i < count; i++)
        report_heap(stats, i, heaps[i]);
    feed(stats, gc_event_end(number, 0), 0, COLLECTOR);
}

START_TEST(only_the_collectors_suspensions_are_pauses) {
    struct gc_stats *stats = gc_stats_new();
    suspend(stats, RUNTIME_SUSPEND_OTHER, 0, SAMPLER);
    suspend(stats, RUNTIME_SUSPEND_GC, 10, WORKER);
    step(stats, RUNTIME_EVENT_GC_SUSPEND_END, 11, SAMPLER);
    ck_assert(!gc_stats_paused(stats));
    step(stats, RUNTIME_EVENT_GC_RESTART_BEGIN, 12, SAMPLER);
    step(stats, RUNTIME_EVENT_GC_SUSPEND_END, 13, WORKER);
    step(stats, RUNTIME_EVENT_GC_RESTART_END, 14, SAMPLER);
    suspend(stats, RUNTIME_SUSPEND_OTHER, 50, SAMPLER);
    ck_assert(gc_stats_paused(stats));
    step(stats, RUNTIME_EVENT_GC_RESTART_BEGIN, 100, COLLECTOR);
    step(stats, RUNTIME_EVENT_GC_RESTART_END, 110, COLLECTOR);
    step(stats, RUNTIME_EVENT_GC_SUSPEND_END, 111, SAMPLER);
    step(stats, RUNTIME_EVENT_GC_RESTART_BEGIN, 500, SAMPLER);
    step(stats, RUNTIME_EVENT_GC_RESTART_END, 501, SAMPLER);

    suspend(stats, RUNTIME_SUSPEND_GC_PREPARATION, 1000, COLLECTOR);
    step(stats, RUNTIME_EVENT_GC_SUSPEND_END, 1001, COLLECTOR);
    step(stats, RUNTIME_EVENT_GC_RESTART_BEGIN, 1002, COLLECTOR);
    step(stats, RUNTIME_EVENT_GC_RESTART_END, 1030, COLLECTOR);
    ck_assert_int_eq(gc_stats_totals(stats)->pauses, 2);
    ck_assert_int_eq(gc_stats_totals(stats)->pause_ns, 130);
    ck_assert_int_eq(gc_stats_totals(stats)->longest_pause_ns, 100);
    gc_stats_free(stats);
}
END_TEST

START_TEST(no_pause_spans_lost_events) {
    struct gc_stats *stats = gc_stats_new();
    suspend(stats, RUNTIME_SUSPEND_GC, 0, WORKER);
    step(stats, RUNTIME_EVENT_GC_SUSPEND_END, 1, WORKER);
    gc_stats_resync(stats);
    step(stats, RUNTIME_EVENT_GC_RESTART_BEGIN, 9000, WORKER);
    step(stats, RUNTIME_EVENT_GC_RESTART_END, 9001, WORKER);
    ck_assert_int_eq(gc_stats_totals(stats)->pauses, 0);
    gc_stats_free(stats);
}
END_TEST

START_TEST(allocation_is_summed_over_heaps_that_trade_regions) {
    struct gc_stats *stats = gc_stats_new();
    collect(stats, 1, (struct used[]){{9999, 10, 500, 500}, {9999, 0, 0, 0}}, 2);
    ck_assert_int_eq(gc_stats_totals(stats)->allocated_bytes, 0);
    collect(stats, 2, (struct used[]){{1010, 0, 0, 0}, {2000, 0, 540, 100}}, 2);
    ck_assert_int_eq(gc_stats_totals(stats)->allocated_bytes, 3040);
    collect(stats, 3, (struct used[]){{1000, 0, 105, 105}}, 1);
    ck_assert_int_eq(gc_stats_totals(stats)->allocated_bytes, 4045);
    ck_assert_int_eq(gc_stats_totals(stats)->collections[GC_GEN0], 3);
    gc_stats_free(stats);
}
END_TEST

START_TEST(a_nested_collection_is_not_counted_twice) {
    struct gc_stats *stats = gc_stats_new();
    collect(stats, 1, &(struct used){0, 0, 0, 0}, 1);
    feed(stats, gc_event_start(2, 2, RUNTIME_GC_BACKGROUND), 0, WORKER);
    collect(stats, 3, &(struct used){1000, 0, 400, 400}, 1);
    feed(stats, gc_event_end(2, 2), 0, COLLECTOR);
    report_heap(stats, 0, (struct used){1000, 300, 400, 100});
    collect(stats, 4, &(struct used){1000, 0, 150, 150}, 1);
    ck_assert_int_eq(gc_stats_totals(stats)->allocated_bytes, 1400 + 1050);
    ck_assert_int_eq(gc_stats_totals(stats)->collections[GC_GEN2], 1);
    gc_stats_free(stats);
}
END_TEST

START_TEST(absurd_sizes_and_short_payloads_do_no_harm) {
    struct gc_stats *stats = gc_stats_new();
    for (uint32_t number = 1; number < 300; number++)
        collect(stats, number, &(struct used){UINT64_MAX - 12, 0, UINT64_MAX - 12, 0}, 1);
    for (uint32_t id = 0; id < 256; id++)
        feed(stats, (struct gc_event){.id = id, .size = 1}, 0, WORKER);
    feed(stats, gc_event_end(1, UINT32_MAX), 0, WORKER);
    ck_assert_int_eq(gc_stats_totals(stats)->collections[GC_GEN0], 299);
    ck_assert_int_eq(gc_stats_totals(stats)->collections[GC_GEN2], 1);
    gc_stats_free(stats);
}
END_TEST

TEST_MAIN(only_the_collectors_suspensions_are_pauses, no_pause_spans_lost_events,
          allocation_is_summed_over_heaps_that_trade_regions, a_nested_collection_is_not_counted_twice,
          absurd_sizes_and_short_payloads_do_no_harm)
