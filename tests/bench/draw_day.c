/* Writes a history whose windows are drawn from a real recording: see stack_urn.h and bench_history.py.
 *
 *     draw_day USUAL MIDDLE_NS SCALE DENSE NEW START_NS HOURS
 *
 * USUAL, DENSE and NEW are state folders. Each new window has SCALE times the samples of USUAL's window at MIDDLE_NS,
 * and its collections, vitals and requests. The stacks are drawn from DENSE. It prints JSON. */
#include "base/clock.h"
#include "base/macros.h"
#include "base/map.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/window_result.h"
#include "daemon/store/folder.h"
#include "daemon/store/insert.h"
#include "daemon/store/store.h"
#include "tests/bench/stack_urn.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#define SERVICE "shop"
#define WINDOW_NS (30 * NS_PER_SECOND)

enum { WINDOWS_PER_HOUR = NS_PER_HOUR / WINDOW_NS };

struct drawn_type {
    struct profile *usual; /* NULL if the type was off */
    size_t samples;        /* in a window */
    double sample_value;
    struct stack_urn urn; /* only with samples */
    struct map contents;  /* a digest of each window's stacks and samples */
};

struct day {
    int64_t usual_middle_ns;
    struct gc_summary gc;
    struct series_set series;
    struct drawn_type types[PROFILE_TYPE_COUNT];
};

static void require(int code, const struct error *err) {
    if (code < 0) {
        fprintf(stderr, "draw_day: %s\n", err->text);
        exit(EXIT_FAILURE);
    }
}

/* NULL if there is none. */
static struct profile *read_profile(struct store *store, enum profile_type type, int64_t since_ns, int64_t until_ns) {
    struct profile *profile = NULL;
    struct error err;
    int code = store_read_profile(store, &(struct store_range){SERVICE, since_ns, .until_ns = until_ns}, type,
                                  PROFILE_NO_LIMIT, &profile, &err);
    require(code == -ENOENT ? 0 : code, &err);
    return profile;
}

/* The model's own test: how many stacks the recording's first quarter foretells for all of it. */
static void print_recording(struct store *dense, enum profile_type type, const struct stack_urn *whole) {
    const struct profile_info *info = profile_get_info(whole->stacks);
    struct profile *first = read_profile(dense, type, INT64_MIN, info->start_ns + info->duration_ns / 4);
    if (first == NULL || profile_stack_count(first) == 0) {
        profile_free(first);
        return;
    }
    struct stack_urn part = stack_urn_of(first);
    double growth = (double)stack_urn_sample_count(whole) / (double)stack_urn_sample_count(&part);
    printf("{\"type\": \"%s\", \"real_samples\": %zu, \"real_stacks\": %zu, \"exponent\": %f, \"foretold_stacks\": "
           "%.0f}\n",
           profile_type_info(type)->name, stack_urn_sample_count(whole), whole->count, whole->exponent,
           (double)part.count * pow(growth, part.exponent));
    stack_urn_free(&part);
}

static struct drawn_type prepare_type(struct profile *usual, double scale, struct store *dense) {
    enum profile_type type = profile_get_type(usual);
    struct drawn_type drawn = {.usual = usual};
    struct profile *real = read_profile(dense, type, INT64_MIN, INT64_MAX);
    double samples = stack_urn_samples_of(usual, profile_total_count(usual), profile_total_value(usual));
    if (real == NULL || profile_stack_count(real) == 0 || samples == 0) {
        profile_free(real);
        return drawn;
    }
    drawn.samples = (size_t)ceil(scale * samples);
    drawn.sample_value = scale * (double)profile_total_value(usual) / (double)drawn.samples;
    drawn.urn = stack_urn_of(real);
    print_recording(dense, type, &drawn.urn);
    return drawn;
}

static void keep_series(void *context, int64_t process, const struct series *series) {
    (void)process;
    if (!series_set_merge(context, series))
        abort();
}

static void prepare_day(struct day *day, const char *usual_dir, double scale, const char *dense_dir) {
    struct error err;
    struct store *usual, *dense;
    require(store_open_reader(usual_dir, &usual, &err), &err);
    require(store_open_reader(dense_dir, &dense, &err), &err);
    struct store_range range = {SERVICE, day->usual_middle_ns, .until_ns = day->usual_middle_ns + 1};
    require(store_read_collections(usual, &range, &day->gc, &(struct time_covered){0}, &err), &err);
    require(store_visit_series(usual, &range, keep_series, &day->series, &err), &err);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        struct profile *profile = read_profile(usual, type, range.since_ns, range.until_ns);
        if (profile != NULL)
            day->types[type] = prepare_type(profile, scale, dense);
    }
    store_close(usual);
    store_close(dense);
}

