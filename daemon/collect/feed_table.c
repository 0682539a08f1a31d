#include "daemon/collect/feed_table.h"

#include "base/macros.h"
#include "daemon/collect/task_event.h"
#include "nettrace/request_events.h"
#include "nettrace/runtime_events.h"

#include <string.h>

#define IDS(...) \
    .event_ids = (const uint32_t[]){__VA_ARGS__}, .event_id_count = ARRAY_LENGTH(((const uint32_t[]){__VA_ARGS__}))
#define RUNTIME NETTRACE_RUNTIME_PROVIDER
#define INFORMATIONAL RUNTIME_LEVEL_INFORMATIONAL
#define VERBOSE RUNTIME_LEVEL_VERBOSE

/* Costs are from docs/performance.md. */
#define WALK_SECONDS 0.13e-6
#define COUNTER_SECONDS 60e-6

#define INTERVAL_ARGUMENT(seconds) "EventCounterIntervalSec=" #seconds
#define INTERVAL_OF(seconds) INTERVAL_ARGUMENT(seconds)
#define COUNTER_INTERVAL INTERVAL_OF(FEED_COUNTER_SECONDS)

enum { GC_JOIN_EVENT = 203 };
enum { DIAGNOSTIC_KEYWORD_EVENTS = 0x2, DIAGNOSTIC_KEYWORD_NO_SHORTCUTS = 0x800 };
enum {
    TASK_KEYWORD_TASKS = 0x2,
    TASK_KEYWORD_OPERATIONS = 0x8,
    TASK_KEYWORD_FLOW_ACTIVITY_IDS = 0x80,
    TASK_KEYWORD_ACTIVITY_CHANGES = 0x40000
};

