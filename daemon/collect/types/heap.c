/* Sampled objects that are still alive, by type and by the stack that allocated them. The tracker follows the objects;
 * their stacks are kept here, so that they outlive windows. */
#include "base/macros.h"
#include "daemon/collect/allocation_events.h"
#include "daemon/collect/gc_stats.h"
#include "daemon/collect/heap_tracker.h"

#include <math.h>
#include <stdlib.h>

struct object_stacks {
    struct frames frames;
    struct stack_table table;
};

struct heap_state {
    struct heap_tracker *tracker; /* NULL until the first event, and without memory */
    struct allocation_reader reader;
    struct object_stacks stacks;
    size_t compact_at_bytes;
    size_t tracked_since_compaction;
    int64_t collection_ns; /* of the latest event that the tracker was fed */
};

static void object_stacks_init(struct object_stacks *stacks, const struct collect_context *context) {
    frames_init(&stacks->frames, context->code.symbols, context->limits.stack_table_bytes);
    stack_table_init(&stacks->table, context->limits.stack_table_bytes);
    stacks->table.kept_leaves = 2;
}

static void object_stacks_free(struct object_stacks *stacks) {
    frames_free(&stacks->frames);
    stack_table_reset(&stacks->table);
}

static uint32_t copy_stack(const struct object_stacks *from, uint32_t id, struct frames *frames,
                           struct stack_table *table) {
    struct stack stack = stack_table_get(&from->table, id);
    uint32_t copy[FRAMES_MAX_DEPTH];
    for (size_t i = 0; i < stack.depth; i++)
        copy[i] = frames_copy(frames, &from->frames, stack.frames[i]);
    return stack_table_intern(table, copy, stack.depth);
}

/* Copies each stack once, however many objects share it. */
struct stack_copier {
    const struct object_stacks *from;
    struct frames *frames;
    struct stack_table *table;
    struct map copies;
    double spare_objects;
};

static uint32_t copy_once(void *context, uint32_t id) {
    struct stack_copier *copier = context;
    const uint64_t *known = map_find(&copier->copies, id);
    if (known != NULL)
        return (uint32_t)*known;
    uint32_t copy = copy_stack(copier->from, id, copier->frames, copier->table);
    (void)map_put(&copier->copies, id, copy);
    return copy;
}

/* Most sampled objects die young, and only this frees their stacks. */
static void compact(struct heap_state *heap, const struct collect_context *context) {
    struct object_stacks fresh;
    object_stacks_init(&fresh, context);
    struct stack_copier copier = {.from = &heap->stacks, .frames = &fresh.frames, .table = &fresh.table};
    heap_tracker_renumber(heap->tracker, copy_once, &copier);
    map_free(&copier.copies);
    object_stacks_free(&heap->stacks);
    heap->stacks = fresh;
    size_t used = stack_table_bytes(&fresh.table);
    heap->compact_at_bytes = MIN(used + MAX(used / 2, 256 * KIB), context->limits.stack_table_bytes / 4 * 3);
    heap->tracked_since_compaction = 0;
}

/* The second condition spreads the cost where the stacks in use fill the table. */
static bool is_compaction_due(const struct heap_state *heap) {
    return stack_table_bytes(&heap->stacks.table) > heap->compact_at_bytes &&
           heap->tracked_since_compaction > heap_tracker_count(heap->tracker) / 8;
}

static void track(struct heap_state *heap, struct collect_context *context, const struct event *event) {
    struct allocation allocation;
    if (!allocation_read(&heap->reader, context, event, &allocation) || allocation.address == 0)
        return;
    if (is_compaction_due(heap))
        compact(heap, context);
    heap->tracked_since_compaction++;
    uint32_t frames[FRAMES_MAX_DEPTH];
    allocation.stack.activity = context->activity;
    size_t depth = frames_of_stack(&heap->stacks.frames, &allocation.stack, frames);
    double scale = context->feeds.states[FEED_ALLOCATIONS].limited ? context->burst_scale : 1;
    struct heap_sample sample = {allocation.address, allocation.size, allocation.objects * scale,
                                 allocation.bytes * scale, stack_table_intern(&heap->stacks.table, frames, depth)};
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
        object_stacks_init(&heap->stacks, context);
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

static int add_survivor(void *context, const struct heap_sample *sample) {
    struct stack_copier *copier = context;
    double objects = sample->objects + copier->spare_objects;
    copier->spare_objects = objects - floor(objects);
    stack_table_add(copier->table, copy_once(copier, sample->stack), (int64_t)objects, llround(sample->bytes));
    return 0;
}

static void on_window_end(void *state, struct collect_context *context, struct window *window) {
    struct heap_state *heap = state;
    window->heap_bytes = gc_summary_heap_bytes(gc_stats_totals(context->gc));
    if (heap->tracker == NULL)
        return;
    window->heap_restarts = heap_tracker_resets(heap->tracker);
    struct stack_copier copier = {.from = &heap->stacks,
                                  .frames = &window->frames,
                                  .table = &window->stacks[PROFILE_HEAP][LISTENING_CONTINUOUSLY]};
    copier.table->kept_leaves = 2;
    heap_tracker_visit_survivors(heap->tracker, add_survivor, &copier);
    map_free(&copier.copies);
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
           allocation_reader_bytes(&heap->reader) + frames_bytes(&heap->stacks.frames) +
           stack_table_bytes(&heap->stacks.table);
}

static void release(void *state) {
    struct heap_state *heap = state;
    heap_tracker_free(heap->tracker);
    allocation_reader_free(&heap->reader);
    object_stacks_free(&heap->stacks);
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
