/* Regions change generation, so an object's generation cannot be told from the collections that it has survived. It is
 * read from the layout that follows the start of each collection. The objects in the generations being collected are
 * then on trial: those that no surviving or moved range covers by its end are dead.
 *
 * A background collection tries only what was old when it began, and blocking collections of the young generations
 * come and go inside it. */
#include "daemon/collect/heap_tracker.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/random.h"
#include "nettrace/runtime_events.h"

#include <math.h>
#include <stdlib.h>

enum object_flag {
    SURVIVOR = 1 << 0,
    ON_TRIAL = 1 << 1, /* in the blocking collection in progress */
    ON_BACKGROUND_TRIAL = 1 << 2,
    FOUND = 1 << 3, /* alive, in the blocking collection in progress */
    FOUND_IN_BACKGROUND = 1 << 4,
    DEAD = 1 << 5,
    UNSORTED = 1 << 6,
};

struct object {
    struct heap_sample sample;
    uint64_t new_address; /* if FOUND. Ranges speak of old addresses, so moves take effect together, at the end */
    unsigned flags;
};

struct collection {
    bool open;
    bool has_layout;
    bool has_ranges;
    uint32_t number;
    uint32_t depth;
};

struct heap_tracker {
    struct object *objects;
    size_t count;
    size_t sorted; /* so many are in address order; the rest were allocated since the last collection */
    size_t capacity;
    size_t limit;
    struct object *scratch;
    size_t scratch_capacity;
    struct collection blocking;
    struct collection background;
    struct collection *awaiting_layout; /* the same event also gives the layout after a collection */
    uint32_t last_number;               /* 0 if no collection has been seen */
    uint64_t resets;
    struct random random;
};

struct heap_tracker *heap_tracker_new(size_t limit, uint64_t seed) {
    struct heap_tracker *tracker = malloc(sizeof *tracker);
    if (tracker != NULL)
        *tracker = (struct heap_tracker){.limit = MAX(limit, 2), .random = {seed}};
    return tracker;
}

void heap_tracker_free(struct heap_tracker *tracker) {
    if (tracker == NULL)
        return;
    free(tracker->objects);
    free(tracker->scratch);
    free(tracker);
}

void heap_tracker_reset(struct heap_tracker *tracker) {
    tracker->count = tracker->sorted = 0;
    tracker->blocking = tracker->background = (struct collection){0};
    tracker->awaiting_layout = NULL;
    tracker->last_number = 0;
    tracker->resets++;
}

/* The array */

static int compare_addresses(const void *left, const void *right) {
    uint64_t a = ((const struct object *)left)->sample.address;
    uint64_t b = ((const struct object *)right)->sample.address;
    return (a > b) - (a < b);
}

static void remove_dead(struct heap_tracker *tracker) {
    size_t kept = 0;
    size_t sorted = 0;
    for (size_t i = 0; i < tracker->count; i++) {
        if (tracker->objects[i].flags & DEAD)
            continue;
        sorted += i < tracker->sorted;
        tracker->objects[kept++] = tracker->objects[i];
    }
    tracker->count = kept;
    tracker->sorted = sorted;
}

/* Most collections touch a few young objects among many old ones: sort only those, and merge them in. */
static int sort_objects(struct heap_tracker *tracker, size_t unsorted, struct error *err) {
    if (!ARRAY_RESERVE(tracker->scratch, tracker->scratch_capacity, unsorted)) {
        heap_tracker_reset(tracker);
        return error_out_of_memory(err);
    }
    tracker->sorted = tracker->count;
    if (unsorted == 0)
        return 0;
    struct object *objects = tracker->objects;
    struct object *loose = tracker->scratch;
    size_t placed = 0;
    size_t taken = 0;
    for (size_t i = 0; i < tracker->count; i++) {
        struct object *home = objects[i].flags & UNSORTED ? &loose[taken++] : &objects[placed++];
        *home = objects[i];
        home->flags &= ~(unsigned)UNSORTED;
    }
    qsort(loose, taken, sizeof *loose, compare_addresses);
    for (size_t end = tracker->count; taken > 0;) {
        bool placed_is_higher = placed > 0 && objects[placed - 1].sample.address > loose[taken - 1].sample.address;
        objects[--end] = placed_is_higher ? objects[--placed] : loose[--taken];
    }
    return 0;
}

/* Indexes of sorted objects. */
struct span {
    size_t first;
    size_t end;
};

