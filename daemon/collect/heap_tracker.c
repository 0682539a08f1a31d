/* Regions change generation, so an object's generation cannot be told from the collections that it has survived. It is
 * read from the layout that follows the start of each collection. The objects in the generations being collected are
 * then on trial: those that no surviving or moved range covers by its end are dead.
 *
 * A background collection frees objects of any age, even some made while it runs, and ends with a walk that reports all
 * that is not free. Whatever the walk does not find is dead, but only what was old at the start has survived it.
 * Meanwhile the application and blocking collections go on, and put new objects where dead ones were. */
#include "daemon/collect/heap_tracker.h"

#include "base/error.h"
#include "base/macros.h"
#include "daemon/collect/heap_objects.h"
#include "nettrace/runtime_events.h"

#include <stdlib.h>

/* A background collection sweeps the young generations in the pause that ends its marking, and walks in a later one. */
enum background_phase { STARTING, MARKING, PAUSING, SWEPT, WALKED };

struct collection {
    bool open;
    bool has_layout;
    enum background_phase phase;
    uint32_t number; /* 0 if its start was not seen */
    uint32_t depth;
};

struct heap_tracker {
    struct heap_objects objects;
    struct collection blocking;
    struct collection background;
    struct collection *awaiting_layout; /* the same event also gives the layout after a collection */
    uint32_t last_number;               /* 0 if no collection has been seen */
    uint64_t resets;
};

struct heap_tracker *heap_tracker_new(size_t limit, uint64_t seed) {
    struct heap_tracker *tracker = malloc(sizeof *tracker);
    if (tracker != NULL)
        *tracker = (struct heap_tracker){.objects = {.limit = MAX(limit, 2), .random = {seed}}};
    return tracker;
}

void heap_tracker_free(struct heap_tracker *tracker) {
    if (tracker == NULL)
        return;
    heap_objects_free(&tracker->objects);
    free(tracker);
}

void heap_tracker_reset(struct heap_tracker *tracker) {
    tracker->objects.count = tracker->objects.sorted = 0;
    tracker->blocking = tracker->background = (struct collection){0};
    tracker->awaiting_layout = NULL;
    tracker->last_number = 0;
    tracker->resets++;
}

int heap_tracker_track(struct heap_tracker *tracker, const struct heap_sample *sample, struct error *err) {
    unsigned flags = tracker->background.phase == SWEPT ? FOLLOWS_SWEEP : 0;
    return sample->bytes < 1 || heap_objects_add(&tracker->objects, sample, flags) ? 0 : error_out_of_memory(err);
}

/* Between the sweep and the walk, new objects fill the gaps that young garbage left, and few of them are sampled.
 * Around those that are, an earlier object cannot be told from what has taken its place. Keeping it would blame live
 * bytes on whoever made the garbage. Gaps are filled by size and not in order, so the doubt reaches far. */
static void give_up_refilled(struct heap_objects *objects) {
    enum { REACH = 20 * RUNTIME_ALLOCATION_SAMPLING_BYTES, SURELY_SAMPLED = 3 * RUNTIME_ALLOCATION_SAMPLING_BYTES };
    size_t next = 0;
    for (size_t i = 0; i < objects->sorted; i++) {
        if ((objects->items[i].flags & (FOLLOWS_SWEEP | SURVIVOR)) != FOLLOWS_SWEEP)
            continue;
        uint64_t middle = objects->items[i].sample.address;
        for (; next < objects->sorted; next++) {
            struct heap_object *near = &objects->items[next];
            uint64_t distance = next < i ? middle - near->sample.address : near->sample.address - middle;
            if (next > i && distance >= REACH)
                break;
            if ((near->flags & (PREDATES_SWEEP | SURVIVOR)) == PREDATES_SWEEP && distance < REACH &&
                near->sample.size < SURELY_SAMPLED)
                near->flags |= DOUBTFUL;
        }
    }
    heap_objects_give_up_doubtful(objects);
}

static int tidy(struct heap_tracker *tracker, struct error *err) {
    if (!heap_objects_tidy(&tracker->objects)) {
        heap_tracker_reset(tracker);
        return error_out_of_memory(err);
    }
    if (tracker->background.phase == SWEPT)
        give_up_refilled(&tracker->objects);
    return 0;
}

static int start_collection(struct heap_tracker *tracker, const struct runtime_payload *payload, struct error *err) {
    struct runtime_gc_start start;
    if (!runtime_gc_start_decode(payload, &start))
        return 0;
    struct collection *collection = start.type == RUNTIME_GC_BACKGROUND ? &tracker->background : &tracker->blocking;
    bool missed_one = tracker->last_number != 0 && start.number != tracker->last_number + 1;
    if (missed_one || collection->open || tracker->blocking.open)
        heap_tracker_reset(tracker);
    tracker->last_number = start.number;
    *collection = (struct collection){.open = true, .number = start.number, .depth = start.depth};
    tracker->awaiting_layout = collection;
    return tidy(tracker, err);
}

