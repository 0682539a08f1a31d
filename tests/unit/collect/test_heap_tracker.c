#include "base/error.h"
#include "base/random.h"
#include "daemon/collect/heap_tracker.h"
#include "tests/unit/support/gc_events.h"
#include "tests/unit/support/suite.h"

/* The model: a heap of regions with equal slots, whose collector knows every object by identity. */
enum { REGIONS = 48, SLOTS = 16, SLOT_BYTES = 64, FREE = -1 };

struct slot {
    uint32_t id; /* 0 if empty */
    bool reachable;
    bool survivor;
    bool predates_background;
};

struct region {
    int generation;
    struct slot slots[SLOTS];
};

struct model {
    struct region regions[REGIONS];
    struct random random;
    struct heap_tracker *tracker;
    uint32_t objects;
    uint32_t collections;
    bool out_of_memory;
};

static uint64_t address_of(size_t region, size_t slot) {
    return UINT64_C(0x7f0000000000) + (region * SLOTS + slot) * SLOT_BYTES;
}

static bool chance(struct model *model, uint64_t one_in) {
    return random_below(&model->random, one_in) == 0;
}

static int feed(struct heap_tracker *tracker, struct gc_event event) {
    struct runtime_payload payload = gc_event_payload(&event);
    struct error err;
    return heap_tracker_feed(tracker, event.id, &payload, &err);
}

static int track(struct heap_tracker *tracker, uint64_t address, uint32_t stack, double bytes) {
    struct heap_sample sample = {.address = address, .size = SLOT_BYTES, .objects = 1, .bytes = bytes, .stack = stack};
    struct error err;
    return heap_tracker_track(tracker, &sample, &err);
}

static void emit(struct model *model, struct gc_event event) {
    model->out_of_memory |= feed(model->tracker, event) == -ENOMEM;
}

static struct gc_event restart(void) {
    return gc_event_of(RUNTIME_EVENT_GC_RESTART_BEGIN, NULL, 0);
}

static void emit_layout(struct model *model) {
    for (size_t i = 0; i < REGIONS; i++) {
        size_t region = i * 7 % REGIONS;
        int generation = model->regions[region].generation;
        if (generation != FREE)
            emit(model, gc_event_layout((uint32_t)generation, address_of(region, 0), SLOTS * SLOT_BYTES));
    }
}

/* Finds an empty slot in `generation`, taking a free region if need be. */
static bool find_room(struct model *model, int generation, size_t *region, size_t *slot) {
    size_t start = random_below(&model->random, REGIONS);
    for (size_t i = 0; i < 2 * REGIONS; i++) {
        *region = (start + i) % REGIONS;
        struct region *candidate = &model->regions[*region];
        if (i >= REGIONS && candidate->generation == FREE)
            candidate->generation = generation;
        for (*slot = 0; candidate->generation == generation && *slot < SLOTS; ++*slot)
            if (candidate->slots[*slot].id == 0)
                return true;
    }
    return false;
}

static void run_application(struct model *model) {
    for (uint64_t left = random_below(&model->random, 60); left > 0; left--) {
        int generation = chance(model, 5) ? RUNTIME_GENERATION_LARGE + (int)chance(model, 2) : RUNTIME_GENERATION_0;
        size_t region, slot;
        if (!find_room(model, generation, &region, &slot))
            continue;
        model->regions[region].slots[slot] = (struct slot){.id = ++model->objects, .reachable = true};
        if (track(model->tracker, address_of(region, slot), model->objects, 1) == -ENOMEM) {
            model->out_of_memory = true; /* try again: the model has no objects that are not sampled */
            track(model->tracker, address_of(region, slot), model->objects, 1);
        }
    }
    for (int i = 0; i < 100; i++)
        model->regions[random_below(&model->random, REGIONS)].slots[random_below(&model->random, SLOTS)].reachable =
            false;
}

/* Reports runs of occupied slots, and frees the region if there is none. */
static void emit_runs(struct model *model, size_t index) {
    struct region *region = &model->regions[index];
    bool empty = true;
    for (size_t first = 0, end = 0; first < SLOTS; first = ++end) {
        while (end < SLOTS && region->slots[end].id != 0)
            end++;
        if (end > first)
            emit(model, gc_event_survived(address_of(index, first), (end - first) * SLOT_BYTES));
        empty &= end == first;
    }
    if (empty)
        region->generation = FREE;
}

/* Moves objects to older regions that are done with, often to where another object was until this collection. */
static void evacuate(struct model *model, size_t index, const bool *pending) {
    for (size_t slot = 0; slot < SLOTS; slot++) {
        struct slot *from = &model->regions[index].slots[slot];
        size_t region, room;
        if (from->id == 0 || !find_room(model, 1 + (int)chance(model, 2), &region, &room) || pending[region])
            continue;
        emit(model, gc_event_moved(address_of(index, slot), address_of(region, room), SLOT_BYTES));
        model->regions[region].slots[room] = *from;
        *from = (struct slot){0};
    }
}

