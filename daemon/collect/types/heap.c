/* Sampled objects that are still alive, by type and by the stack that allocated them. The tracker follows the objects;
 * their stacks are kept here, so that they outlive windows. */
#include "base/macros.h"
#include "daemon/collect/allocation_events.h"
#include "daemon/collect/gc_stats.h"
#include "daemon/collect/heap_tracker.h"
#include "daemon/collect/kept_stacks.h"

#include <math.h>

struct heap_state {
    struct heap_tracker *tracker; /* NULL until the first event, and without memory */
    struct allocation_reader reader;
    struct kept_stacks stacks;
    int64_t collection_ns; /* of the latest event that the tracker was fed */
};

static void renumber(void *tracker, struct stack_copier *copier) {
    heap_tracker_renumber(tracker, stack_copier_copy, copier);
}

static void track(struct heap_state *heap, struct collect_context *context, const struct event *event) {
    struct allocation allocation;
    if (!allocation_read(&heap->reader, context, event, &allocation) || allocation.address == 0)
        return;
    if (kept_stacks_need_compaction(&heap->stacks, heap_tracker_count(heap->tracker)))
        kept_stacks_compact(&heap->stacks, context, renumber, heap->tracker);
    allocation.stack.activity = context->activity;
    double scale = context->feeds.states[FEED_ALLOCATIONS].limited ? context->burst_scale : 1;
    struct heap_sample sample = {allocation.address, allocation.size, allocation.objects * scale,
                                 allocation.bytes * scale, kept_stacks_add(&heap->stacks, &allocation.stack, 0)};
    struct error ignored; /* the object then counts as part of the rest of the heap */
    (void)heap_tracker_track(heap->tracker, &sample, &ignored);
}

static void follow_collection(struct heap_state *heap, const struct event *event, bool is_stale) {
    if (heap_tracker_needs_in_order(event->body.metadata->id)) {
        if (is_stale) {
            heap_tracker_reset(heap->tracker);
            return;
        }
        heap->collection_ns = event->body.time_ns;
    }
    struct runtime_payload payload = event_payload(event);
    struct error ignored; /* the tracker starts afresh, which the profile reports */
    (void)heap_tracker_feed(heap->tracker, event->body.metadata->id, &payload, &ignored);
}

static void on_event(void *state, struct collect_context *context, enum feed feed, const struct event *event) {
    struct heap_state *heap = state;
    if (heap->tracker == NULL) {
        heap->tracker = heap_tracker_new(context->limits.tracked_objects, (uint64_t)event->body.time_ns);
        kept_stacks_init(&heap->stacks, context);
    }
    if (heap->tracker == NULL)
        return;
    /* An event that missed its place among the collections speaks of addresses that have since changed. */
    bool is_stale = event->late && event->body.time_ns < heap->collection_ns;
    if (feed == FEED_ALLOCATIONS && !is_stale)
        track(heap, context, event);
    else if (feed != FEED_ALLOCATIONS)
        follow_collection(heap, event, is_stale);
}

static void on_gap(void *state, unsigned feeds) {
    struct heap_state *heap = state;
    if (heap->tracker != NULL && (feeds & (FEED_BIT(FEED_COLLECTIONS) | FEED_BIT(FEED_SURVIVAL))) != 0)
        heap_tracker_reset(heap->tracker);
}

struct survivor_sums {
    struct stack_copier copier;
    double spare_objects;
};

static int add_survivor(void *context, const struct heap_sample *sample) {
    struct survivor_sums *sums = context;
    double objects = sample->objects + sums->spare_objects;
    sums->spare_objects = objects - floor(objects);
    stack_table_add(sums->copier.table, stack_copier_copy(&sums->copier, sample->stack), (int64_t)objects,
                    llround(sample->bytes));
    return 0;
}

static void on_window_end(void *state, struct collect_context *context, struct window *window) {
    struct heap_state *heap = state;
    window->heap_bytes = gc_summary_heap_bytes(gc_stats_totals(context->gc));
    if (heap->tracker == NULL)
        return;
    window->heap_restarts = heap_tracker_resets(heap->tracker);
    struct survivor_sums sums = {.copier = kept_stacks_copier(&heap->stacks, window, PROFILE_HEAP)};
    heap_tracker_visit_survivors(heap->tracker, add_survivor, &sums);
    map_free(&sums.copier.copies);
}

static int finish(const struct collect_context *context, struct window *window, struct profile *profile,
                  struct error *err) {
    (void)context;
    window_describe_feed(window, FEED_ALLOCATIONS, profile);
    window_drain(window, &(struct window_drain){.burst_scale = 1}, profile);
    struct profile_info *info = profile_edit_info(profile);
    info->period = RUNTIME_ALLOCATION_SAMPLING_BYTES;
    info->events_lost = MAX(info->events_lost, window->events_lost[FEED_SURVIVAL]);
    info->unattributed_bytes = MAX(window->heap_bytes - profile_total_value(profile), 0);
    if (window->heap_restarts == 0)
        return 0;
    return profile_add_note(
        profile, "Tracking started afresh after lost events: older objects count as the rest of the heap.", err);
}

static size_t memory_bytes(const void *state) {
    const struct heap_state *heap = state;
    return (heap->tracker != NULL ? heap_tracker_memory_bytes(heap->tracker) : 0) +
           allocation_reader_bytes(&heap->reader) + kept_stacks_bytes(&heap->stacks);
}

static void release(void *state) {
    struct heap_state *heap = state;
    heap_tracker_free(heap->tracker);
    allocation_reader_free(&heap->reader);
    kept_stacks_free(&heap->stacks);
}

const struct collector HEAP_COLLECTOR = {
    .feeds = FEED_BIT(FEED_ALLOCATIONS) | FEED_BIT(FEED_COLLECTIONS) | FEED_BIT(FEED_SURVIVAL),
    .state_size = sizeof(struct heap_state),
    .on_event = on_event,
    .on_gap = on_gap,
    .on_window_end = on_window_end,
    .finish = finish,
    .memory_bytes = memory_bytes,
    .release = release,
};
