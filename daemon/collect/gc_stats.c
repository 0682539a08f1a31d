#include "daemon/collect/gc_stats.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/profile/process.h"
#include "nettrace/runtime_events.h"

#include <stdlib.h>

/* Sizes come from the target. Capped at this, no sum below can overflow. */
#define SIZE_CAP (INT64_C(1) << 56)

/* The sampler and the collector take turns to suspend the application, and announce themselves before their turn has
 * come. Only the events from the end of a suspension to the beginning of the restart are under the runtime's lock. */
enum pause_state { RUNNING, SUSPENDING, SUSPENDED, RESTARTING };

struct pause {
    enum pause_state state;
    uint64_t thread_id; /* whose event comes next; a server collection may be restarted by another thread */
    int64_t start_ns;
};

/* A generation that new objects enter. What it gained between two collections was allocated. */
struct nursery {
    bool known;       /* whether `baseline` is */
    int64_t baseline; /* in use after the previous collection */
    int64_t before;   /* these two are summed over the heaps that have reported on the latest collection */
    int64_t after;
    int64_t counted;
};

static const enum runtime_generation nursery_generations[] = {RUNTIME_GENERATION_0, RUNTIME_GENERATION_LARGE,
                                                              RUNTIME_GENERATION_PINNED};

struct gc_stats {
    struct gc_summary totals;
    struct gc_causes causes;
    struct pause pause;
    bool blocking_open;
    bool last_start_was_background;
    /* Of the collection that the heaps are reporting on: */
    bool history_whole;
    bool history_background;
    bool history_overtaken; /* by a collection nested in it, which has accounted for its sizes before */
    struct nursery nurseries[ARRAY_LENGTH(nursery_generations)];
};

struct gc_stats *gc_stats_new(void) {
    return calloc(1, sizeof(struct gc_stats));
}

void gc_stats_free(struct gc_stats *stats) {
    free(stats);
}

static bool end_pause(struct pause *pause, int64_t time_ns, struct gc_summary *change) {
    pause->state = RUNNING;
    int64_t length = MAX(time_ns - pause->start_ns, 0);
    *change = (struct gc_summary){.pauses = 1, .pause_ns = length, .longest_pause_ns = length};
    return true;
}

static bool begin_pause(struct pause *pause, const struct runtime_payload *payload, int64_t time_ns, uint64_t thread_id,
                        struct gc_summary *change) {
    struct runtime_gc_suspend suspend;
    if (!runtime_gc_suspend_decode(payload, &suspend) ||
        (suspend.reason != RUNTIME_SUSPEND_GC && suspend.reason != RUNTIME_SUSPEND_GC_PREPARATION))
        return false;
    bool ended = pause->state == RESTARTING && end_pause(pause, time_ns, change);
    *pause = (struct pause){.state = SUSPENDING, .thread_id = thread_id, .start_ns = time_ns};
    return ended;
}

static enum gc_cause cause_of(uint32_t reason) {
    static const enum gc_cause CAUSES[] = {
        GC_CAUSE_SMALL,      /* allocation */
        GC_CAUSE_INDUCED,    /* GC.Collect */
        GC_CAUSE_LOW_MEMORY, /* on the machine */
        GC_CAUSE_OTHER,      /* empty */
        GC_CAUSE_LARGE,      /* allocation */
        GC_CAUSE_LOW_MEMORY, /* out of space for a small object */
        GC_CAUSE_LOW_MEMORY, /* and for a large one */
        GC_CAUSE_INDUCED,    /* but not forced */
        GC_CAUSE_OTHER,      /* stress */
        GC_CAUSE_LOW_MEMORY, /* blocking */
        GC_CAUSE_INDUCED,    /* compacting */
        GC_CAUSE_LOW_MEMORY, /* told by the host */
        GC_CAUSE_LOW_MEMORY, /* the full collection of provisional mode, which high memory load brings on */
        GC_CAUSE_LOW_MEMORY, /* told by the host, blocking */
    };
    enum { REASON_INDUCED_AGGRESSIVE = 17 };
    if (reason < ARRAY_LENGTH(CAUSES))
        return CAUSES[reason];
    return reason == REASON_INDUCED_AGGRESSIVE ? GC_CAUSE_INDUCED : GC_CAUSE_OTHER;
}

bool gc_event_is_induction(uint32_t event_id, const struct runtime_payload *payload) {
    struct cursor fields = cursor_over(payload->bytes, payload->size);
    return event_id == RUNTIME_EVENT_GC_TRIGGERED && cause_of(cursor_u32(&fields)) == GC_CAUSE_INDUCED;
}

bool gc_event_is_of_pause(uint32_t event_id) {
    return event_id == RUNTIME_EVENT_GC_SUSPEND_BEGIN || event_id == RUNTIME_EVENT_GC_SUSPEND_END ||
           event_id == RUNTIME_EVENT_GC_RESTART_BEGIN || event_id == RUNTIME_EVENT_GC_RESTART_END;
}

static void start_collection(struct gc_stats *stats, const struct runtime_payload *payload) {
    struct runtime_gc_start start;
    if (!runtime_gc_start_decode(payload, &start))
        return;
    stats->causes.collections[cause_of(start.reason)]++;
    stats->last_start_was_background = start.type == RUNTIME_GC_BACKGROUND;
    stats->blocking_open = !stats->last_start_was_background;
}

static bool end_collection(struct gc_stats *stats, const struct runtime_payload *payload, struct gc_summary *change) {
    struct runtime_gc_end end;
    if (!runtime_gc_end_decode(payload, &end))
        return false;
    stats->blocking_open = false;
    *change = (struct gc_summary){0};
    change->collections[MIN(end.depth, (uint32_t)GC_GEN2)] = 1;
    return true;
}