static void collect_blocking(struct model *model, uint32_t depth, enum runtime_gc_type type) {
    uint32_t number = ++model->collections;
    emit(model, gc_event_start(number, depth, type));
    emit_layout(model);
    bool pending[REGIONS];
    for (size_t i = 0; i < REGIONS; i++)
        pending[i] = model->regions[i].generation != FREE && MIN(model->regions[i].generation, 2) <= (int)depth;
    emit(model, gc_event_survived(0x1000, 8)); /* something always survives */
    for (size_t i = 0; i < REGIONS; i++) {
        struct region *region = &model->regions[i];
        if (!pending[i])
            continue;
        for (struct slot *slot = region->slots; slot < region->slots + SLOTS; slot++)
            *slot =
                slot->reachable ? (struct slot){.id = slot->id, .reachable = true, .survivor = true} : (struct slot){0};
        if (chance(model, 2))
            evacuate(model, i, pending);
        if (region->generation <= RUNTIME_GENERATION_2) /* promoted, demoted or left */
            region->generation = (int)random_below(&model->random, 3);
        emit_runs(model, i);
        pending[i] = false;
    }
    emit_layout(model);
    emit(model, gc_event_end(number, depth));
}

static void run_nested(struct model *model) {
    while (!chance(model, 3)) {
        run_application(model);
        if (chance(model, 2))
            collect_blocking(model, chance(model, 2), RUNTIME_GC_FOREGROUND);
    }
}

/* The application and other collections run before the sweep, and again between the sweep and the report. */
static void collect_in_background(struct model *model) {
    uint32_t number = ++model->collections;
    emit(model, gc_event_start(number, 2, RUNTIME_GC_BACKGROUND));
    emit_layout(model);
    for (size_t i = 0; i < REGIONS * SLOTS; i++)
        model->regions[i / SLOTS].slots[i % SLOTS].predates_background = model->regions[i / SLOTS].generation >= 2;
    emit(model, restart());
    run_nested(model);
    for (size_t i = 0; i < REGIONS * SLOTS; i++) {
        struct slot *slot = &model->regions[i / SLOTS].slots[i % SLOTS];
        slot->survivor |= slot->predates_background;
        if (!slot->reachable && (slot->predates_background || chance(model, 2)))
            *slot = (struct slot){0};
    }
    run_nested(model);
    emit(model, gc_event_survived(0x1000, 8));
    for (size_t i = 0; i < REGIONS; i++)
        emit_runs(model, i);
    emit_layout(model);
    emit(model, gc_event_end(number, 2));
}

static int check_sample(void *context, const struct heap_sample *sample) {
    const struct model *model = context;
    size_t index = (sample->address - address_of(0, 0)) / SLOT_BYTES;
    const struct slot *slot = &model->regions[index / SLOTS].slots[index % SLOTS];
    return slot->id == sample->stack && slot->survivor ? 0 : -EINVAL;
}

/* By stack id, 0 or 1; any other counts as 0. */
struct sums {
    double bytes[2];
    double objects[2];
};

static int sum_sample(void *context, const struct heap_sample *sample) {
    struct sums *sums = context;
    sums->bytes[sample->stack == 1] += sample->bytes;
    sums->objects[sample->stack == 1] += sample->objects;
    return 0;
}

static struct sums sum_survivors(const struct heap_tracker *tracker) {
    struct sums sums = {0};
    heap_tracker_visit_survivors(tracker, sum_sample, &sums);
    return sums;
}

static size_t count_survivors(const struct heap_tracker *tracker) {
    struct sums sums = sum_survivors(tracker);
    return (size_t)(sums.objects[0] + sums.objects[1]);
}

/* Returns whether memory ran out. Until it does, the tracker must know exactly the model's survivors. */
static bool run_model(uint64_t seed, int steps) {
    struct model model = {.random = {seed}, .tracker = heap_tracker_new(65536, seed)};
    if (model.tracker == NULL)
        return true;
    for (size_t i = 0; i < REGIONS; i++)
        model.regions[i].generation = FREE;
    for (int step = 0; step < steps; step++) {
        run_application(&model);
        if (chance(&model, 4))
            collect_in_background(&model);
        else if (chance(&model, 10))
            collect_blocking(&model, 2, RUNTIME_GC_BACKGROUND); /* as it does when it cannot start one */
        else
            collect_blocking(&model, (uint32_t)random_below(&model.random, 3), RUNTIME_GC_BLOCKING);
        size_t survivors = 0;
        for (size_t i = 0; i < REGIONS * SLOTS; i++) {
            const struct slot *slot = &model.regions[i / SLOTS].slots[i % SLOTS];
            survivors += slot->id != 0 && slot->survivor;
        }
        if (heap_tracker_visit_survivors(model.tracker, check_sample, &model) != 0 ||
            (!model.out_of_memory && count_survivors(model.tracker) != survivors))
            ck_abort_msg("seed %d, step %d", (int)seed, step); /* a passing assertion would allocate */
    }
    heap_tracker_free(model.tracker);
    return model.out_of_memory;
}

