/* The collectors of allocations, the live heap, throws, lock waits and awaits, fed through a pipeline. */
#include "base/clock.h"
#include "config/settings.h"
#include "daemon/collect/pipeline.h"
#include "daemon/collect/task_event.h"
#include "daemon/target/limits.h"
#include "tests/unit/support/gc_events.h"
#include "tests/unit/support/suite.h"

enum { ROUNDS = 40, TICK_BYTES = 100000, WAIT_NS = 700, OBJECT_BYTES = 1000 };

#define TYPES                                                                                   \
    (PROFILE_BIT(PROFILE_ALLOC) | PROFILE_BIT(PROFILE_HEAP) | PROFILE_BIT(PROFILE_EXCEPTIONS) | \
     PROFILE_BIT(PROFILE_LOCKS))

struct process {
    struct pipeline *pipeline;
    struct merger_source source;
    int64_t time_ns;
    uint64_t stack[2];
};

static void emit_as(struct process *process, struct nettrace_metadata metadata, struct gc_event payload) {
    struct event event = {.kind = EVENT_TRACED,
                          .pointer_size = 8,
                          .body = {.metadata = &metadata,
                                   .time_ns = ++process->time_ns,
                                   .thread_id = 1,
                                   .capture_thread_id = 1,
                                   .payload = payload.bytes,
                                   .payload_size = payload.size,
                                   .stack = process->stack,
                                   .stack_depth = ARRAY_LENGTH(process->stack)}};
    merger_push(pipeline_merger(process->pipeline), &process->source, &event);
    merger_flush(pipeline_merger(process->pipeline));
}

static void emit(struct process *process, struct gc_event payload) {
    emit_as(process, (struct nettrace_metadata){NETTRACE_PROVIDER_RUNTIME, payload.id, .version = payload.version},
            payload);
}

static void put_name(struct gc_event *event) {
    gc_event_put(event, 'T', 4);
}

static void allocate(struct process *process, uint64_t address) {
    struct gc_event tick = gc_event_of(RUNTIME_EVENT_ALLOCATION_TICK, (uint32_t[]){TICK_BYTES, 0}, 2);
    tick.version = 4;
    gc_event_put(&tick, TICK_BYTES, 8);
    gc_event_put(&tick, 0x77, 8);
    put_name(&tick);
    gc_event_put(&tick, 0, 4);
    gc_event_put(&tick, address, 8);
    gc_event_put(&tick, OBJECT_BYTES, 8);
    emit(process, tick);
}

static void throw_exception(struct process *process) {
    struct gc_event thrown = {.id = RUNTIME_EVENT_EXCEPTION_THROWN, .version = 1};
    put_name(&thrown);
    put_name(&thrown);
    thrown.size += 16;
    emit(process, thrown);
}

/* The wait for the handle lies inside the wait for the lock. */
static void wait_for_lock(struct process *process) {
    emit(process, (struct gc_event){.id = RUNTIME_EVENT_CONTENTION_START, .version = 1, .size = 3});
    emit(process, (struct gc_event){.id = RUNTIME_EVENT_WAIT_HANDLE_START, .size = 11});
    emit(process, (struct gc_event){.id = RUNTIME_EVENT_WAIT_HANDLE_STOP, .size = 2});
    process->time_ns += WAIT_NS - 3;
    emit(process, (struct gc_event){.id = RUNTIME_EVENT_CONTENTION_STOP, .size = 3});
}

/* Each round allocates two objects, of which one survives. */
static void run_round(struct process *process, uint32_t round) {
    uint64_t address = round * MIB;
    process->stack[0] = 0x1000 + round;
    process->stack[1] = 0x9000;
    allocate(process, address);
    allocate(process, address + OBJECT_BYTES);
    throw_exception(process);
    wait_for_lock(process);
    emit(process, gc_event_start(round, 0, RUNTIME_GC_BLOCKING));
    emit(process, gc_event_layout(0, address, MIB));
    emit(process, gc_event_moved(address, address + GIB, OBJECT_BYTES));
    emit(process, gc_event_end(round, 0));
}

/* NULL if that was reported to have run out of memory. */
static struct window_result *run(const struct settings *settings) {
    struct error err = {0};
    struct collect_limits limits = collect_limits_of(settings);
    struct process process = {.pipeline = pipeline_new(&limits, false, &err)};
    if (process.pipeline == NULL)
        return NULL;
    struct merger *merger = pipeline_merger(process.pipeline);
    merger_add_source(merger, &process.source, 0);
    pipeline_listen(process.pipeline, 0, process.source.id, FEED_ALL);
    struct window *window = pipeline_open_window(process.pipeline, 0, TYPES);
    struct window_result *result = NULL;
    if (window != NULL) {
        for (uint32_t round = 1; round <= ROUNDS; round++)
            run_round(&process, round);
        pipeline_close_window(process.pipeline, process.time_ns, window);
        merger_flush(merger);
        result = pipeline_finish_window(process.pipeline, window, &(struct process_identity){0}, 0, &err);
    }
    merger_remove_source(merger, &process.source);
    pipeline_free(process.pipeline);
    return result;
}