static int64_t capped(uint64_t size) {
    return (int64_t)MIN(size, (uint64_t)SIZE_CAP);
}

static bool read_heap_sizes(const struct runtime_payload *payload, struct gc_summary *change) {
    _Static_assert((int)GC_GENERATION_COUNT == (int)RUNTIME_GENERATION_COUNT, "the generations are in the same order");
    struct runtime_gc_heap_stats heap;
    if (!runtime_gc_heap_stats_decode(payload, &heap))
        return false;
    *change = (struct gc_summary){0};
    for (size_t i = 0; i < GC_GENERATION_COUNT; i++)
        change->heap_bytes[i] = capped(heap.size[i]);
    return true;
}

static int64_t add_used(int64_t sum, uint64_t size, uint64_t free_list, uint64_t free_objects) {
    return MIN(sum + MAX(capped(size) - capped(free_list) - capped(free_objects), 0), SIZE_CAP);
}

/* Heaps trade regions and come and go, so only sums over all of them can be compared. */
static void begin_history(struct gc_stats *stats) {
    for (size_t i = 0; i < ARRAY_LENGTH(stats->nurseries); i++) {
        struct nursery *nursery = &stats->nurseries[i];
        int64_t baseline = nursery->after;
        /* Generation 0 goes on filling during a background collection: only a fall in its size is the collector's. */
        if (stats->history_background && nursery_generations[i] == RUNTIME_GENERATION_0 && nursery->known)
            baseline = MIN(baseline, stats->history_overtaken ? nursery->baseline : nursery->before);
        *nursery = (struct nursery){.known = stats->history_whole, .baseline = baseline};
    }
    stats->history_whole = true;
    stats->history_background = !stats->blocking_open;
    stats->history_overtaken = stats->history_background && !stats->last_start_was_background;
}

static bool read_history(struct gc_stats *stats, const struct runtime_payload *payload, struct gc_summary *change) {
    struct runtime_gc_per_heap_history history;
    if (!runtime_gc_per_heap_history_decode(payload, &history))
        return false;
    if (history.heap_index == 0)
        begin_history(stats);
    *change = (struct gc_summary){0};
    for (size_t i = 0; i < ARRAY_LENGTH(stats->nurseries) && nursery_generations[i] < history.generation_count; i++) {
        const struct runtime_generation_history *sizes = &history.generations[nursery_generations[i]];
        struct nursery *nursery = &stats->nurseries[i];
        nursery->before =
            add_used(nursery->before, sizes->size_before, sizes->free_list_before, sizes->free_objects_before);
        nursery->after = add_used(nursery->after, sizes->size_after, sizes->free_list_after, sizes->free_objects_after);
        if (!nursery->known || stats->history_overtaken)
            continue;
        int64_t gained = MAX(nursery->before - nursery->baseline, 0);
        change->allocated_bytes += gained - nursery->counted;
        if (nursery_generations[i] == RUNTIME_GENERATION_LARGE)
            (void)__builtin_add_overflow(stats->causes.large_allocated_bytes, gained - nursery->counted,
                                         &stats->causes.large_allocated_bytes);
        nursery->counted = gained;
    }
    return change->allocated_bytes > 0;
}

static bool take_event(struct gc_stats *stats, uint32_t event_id, const struct runtime_payload *payload,
                       int64_t time_ns, uint64_t thread_id, struct gc_summary *change) {
    struct pause *pause = &stats->pause;
    switch (event_id) {
    case RUNTIME_EVENT_GC_SUSPEND_BEGIN:
        return begin_pause(pause, payload, time_ns, thread_id, change);
    case RUNTIME_EVENT_GC_SUSPEND_END:
        if (pause->state == SUSPENDING && thread_id == pause->thread_id)
            pause->state = SUSPENDED;
        return false;
    case RUNTIME_EVENT_GC_RESTART_BEGIN:
        if (pause->state == SUSPENDED)
            *pause = (struct pause){.state = RESTARTING, .thread_id = thread_id, .start_ns = pause->start_ns};
        return false;
    case RUNTIME_EVENT_GC_RESTART_END:
        return pause->state == RESTARTING && thread_id == pause->thread_id && end_pause(pause, time_ns, change);
    case RUNTIME_EVENT_GC_START:
        start_collection(stats, payload);
        return false;
    case RUNTIME_EVENT_GC_END:
        return end_collection(stats, payload, change);
    case RUNTIME_EVENT_GC_HEAP_STATS:
        return read_heap_sizes(payload, change);
    case RUNTIME_EVENT_GC_PER_HEAP_HISTORY:
        return read_history(stats, payload, change);
    default:
        return false;
    }
}

bool gc_stats_feed(struct gc_stats *stats, uint32_t event_id, const struct runtime_payload *payload, int64_t time_ns,
                   uint64_t thread_id, struct gc_summary *change) {
    if (!take_event(stats, event_id, payload, time_ns, thread_id, change))
        return false;
    gc_summary_append(&stats->totals, change);
    return true;
}

void gc_stats_resync(struct gc_stats *stats) {
    *stats = (struct gc_stats){.totals = stats->totals, .causes = stats->causes};
}

const struct gc_summary *gc_stats_totals(const struct gc_stats *stats) {
    return &stats->totals;
}

const struct gc_causes *gc_stats_causes(const struct gc_stats *stats) {
    return &stats->causes;
}

bool gc_stats_paused(const struct gc_stats *stats) {
    return stats->pause.state == SUSPENDED;
}