/* The sorted objects that begin within a range of addresses. */
static struct span find_objects(const struct heap_tracker *tracker, uint64_t base, uint64_t length) {
    size_t first = 0;
    for (size_t high = tracker->sorted; first < high;) {
        size_t middle = first + (high - first) / 2;
        if (tracker->objects[middle].sample.address < base)
            first = middle + 1;
        else
            high = middle;
    }
    size_t end = first;
    while (end < tracker->sorted && tracker->objects[end].sample.address - base < length)
        end++;
    return (struct span){first, end};
}

/* Thinning */

/* The weight to which lighter objects must be raised for at most `goal` objects to be left. */
static double thinning_threshold(const struct heap_tracker *tracker, size_t goal) {
    enum { REFINEMENTS = 8 };
    double threshold = INFINITY;
    for (int round = 0; round < REFINEMENTS; round++) {
        double light_bytes = 0;
        size_t heavy = 0;
        for (size_t i = 0; i < tracker->count; i++) {
            double bytes = tracker->objects[i].sample.bytes;
            heavy += bytes >= threshold;
            light_bytes += bytes < threshold ? bytes : 0;
        }
        if (heavy >= goal)
            break;
        threshold = light_bytes / (double)(goal - heavy);
    }
    return threshold;
}

/* Keeps each light object with a probability in proportion to its weight. Heavy ones, which carry the most
 * information, stay as they are. Picking at equal steps from one random start keeps the total nearly exact. */
static void thin_objects(struct heap_tracker *tracker) {
    double threshold = thinning_threshold(tracker, tracker->limit * 3 / 4);
    double credit = random_fraction(&tracker->random);
    for (size_t i = 0; i < tracker->count; i++) {
        struct object *object = &tracker->objects[i];
        double probability = object->sample.bytes / threshold;
        if (probability >= 1)
            continue;
        credit += probability;
        if (credit < 1) {
            object->flags |= DEAD;
            continue;
        }
        credit -= 1;
        object->sample.objects /= probability;
        object->sample.bytes = threshold;
    }
    remove_dead(tracker);
}

/* Allocations */

/* A background collection frees memory before it reports what is alive. Whatever has been put into that memory
 * meanwhile would pass for the dead object that was there. */
static void note_memory_reused(struct heap_tracker *tracker, uint64_t base, uint64_t length) {
    if (!tracker->background.open)
        return;
    struct span span = find_objects(tracker, base, length);
    if (span.first > 0) {
        const struct heap_sample *below = &tracker->objects[span.first - 1].sample;
        span.first -= base - below->address < below->size;
    }
    for (size_t i = span.first; i < span.end; i++)
        if (tracker->objects[i].flags & ON_BACKGROUND_TRIAL)
            tracker->objects[i].flags |= DEAD;
}

int heap_tracker_track(struct heap_tracker *tracker, const struct heap_sample *sample, struct error *err) {
    if (!(sample->bytes >= 1))
        return 0;
    note_memory_reused(tracker, sample->address, sample->size);
    while (tracker->count >= tracker->limit)
        thin_objects(tracker);
    if (!ARRAY_RESERVE(tracker->objects, tracker->capacity, tracker->count + 1))
        return error_out_of_memory(err);
    tracker->objects[tracker->count++] = (struct object){.sample = *sample, .flags = UNSORTED};
    return 0;
}

/* Collections */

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
    return sort_objects(tracker, tracker->count - tracker->sorted, err);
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
    struct span span = find_objects(tracker, range.start, range.used);
    for (size_t i = span.first; i < span.end; i++) {
        unsigned *flags = &tracker->objects[i].flags;
        if (background)
            *flags |= ON_BACKGROUND_TRIAL;
        else /* If an old object now lies among young ones, its region was freed and has been used again. */
            *flags |= *flags & ON_BACKGROUND_TRIAL ? DEAD : ON_TRIAL;
    }
}

static void read_ranges(struct heap_tracker *tracker, const struct runtime_gc_ranges *ranges) {
    /* The final walk of a background collection has a pause of its own, so it never meets a blocking collection. */
    bool blocking = tracker->blocking.open;
    tracker->awaiting_layout = NULL;
    if (!blocking && !tracker->background.open)
        return;
    (blocking ? &tracker->blocking : &tracker->background)->has_ranges = true;
    for (uint32_t position = 0; position < ranges->count; position++) {
        struct runtime_gc_range range = runtime_gc_ranges_at(ranges, position);
        struct span span = find_objects(tracker, range.old_base, range.length);
        for (size_t i = span.first; i < span.end; i++) {
            struct object *object = &tracker->objects[i];
            object->flags |= blocking ? FOUND : FOUND_IN_BACKGROUND;
            object->new_address = range.new_base + (object->sample.address - range.old_base);
        }
        if (range.new_base != range.old_base)
            note_memory_reused(tracker, range.new_base, range.length);
    }
}