static int64_t total(const struct window_result *result, enum profile_type type) {
    return profile_total_value(result->profiles[type]);
}

START_TEST(totals_hold_whichever_allocation_fails) {
    struct settings settings;
    settings_init(&settings, COMMAND_CONVERT);
    bool failed = true;
    for (size_t nth = 1; failed; nth++) {
        fail_allocation(nth);
        struct window_result *result = run(&settings);
        failed = allocation_failed();
        fail_allocation(0);
        if (result == NULL) {
            ck_assert(failed);
            continue;
        }
        ck_assert_int_eq(total(result, PROFILE_ALLOC), 2 * ROUNDS * TICK_BYTES);
        ck_assert_int_eq(total(result, PROFILE_EXCEPTIONS), ROUNDS);
        ck_assert_int_eq(result->gc.collections[GC_GEN0], ROUNDS);
        /* These two keep state, and without memory for it they miss something. They never invent anything. */
        int64_t missed_bytes = ROUNDS * TICK_BYTES - total(result, PROFILE_HEAP);
        int64_t missed_ns = ROUNDS * WAIT_NS - total(result, PROFILE_LOCKS);
        ck_assert(failed ? missed_bytes >= 0 : missed_bytes == 0);
        ck_assert(failed ? missed_ns >= 0 && missed_ns <= WAIT_NS : missed_ns == 0);
        ck_assert(missed_bytes <= TICK_BYTES || profile_note_count(result->profiles[PROFILE_HEAP]) > 0);
        window_result_free(result);
    }
}
END_TEST

static void await_at(struct process *process, int64_t time_ns, uint32_t awaiter, uint32_t task) {
    enum { ASYNCHRONOUS = 2 };
    process->time_ns = time_ns - 1;
    emit_as(
        process,
        (struct nettrace_metadata){.id = TASK_WAIT_BEGIN_EVENT, .provider_name = NETTRACE_TASK_PROVIDER, .name = ""},
        gc_event_of(TASK_WAIT_BEGIN_EVENT, (uint32_t[]){0, 0, task, ASYNCHRONOUS, awaiter}, 5));
}

static void expect_awaits(struct pipeline *pipeline, struct window *window, int64_t end_ns, int64_t count,
                          int64_t value) {
    struct error err = {0};
    pipeline_close_window(pipeline, end_ns, window);
    merger_flush(pipeline_merger(pipeline));
    struct window_result *result = pipeline_finish_window(pipeline, window, &(struct process_identity){0}, 0, &err);
    ck_assert_int_eq(total(result, PROFILE_AWAIT), value);
    ck_assert_int_eq(profile_total_count(result->profiles[PROFILE_AWAIT]), count);
    window_result_free(result);
}

/* One chain waits all the time. Its first method is the leaf until 30 ms, and the slice is from 40 to 60. */
static void await_across_a_slice(bool has_event_in_slice) {
    struct settings settings;
    settings_init(&settings, COMMAND_CONVERT);
    struct error err = {0};
    struct collect_limits limits = collect_limits_of(&settings);
    struct process process = {.pipeline = pipeline_new(&limits, false, &err)};
    merger_add_source(pipeline_merger(process.pipeline), &process.source, 0);
    pipeline_listen(process.pipeline, 0, process.source.id, FEED_ALL);
    struct window *regular = pipeline_open_window(process.pipeline, 0, PROFILE_BIT(PROFILE_AWAIT));
    await_at(&process, 10 * NS_PER_MS, 1, 2);
    await_at(&process, 30 * NS_PER_MS, 2, 3);
    struct window *slice = pipeline_open_window(process.pipeline, 40 * NS_PER_MS, PROFILE_BIT(PROFILE_AWAIT));
    if (has_event_in_slice)
        await_at(&process, 50 * NS_PER_MS, 3, 4);
    expect_awaits(process.pipeline, slice, 60 * NS_PER_MS, 1 + has_event_in_slice, 20 * NS_PER_MS);
    expect_awaits(process.pipeline, regular, 100 * NS_PER_MS, 1, 90 * NS_PER_MS);
    merger_remove_source(pipeline_merger(process.pipeline), &process.source);
    pipeline_free(process.pipeline);
}

START_TEST(a_slice_gets_no_await_time_from_before_its_start) {
    await_across_a_slice(false);
    await_across_a_slice(true);
}
END_TEST

TEST_MAIN(totals_hold_whichever_allocation_fails, a_slice_gets_no_await_time_from_before_its_start)