/* `frame_ids` has the window's id of each of the urn's frames, or 0 for one that it lacks so far. */
static void add_samples(struct profile *window, const struct drawn_type *drawn, uint32_t index, uint32_t samples,
                        uint32_t *frame_ids) {
    const struct profile *from = drawn->urn.stacks;
    struct profile_stack stack = profile_stack_at(from, index);
    uint32_t frames[PROFILE_MAX_DEPTH], labels[STACK_MAX_LABELS];
    for (size_t i = 0; i < stack.depth; i++) {
        uint32_t *id = &frame_ids[stack.frames[i]];
        frames[i] = *id = *id != 0 ? *id : profile_copy_frame(window, from, stack.frames[i]);
    }
    for (size_t i = 0; i < stack.label_count; i++) {
        struct profile_label label = profile_stack_label_of(from, stack.labels[i]);
        labels[i] = profile_stack_label(window, label.key, label.value);
    }
    double value = samples * drawn->sample_value;
    bool counts_samples = profile_get_type(window) == PROFILE_CPU;
    int64_t count = counts_samples ? samples : llround(ceil(value * drawn->urn.counts_per_value[index]));
    profile_add_stack(window,
                      &(struct profile_stack){frames, stack.depth, count, llround(value), labels, stack.label_count});
}

static void draw_stacks(struct profile *window, struct drawn_type *drawn) {
    size_t known = drawn->urn.count, distinct = 0;
    uint32_t *samples = calloc(known + drawn->samples, sizeof *samples);
    uint32_t *order = calloc(drawn->samples, sizeof *order);
    uint32_t *frame_ids = calloc(profile_frame_count(drawn->urn.stacks), sizeof *frame_ids);
    assert(samples != NULL && order != NULL && frame_ids != NULL);
    for (size_t i = 0; i < drawn->samples; i++) {
        uint32_t index = stack_urn_draw(&drawn->urn);
        if (samples[index]++ == 0)
            order[distinct++] = index;
    }
    uint64_t digest = 0;
    for (size_t i = 0; i < distinct; i++) {
        add_samples(window, drawn, order[i], samples[order[i]], frame_ids);
        digest += XXH3_64bits_withSeed(&order[i], sizeof order[i], samples[order[i]]);
    }
    (void)map_put(&drawn->contents, digest, 1);
    free(samples);
    free(order);
    free(frame_ids);
}

static void copy_series(struct series_set *into, const struct series_set *from, int64_t later_ms) {
    for (const struct series *series = from->items; series < from->items + from->count; series++)
        for (size_t i = 0; i < series->count; i++) {
            struct series_point point = series->points[i];
            point.at += series->key.kind == SERIES_READINGS ? later_ms : 0;
            if (!series_set_add(into, series->key, point))
                abort();
        }
}

static void store_window(struct store *store, struct day *day, int64_t start_ns) {
    struct error err;
    struct window_result *result = malloc(sizeof *result);
    assert(result != NULL);
    *result = (struct window_result){{.instance = 1, .pid = 1, .service = SERVICE}, start_ns, WINDOW_NS, .gc = day->gc};
    copy_series(&result->series, &day->series, (start_ns + WINDOW_NS / 2 - day->usual_middle_ns) / NS_PER_MS);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if (day->types[type].usual == NULL)
            continue;
        result->profiles[type] = profile_new(type, PROFILE_NO_LIMIT);
        assert(result->profiles[type] != NULL);
        require(profile_merge_facts(result->profiles[type], day->types[type].usual, &err), &err);
        if (day->types[type].samples > 0)
            draw_stacks(result->profiles[type], &day->types[type]);
    }
    struct pending_window *window = pending_window_new(result);
    assert(window != NULL);
    require(pending_window_pack(window, &err), &err);
    pending_window_insert(window, store);
    pending_window_free(window);
}

static void print_hour(const struct day *day, long hour) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (day->types[type].samples > 0)
            printf("{\"type\": \"%s\", \"hour\": %ld, \"samples\": %zu, \"stacks\": %zu, \"distinct_windows\": %zu}\n",
                   profile_type_info(type)->name, hour, day->types[type].samples, day->types[type].urn.count,
                   day->types[type].contents.count);
}

int main(int argc, char **argv) {
    assert(argc == 8);
    struct day day = {.usual_middle_ns = strtoll(argv[2], NULL, 10)};
    prepare_day(&day, argv[1], strtod(argv[3], NULL), argv[4]);
    struct error err;
    struct store_folder folder;
    store_folder_init(&folder, argv[5]);
    require(store_folder_prepare(&folder, &err), &err);
    int64_t start_ns = strtoll(argv[6], NULL, 10);
    for (long hour = 1; hour <= strtol(argv[7], NULL, 10); hour++) {
        database_begin(folder.store);
        for (int i = 0; i < WINDOWS_PER_HOUR; i++, start_ns += WINDOW_NS)
            store_window(folder.store, &day, start_ns);
        require(database_end(folder.store, &err), &err);
        print_hour(&day, hour);
    }
    store_folder_release(&folder);
    return EXIT_SUCCESS;
}
