#include "daemon/collect/heap_objects.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/map.h"

#include <math.h>
#include <stdlib.h>

static int compare_addresses(const void *left, const void *right) {
    uint64_t a = ((const struct heap_object *)left)->sample.address;
    uint64_t b = ((const struct heap_object *)right)->sample.address;
    return (a > b) - (a < b);
}

/* Returns how many of the rest are UNSORTED. */
static size_t remove_dead(struct heap_objects *objects) {
    size_t kept = 0;
    size_t sorted = 0;
    size_t unsorted = 0;
    for (size_t i = 0; i < objects->count; i++) {
        if (objects->items[i].flags & DEAD)
            continue;
        sorted += i < objects->sorted;
        unsorted += (objects->items[i].flags & UNSORTED) != 0;
        objects->items[kept++] = objects->items[i];
    }
    objects->count = kept;
    objects->sorted = sorted;
    return unsorted;
}

/* Most collections touch a few young objects among many old ones: sort only those, and merge them in. */
static void sort_objects(struct heap_objects *objects) {
    struct heap_object *items = objects->items;
    struct heap_object *loose = objects->scratch;
    size_t placed = 0;
    size_t taken = 0;
    for (size_t i = 0; i < objects->count; i++) {
        struct heap_object *home = items[i].flags & UNSORTED ? &loose[taken++] : &items[placed++];
        *home = items[i];
        home->flags &= ~(unsigned)UNSORTED;
    }
    qsort(loose, taken, sizeof *loose, compare_addresses);
    for (size_t end = objects->count; taken > 0;) {
        bool placed_is_higher = placed > 0 && items[placed - 1].sample.address > loose[taken - 1].sample.address;
        items[--end] = placed_is_higher ? items[--placed] : loose[--taken];
    }
}

static void bury_overwritten(struct heap_objects *objects) {
    struct heap_object *lower = objects->items;
    for (size_t i = 1; i < objects->sorted; i++) {
        struct heap_object *upper = &objects->items[i];
        bool overlap = upper->sample.address - lower->sample.address < MAX(lower->sample.size, 1);
        bool upper_is_older = (int32_t)(upper->birth - lower->birth) < 0;
        if (overlap)
            (upper_is_older ? upper : lower)->flags |= DEAD;
        if (!overlap || !upper_is_older)
            lower = upper;
    }
}

bool heap_objects_tidy(struct heap_objects *objects) {
    size_t unsorted = remove_dead(objects);
    if (!ARRAY_RESERVE(objects->scratch, objects->scratch_capacity, unsorted))
        return false;
    objects->sorted = objects->count;
    if (unsorted > 0) {
        sort_objects(objects);
        bury_overwritten(objects);
    }
    return true;
}

struct heap_span heap_objects_find(const struct heap_objects *objects, uint64_t base, uint64_t length) {
    size_t first = 0;
    for (size_t high = objects->sorted; first < high;) {
        size_t middle = first + (high - first) / 2;
        if (objects->items[middle].sample.address < base)
            first = middle + 1;
        else
            high = middle;
    }
    size_t end = first;
    while (end < objects->sorted && objects->items[end].sample.address - base < length)
        end++;
    return (struct heap_span){first, end};
}

/* The weight to which lighter objects must be raised for at most `goal` objects to be left. */
static double thinning_threshold(const struct heap_objects *objects, size_t goal) {
    enum { REFINEMENTS = 8 };
    double threshold = INFINITY;
    for (int round = 0; round < REFINEMENTS; round++) {
        double light_bytes = 0;
        size_t heavy = 0;
        for (size_t i = 0; i < objects->count; i++) {
            double bytes = objects->items[i].sample.bytes;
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
static void thin_objects(struct heap_objects *objects) {
    double threshold = thinning_threshold(objects, objects->limit * 3 / 4);
    double credit = random_fraction(&objects->random);
    for (size_t i = 0; i < objects->count; i++) {
        struct heap_object *object = &objects->items[i];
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
    remove_dead(objects);
}

static void add_bytes(uint64_t *sum, const struct heap_object *object) {
    if (sum != NULL)
        *sum += (uint64_t)MIN(object->sample.bytes, 0x1p40);
}

void heap_objects_give_up_doubtful(struct heap_objects *objects) {
    struct map given_up = {0}; /* both are bytes by stack */
    struct map sure = {0};
    for (size_t i = 0; i < objects->count; i++) {
        struct heap_object *object = &objects->items[i];
        if ((object->flags & (DOUBTFUL | DEAD)) == DOUBTFUL) {
            add_bytes(map_insert(&given_up, object->sample.stack), object);
            object->flags |= DEAD;
        } else if (!(object->flags & (SURVIVOR | DEAD))) {
            add_bytes(map_insert(&sure, object->sample.stack), object);
        }
    }
    for (size_t i = 0; i < objects->count && given_up.count > 0; i++) {
        struct heap_sample *sample = &objects->items[i].sample;
        const uint64_t *doubtful_bytes = map_find(&given_up, sample->stack);
        const uint64_t *sure_bytes = map_find(&sure, sample->stack);
        if (objects->items[i].flags & (SURVIVOR | DEAD) || doubtful_bytes == NULL || sure_bytes == NULL)
            continue;
        double scale = 1 + (double)*doubtful_bytes / (double)MAX(*sure_bytes, 1);
        sample->bytes *= scale;
        sample->objects *= scale;
    }
    map_free(&given_up);
    map_free(&sure);
}

bool heap_objects_add(struct heap_objects *objects, const struct heap_sample *sample, unsigned flags) {
    while (objects->count >= objects->limit)
        thin_objects(objects);
    if (!ARRAY_RESERVE(objects->items, objects->capacity, objects->count + 1))
        return false;
    objects->items[objects->count++] =
        (struct heap_object){.sample = *sample, .birth = objects->births++, .flags = flags | UNSORTED};
    return true;
}

size_t heap_objects_bytes(const struct heap_objects *objects) {
    return (objects->capacity + objects->scratch_capacity) * sizeof *objects->items;
}

void heap_objects_free(struct heap_objects *objects) {
    free(objects->items);
    free(objects->scratch);
}