static int end_blocking(struct heap_tracker *tracker, struct error *err) {
    tracker->blocking.open = false;
    if (!tracker->blocking.has_layout && tracker->count > 0) { /* survival events were off: objects moved unseen */
        heap_tracker_reset(tracker);
        return 0;
    }
    size_t unsorted = 0;
    for (size_t i = 0; i < tracker->count; i++) {
        struct object *object = &tracker->objects[i];
        unsigned verdict = object->flags & (ON_TRIAL | FOUND);
        object->flags &= ~verdict;
        if (verdict == ON_TRIAL)
            object->flags |= DEAD;
        if (verdict == (ON_TRIAL | FOUND)) {
            object->flags |= SURVIVOR | (object->new_address != object->sample.address ? UNSORTED : 0);
            object->sample.address = object->new_address;
        }
        unsorted += (object->flags & (UNSORTED | DEAD)) == UNSORTED;
    }
    remove_dead(tracker);
    return sort_objects(tracker, unsorted, err);
}

static void end_background(struct heap_tracker *tracker) {
    tracker->background.open = false;
    for (size_t i = 0; i < tracker->count; i++) {
        unsigned *flags = &tracker->objects[i].flags;
        /* One that began before survival events were on sends no ranges, and proves nothing. */
        if (*flags & ON_BACKGROUND_TRIAL && tracker->background.has_ranges)
            *flags |= *flags & FOUND_IN_BACKGROUND ? SURVIVOR : DEAD;
        *flags &= ~(unsigned)(ON_BACKGROUND_TRIAL | FOUND_IN_BACKGROUND);
    }
    remove_dead(tracker);
}

static int end_collection(struct heap_tracker *tracker, const struct runtime_payload *payload, struct error *err) {
    struct runtime_gc_end end;
    if (!runtime_gc_end_decode(payload, &end))
        return 0;
    tracker->awaiting_layout = NULL;
    if (tracker->blocking.open && end.number == tracker->blocking.number)
        return end_blocking(tracker, err);
    if (tracker->background.open && end.number == tracker->background.number)
        end_background(tracker);
    return 0;
}

int heap_tracker_feed(struct heap_tracker *tracker, uint32_t event_id, const struct runtime_payload *payload,
                      struct error *err) {
    struct runtime_gc_ranges ranges;
    switch (event_id) {
    case RUNTIME_EVENT_GC_START:
        return start_collection(tracker, payload, err);
    case RUNTIME_EVENT_GC_END:
        return end_collection(tracker, payload, err);
    case RUNTIME_EVENT_GC_GENERATION_RANGE:
        read_layout(tracker, payload);
        return 0;
    case RUNTIME_EVENT_GC_SURVIVING_RANGES:
        if (runtime_gc_surviving_ranges_decode(payload, &ranges))
            read_ranges(tracker, &ranges);
        return 0;
    case RUNTIME_EVENT_GC_MOVED_RANGES:
        if (runtime_gc_moved_ranges_decode(payload, &ranges))
            read_ranges(tracker, &ranges);
        return 0;
    default:
        return 0;
    }
}

/* Results */

int heap_tracker_visit_survivors(const struct heap_tracker *tracker, heap_sample_visitor *visit, void *context) {
    int status = 0;
    for (size_t i = 0; i < tracker->count && status == 0; i++)
        if ((tracker->objects[i].flags & (SURVIVOR | DEAD)) == SURVIVOR)
            status = visit(context, &tracker->objects[i].sample);
    return status;
}

void heap_tracker_renumber(struct heap_tracker *tracker, uint32_t (*renumber)(void *context, uint32_t stack),
                           void *context) {
    for (size_t i = 0; i < tracker->count; i++)
        tracker->objects[i].sample.stack = renumber(context, tracker->objects[i].sample.stack);
}

uint64_t heap_tracker_resets(const struct heap_tracker *tracker) {
    return tracker->resets;
}

size_t heap_tracker_count(const struct heap_tracker *tracker) {
    return tracker->count;
}

size_t heap_tracker_memory_bytes(const struct heap_tracker *tracker) {
    return sizeof *tracker + (tracker->capacity + tracker->scratch_capacity) * sizeof(struct object);
}