static void note_suspension(struct collection *background, const struct runtime_payload *payload) {
    struct runtime_gc_suspend suspend;
    if (background->open && background->phase == MARKING && runtime_gc_suspend_decode(payload, &suspend) &&
        suspend.reason == RUNTIME_SUSPEND_GC_PREPARATION)
        background->phase = PAUSING;
}

static void note_restart(struct heap_tracker *tracker) {
    if (tracker->background.open && tracker->background.phase == STARTING)
        tracker->background.phase = MARKING;
    if (tracker->background.phase != PAUSING)
        return;
    tracker->background.phase = SWEPT;
    for (size_t i = 0; i < tracker->objects.count; i++)
        tracker->objects.items[i].flags |= PREDATES_SWEEP;
}

static void read_layout(struct heap_tracker *tracker, const struct runtime_payload *payload) {
    struct collection *collection = tracker->awaiting_layout;
    struct runtime_gc_generation_range range;
    if (collection == NULL || !runtime_gc_generation_range_decode(payload, &range))
        return;
    collection->has_layout = true;
    bool old = range.generation >= RUNTIME_GENERATION_2;
    bool background = collection == &tracker->background;
    if (background ? !old : MIN(range.generation, (uint32_t)RUNTIME_GENERATION_2) > collection->depth)
        return;
    struct heap_span span = heap_objects_find(&tracker->objects, range.start, range.used);
    for (size_t i = span.first; i < span.end; i++) {
        unsigned *flags = &tracker->objects.items[i].flags;
        if (background)
            *flags |= ON_BACKGROUND_TRIAL;
        else /* If an old object now lies among young ones, its region was freed and has been used again. */
            *flags |= *flags & ON_BACKGROUND_TRIAL ? DEAD : ON_TRIAL;
    }
}

/* An object that is not being collected, and lies where others are moved to, has been freed in the background. */
static void bury_under(struct heap_tracker *tracker, uint64_t base, uint64_t length) {
    struct heap_span span = heap_objects_find(&tracker->objects, base, length);
    for (size_t i = span.first; i < span.end; i++)
        if (!(tracker->objects.items[i].flags & ON_TRIAL))
            tracker->objects.items[i].flags |= DEAD;
}

static int begin_walk(struct heap_tracker *tracker, struct error *err) {
    if (tidy(tracker, err) < 0)
        return err->code;
    tracker->background.phase = WALKED;
    for (size_t i = 0; i < tracker->objects.count; i++)
        tracker->objects.items[i].flags |= PREDATES_WALK;
    return 0;
}

/* A collection that was announced as a background one can turn out to block, and to move objects. */
static void become_blocking(struct heap_tracker *tracker) {
    tracker->blocking = tracker->background;
    tracker->background = (struct collection){0};
    for (size_t i = 0; i < tracker->objects.count; i++) {
        unsigned *flags = &tracker->objects.items[i].flags;
        *flags = (*flags & ~(unsigned)ON_BACKGROUND_TRIAL) | ON_TRIAL;
    }
}

static int read_ranges(struct heap_tracker *tracker, const struct runtime_gc_ranges *ranges, struct error *err) {
    if (!tracker->blocking.open && tracker->background.open && tracker->background.phase == STARTING)
        become_blocking(tracker);
    /* The walk has a pause of its own, so it never meets a blocking collection. */
    bool blocking = tracker->blocking.open;
    tracker->awaiting_layout = NULL;
    if (!blocking && !tracker->background.open) /* it began before tracking did */
        tracker->background = (struct collection){.open = true, .phase = MARKING};
    int status = blocking || tracker->background.phase == WALKED ? 0 : begin_walk(tracker, err);
    for (uint32_t position = 0; position < ranges->count; position++) {
        struct runtime_gc_range range = runtime_gc_ranges_at(ranges, position);
        struct heap_span span = heap_objects_find(&tracker->objects, range.old_base, range.length);
        for (size_t i = span.first; i < span.end; i++) {
            struct heap_object *object = &tracker->objects.items[i];
            object->flags |= blocking ? FOUND : FOUND_IN_BACKGROUND;
            object->new_address = range.new_base + (object->sample.address - range.old_base);
        }
        if (range.new_base != range.old_base)
            bury_under(tracker, range.new_base, range.length);
    }
    return status;
}