START_TEST(agrees_with_the_model) {
    for (uint64_t seed = 0; seed < 100; seed++)
        ck_assert(!run_model(seed, 60));
}
END_TEST

START_TEST(a_failed_allocation_is_reported_and_leaves_nothing_false) {
    for (size_t nth = 1;; nth++) {
        fail_allocation(nth);
        bool reported = run_model(1, 20);
        bool failed = allocation_failed();
        fail_allocation(0);
        ck_assert_int_eq(reported, failed);
        if (!reported)
            break;
    }
}
END_TEST

static void survive_all(struct heap_tracker *tracker, uint32_t number) {
    feed(tracker, gc_event_start(number, 2, RUNTIME_GC_BLOCKING));
    feed(tracker, gc_event_layout(0, 0, UINT64_MAX));
    feed(tracker, gc_event_survived(0, UINT64_MAX));
    feed(tracker, gc_event_end(number, 2));
}

START_TEST(thinning_keeps_totals_shares_and_heavy_objects) {
    enum { LIMIT = 4096, OBJECTS = 200000 };
    struct heap_tracker *tracker = heap_tracker_new(LIMIT, 3);
    struct random random = {4};
    track(tracker, 8, 2, 1e9);
    for (uint32_t i = 1; i <= OBJECTS; i++) {
        track(tracker, i * SLOT_BYTES, random_below(&random, 4) == 0, 100);
        if (heap_tracker_count(tracker) > LIMIT)
            ck_abort_msg("past the limit");
        if (i % 10000 == 0)
            survive_all(tracker, i / 10000);
    }
    struct sums sums = sum_survivors(tracker);
    ck_assert_double_eq_tol(sums.bytes[0] + sums.bytes[1] - 1e9, OBJECTS * 100, OBJECTS);
    ck_assert_double_eq_tol(sums.objects[1] / OBJECTS, 0.25, 0.04);
    ck_assert_uint_gt(heap_tracker_count(tracker), LIMIT / 2);
    heap_tracker_free(tracker);
}
END_TEST

START_TEST(starts_afresh_when_a_collection_was_missed_or_had_no_layout) {
    struct heap_tracker *tracker = heap_tracker_new(16, 0);
    track(tracker, 64, 0, 1);
    survive_all(tracker, 7);
    ck_assert_uint_eq(count_survivors(tracker), 1);
    survive_all(tracker, 9);
    ck_assert_uint_eq(heap_tracker_count(tracker), 0);

    track(tracker, 64, 0, 1);
    feed(tracker, gc_event_start(10, 0, RUNTIME_GC_BLOCKING));
    feed(tracker, gc_event_end(10, 0));
    ck_assert_uint_eq(heap_tracker_count(tracker), 0);
    ck_assert_uint_eq(heap_tracker_resets(tracker), 2);
    heap_tracker_free(tracker);
}
END_TEST

START_TEST(a_background_collection_without_ranges_proves_nothing) {
    struct heap_tracker *tracker = heap_tracker_new(16, 0);
    track(tracker, 64, 0, 1);
    survive_all(tracker, 1);
    track(tracker, 128, 0, 1);
    feed(tracker, gc_event_start(2, 2, RUNTIME_GC_BACKGROUND));
    feed(tracker, gc_event_layout(RUNTIME_GENERATION_LARGE, 0, 4096));
    feed(tracker, gc_event_end(2, 2));
    ck_assert_uint_eq(heap_tracker_count(tracker), 2);
    ck_assert_uint_eq(count_survivors(tracker), 1);
    heap_tracker_free(tracker);
}
END_TEST

START_TEST(young_objects_are_given_up_where_swept_memory_was_refilled) {
    struct heap_tracker *tracker = heap_tracker_new(16, 0);
    track(tracker, 10 * MIB, 0, 1);
    track(tracker, 10 * MIB + 64, 1, 1);
    track(tracker, 12 * MIB, 1, 1);
    feed(tracker, gc_event_start(1, 2, RUNTIME_GC_BACKGROUND));
    feed(tracker, restart());
    feed(tracker, gc_event_of(RUNTIME_EVENT_GC_SUSPEND_BEGIN, (uint32_t[]){RUNTIME_SUSPEND_GC_PREPARATION, 1}, 2));
    feed(tracker, restart());
    track(tracker, 10 * MIB + 5000, 1, 1);
    survive_all(tracker, 2);
    ck_assert_double_eq(sum_survivors(tracker).objects[0], 0);
    ck_assert_double_eq(sum_survivors(tracker).objects[1], 3);
    ck_assert_uint_eq(heap_tracker_count(tracker), 2);
    heap_tracker_free(tracker);
}
END_TEST

TEST_MAIN(young_objects_are_given_up_where_swept_memory_was_refilled, agrees_with_the_model,
          a_failed_allocation_is_reported_and_leaves_nothing_false, thinning_keeps_totals_shares_and_heavy_objects,
          starts_afresh_when_a_collection_was_missed_or_had_no_layout,
          a_background_collection_without_ranges_proves_nothing)