/* clang-format off */
static const struct feed_info FEEDS[FEED_COUNT] = {
    [FEED_SAMPLER] = {1.5e-6, WALK_SECONDS, .allows_bursts = true, .requests = {
        {0, NETTRACE_SAMPLER_PROVIDER, 0, INFORMATIONAL, IDS(SAMPLER_EVENT_THREAD_SAMPLE)}}},
    [FEED_KERNEL] = {.allows_bursts = false}, /* daemon/target/cpu_pace.c has its costs and its bursts */
    [FEED_ALLOCATIONS] = {2.5e-6, WALK_SECONDS, .allows_bursts = true, .comes_from_any_thread = true, {
        /* At each collection, the GC works out its own level from whether the join event is on. */
        {VARIANT_ALLOCATION_TICKS, RUNTIME, RUNTIME_KEYWORD_GC, VERBOSE, IDS(RUNTIME_EVENT_ALLOCATION_TICK),
         .switch_id = GC_JOIN_EVENT},
        {VARIANT_ALLOCATION_SAMPLING, RUNTIME, RUNTIME_KEYWORD_ALLOCATION_SAMPLING, INFORMATIONAL,
         IDS(RUNTIME_EVENT_ALLOCATION_SAMPLED)},
        /* Both rates at once switch throttling off. */
        {VARIANT_EVERY_ALLOCATION, RUNTIME,
         RUNTIME_KEYWORD_OBJECT_ALLOCATION_HIGH | RUNTIME_KEYWORD_OBJECT_ALLOCATION_LOW | RUNTIME_KEYWORD_TYPE |
             RUNTIME_KEYWORD_TYPE_NAMES, INFORMATIONAL,
         IDS(RUNTIME_EVENT_OBJECT_ALLOCATION_HIGH, RUNTIME_EVENT_OBJECT_ALLOCATION_LOW, RUNTIME_EVENT_BULK_TYPE)}}},
    [FEED_EXCEPTIONS] = {3.5e-6, WALK_SECONDS, .allows_bursts = true, .comes_from_any_thread = true, {
        {0, RUNTIME, RUNTIME_KEYWORD_EXCEPTION, INFORMATIONAL, IDS(RUNTIME_EVENT_EXCEPTION_THROWN)}}},
    /* A lock event's cost drowns in the spinning before it, so it is taken to be that of an allocation event. */
    [FEED_LOCKS] = {2.5e-6, WALK_SECONDS, .allows_bursts = true, .comes_from_any_thread = true, {
        {0, RUNTIME, RUNTIME_KEYWORD_CONTENTION, INFORMATIONAL,
         IDS(RUNTIME_EVENT_CONTENTION_START, RUNTIME_EVENT_CONTENTION_STOP)},
        {VARIANT_WAIT_HANDLES, RUNTIME, RUNTIME_KEYWORD_WAIT_HANDLE, VERBOSE,
         IDS(RUNTIME_EVENT_WAIT_HANDLE_START, RUNTIME_EVENT_WAIT_HANDLE_STOP)}}},
    [FEED_COLLECTIONS] = {2e-6, WALK_SECONDS, .requests = {
        {0, RUNTIME, RUNTIME_KEYWORD_GC, INFORMATIONAL,
         IDS(RUNTIME_EVENT_GC_START, RUNTIME_EVENT_GC_END, RUNTIME_EVENT_GC_HEAP_STATS,
             RUNTIME_EVENT_GC_PER_HEAP_HISTORY, RUNTIME_EVENT_GC_SUSPEND_BEGIN, RUNTIME_EVENT_GC_SUSPEND_END,
             RUNTIME_EVENT_GC_RESTART_BEGIN, RUNTIME_EVENT_GC_RESTART_END, RUNTIME_EVENT_GC_TRIGGERED)}}},
    [FEED_SURVIVAL] = {.requests = {
        {0, RUNTIME, RUNTIME_KEYWORD_SURVIVAL, INFORMATIONAL,
         IDS(RUNTIME_EVENT_GC_SURVIVING_RANGES, RUNTIME_EVENT_GC_MOVED_RANGES, RUNTIME_EVENT_GC_GENERATION_RANGE)}}},
    [FEED_NAMES] = {.requests = {
        {0, RUNTIME, RUNTIME_KEYWORD_JIT | RUNTIME_KEYWORD_LOADER | RUNTIME_KEYWORD_IL_MAPS, VERBOSE,
         IDS(RUNTIME_EVENT_METHOD_LOAD_VERBOSE, RUNTIME_EVENT_METHOD_UNLOAD_VERBOSE, RUNTIME_EVENT_METHOD_UNLOAD,
             RUNTIME_EVENT_MODULE_LOAD, RUNTIME_EVENT_MODULE_UNLOAD, RUNTIME_EVENT_ASSEMBLY_LOAD,
             RUNTIME_EVENT_ASSEMBLY_UNLOAD, RUNTIME_EVENT_IL_MAP)},
        {VARIANT_THREAD_NUMBERS, RUNTIME, RUNTIME_KEYWORD_THREAD_LIVES, INFORMATIONAL,
         IDS(RUNTIME_EVENT_THREAD_CREATED)}}},
    [FEED_COUNTERS] = {COUNTER_SECONDS, .requests = {
        {0, "System.Runtime", 0, INFORMATIONAL, .arguments = COUNTER_INTERVAL}}},
    /* What each request pays for these is in daemon/target/request_feeds.c. */
    [FEED_REQUEST_COUNTERS] = {COUNTER_SECONDS, .requests = {
        {0, NETTRACE_HOSTING_PROVIDER, 0, FEED_LEAST_LEVEL, .arguments = COUNTER_INTERVAL,
         .event_name = "EventCounters"}}},
    [FEED_THREAD_POOL] = {2e-6, .requests = {
        {0, RUNTIME, RUNTIME_KEYWORD_THREADING, INFORMATIONAL, IDS(RUNTIME_EVENT_POOL_ADJUSTMENT)},
        {VARIANT_UNASKED, RUNTIME, IDS(RUNTIME_EVENT_WORKER_WAIT)}}},
    [FEED_AWAITS] = {4e-6, WALK_SECONDS, .allows_bursts = true, .comes_from_any_thread = true, {
        {0, NETTRACE_TASK_PROVIDER, TASK_KEYWORD_TASKS | TASK_KEYWORD_OPERATIONS | TASK_KEYWORD_FLOW_ACTIVITY_IDS, VERBOSE,
         IDS(TASK_WAIT_BEGIN_EVENT, TASK_WAIT_END_EVENT, TASK_OPERATION_BEGIN_EVENT, TASK_OPERATION_END_EVENT)}}},
    [FEED_REQUESTS] = {4e-6, 1.5 * WALK_SECONDS, .allows_bursts = true, .comes_from_any_thread = true, {
        {0, NETTRACE_HOSTING_PROVIDER, 0, .level = INFORMATIONAL},
        {0, NETTRACE_HTTP_PROVIDER, 0, .level = INFORMATIONAL}}},
    [FEED_REQUEST_DETAILS] = {.requests = {
        {0, NETTRACE_DIAGNOSTIC_PROVIDER, DIAGNOSTIC_KEYWORD_EVENTS | DIAGNOSTIC_KEYWORD_NO_SHORTCUTS, INFORMATIONAL,
         .arguments = REQUEST_DETAILS_ARGUMENTS}}},
    [FEED_ACTIVITY_IDS] = {.requests = {
        {0, NETTRACE_TASK_PROVIDER, TASK_KEYWORD_FLOW_ACTIVITY_IDS, INFORMATIONAL, .event_name = ""}}},
    [FEED_ACTIVITIES] = {.requests = {
        {0, NETTRACE_TASK_PROVIDER, TASK_KEYWORD_FLOW_ACTIVITY_IDS | TASK_KEYWORD_ACTIVITY_CHANGES,
         .level = INFORMATIONAL},
        {0, NETTRACE_HOSTING_PROVIDER, UINT64_MAX, .level = INFORMATIONAL}}},
};
/* clang-format on */

const struct feed_info *feed_info(enum feed feed) {
    return &FEEDS[feed];
}

unsigned feeds_with_bursts(void) {
    unsigned feeds = 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        feeds |= FEEDS[feed].allows_bursts ? FEED_BIT(feed) : 0;
    return feeds;
}

unsigned feeds_from_any_thread(void) {
    unsigned feeds = 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        feeds |= FEEDS[feed].comes_from_any_thread ? FEED_BIT(feed) : 0;
    return feeds;
}

static bool brings(const struct feed_request *request, const struct nettrace_metadata *metadata) {
    bool is_listed = request->event_id_count == 0;
    for (size_t i = 0; i < request->event_id_count; i++)
        is_listed |= request->event_ids[i] == metadata->id;
    return is_listed && strcmp(request->provider, metadata->provider_name) == 0 &&
           (request->event_name == NULL || strcmp(request->event_name, metadata->name) == 0);
}

enum feed feed_index_search(const struct nettrace_metadata *metadata) {
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        for (size_t i = 0; i < FEED_MAX_REQUESTS && FEEDS[feed].requests[i].provider != NULL; i++)
            if (brings(&FEEDS[feed].requests[i], metadata))
                return feed;
    return FEED_NONE;
}

void feed_index_init(struct feed_index *index) {
    for (uint32_t id = 0; id < sizeof index->of_runtime_event; id++)
        index->of_runtime_event[id] =
            feed_index_search(&(struct nettrace_metadata){.id = id, .provider_name = RUNTIME, .name = ""});
}