static int end_blocking(struct heap_tracker *tracker, struct error *err) {
    tracker->blocking.open = false;
    if (!tracker->blocking.has_layout &&
        tracker->objects.count > 0) { /* survival events were off: objects moved unseen */
        heap_tracker_reset(tracker);
        return 0;
    }
    for (size_t i = 0; i < tracker->objects.count; i++) {
        struct heap_object *object = &tracker->objects.items[i];
        unsigned verdict = object->flags & (ON_TRIAL | FOUND);
        object->flags &= ~verdict;
        if (verdict == ON_TRIAL)
            object->flags |= DEAD;
        if (verdict == (ON_TRIAL | FOUND)) {
            object->flags |= SURVIVOR | (object->new_address != object->sample.address ? UNSORTED : 0);
            object->sample.address = object->new_address;
        }
    }
    return tidy(tracker, err);
}

/* One that began before survival events were on has no walk, and proves nothing. */
static int end_background(struct heap_tracker *tracker, struct error *err) {
    tracker->background = (struct collection){0};
    for (size_t i = 0; i < tracker->objects.count; i++) {
        unsigned *flags = &tracker->objects.items[i].flags;
        if (*flags & PREDATES_WALK && !(*flags & FOUND_IN_BACKGROUND))
            *flags |= DEAD;
        else if (*flags & PREDATES_WALK && *flags & ON_BACKGROUND_TRIAL)
            *flags |= SURVIVOR;
        *flags &=
            ~(unsigned)(ON_BACKGROUND_TRIAL | FOUND_IN_BACKGROUND | PREDATES_WALK | PREDATES_SWEEP | FOLLOWS_SWEEP);
    }
    return tidy(tracker, err);
}

static int end_collection(struct heap_tracker *tracker, const struct runtime_payload *payload, struct error *err) {
    struct runtime_gc_end end;
    if (!runtime_gc_end_decode(payload, &end))
        return 0;
    tracker->awaiting_layout = NULL;
    if (tracker->blocking.open && end.number == tracker->blocking.number)
        return end_blocking(tracker, err);
    if (tracker->background.open && (end.number == tracker->background.number || tracker->background.number == 0))
        return end_background(tracker, err);
    return 0;
}

bool heap_tracker_needs_in_order(uint32_t event_id) {
    return event_id == RUNTIME_EVENT_GC_START || event_id == RUNTIME_EVENT_GC_END ||
           event_id == RUNTIME_EVENT_GC_GENERATION_RANGE || event_id == RUNTIME_EVENT_GC_SURVIVING_RANGES ||
           event_id == RUNTIME_EVENT_GC_MOVED_RANGES;
}

int heap_tracker_feed(struct heap_tracker *tracker, uint32_t event_id, const struct runtime_payload *payload,
                      struct error *err) {
    struct runtime_gc_ranges ranges;
    switch (event_id) {
    case RUNTIME_EVENT_GC_START:
        return start_collection(tracker, payload, err);
    case RUNTIME_EVENT_GC_END:
        return end_collection(tracker, payload, err);
    case RUNTIME_EVENT_GC_SUSPEND_BEGIN:
        note_suspension(&tracker->background, payload);
        return 0;
    case RUNTIME_EVENT_GC_RESTART_BEGIN:
        note_restart(tracker);
        return 0;
    case RUNTIME_EVENT_GC_GENERATION_RANGE:
        read_layout(tracker, payload);
        return 0;
    case RUNTIME_EVENT_GC_SURVIVING_RANGES:
        return runtime_gc_surviving_ranges_decode(payload, &ranges) ? read_ranges(tracker, &ranges, err) : 0;
    case RUNTIME_EVENT_GC_MOVED_RANGES:
        return runtime_gc_moved_ranges_decode(payload, &ranges) ? read_ranges(tracker, &ranges, err) : 0;
    default:
        return 0;
    }
}

int heap_tracker_visit_survivors(const struct heap_tracker *tracker, heap_sample_visitor *visit, void *context) {
    int status = 0;
    for (size_t i = 0; i < tracker->objects.count && status == 0; i++)
        if ((tracker->objects.items[i].flags & (SURVIVOR | DEAD)) == SURVIVOR)
            status = visit(context, &tracker->objects.items[i].sample);
    return status;
}

void heap_tracker_renumber(struct heap_tracker *tracker, uint32_t (*renumber)(void *context, uint32_t stack),
                           void *context) {
    for (size_t i = 0; i < tracker->objects.count; i++)
        tracker->objects.items[i].sample.stack = renumber(context, tracker->objects.items[i].sample.stack);
}

uint64_t heap_tracker_resets(const struct heap_tracker *tracker) {
    return tracker->resets;
}

size_t heap_tracker_count(const struct heap_tracker *tracker) {
    return tracker->objects.count;
}

size_t heap_tracker_memory_bytes(const struct heap_tracker *tracker) {
    return sizeof *tracker + heap_objects_bytes(&tracker->objects);
}
