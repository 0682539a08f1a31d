/* Vitals over time, all of a service's processes together. */
#include <math.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/map.h"
#include "daemon/profile/vitals.h"
#include "daemon/store/chosen.h"
#include "daemon/store/points.h"

/* Times are in ms from the range's start. */
struct spread {
    struct store *store;
    int64_t since_ms;
    double bucket_ms;
    size_t count;
    double *sums; /* of value times duration, or the peak; these two have `count` for each vital */
    double *covered_ms;
    double covered_until[VITAL_COUNT]; /* several processes' readings overlap, and their time counts once */
    struct map last_readings;          /* their Unix times, by process and vital */
    int64_t first_process;
    bool has_several;
};

static void spread_reading(struct spread *spread, enum vital vital, double start, double end, double value) {
    double first = CLAMP(start / spread->bucket_ms, 0, (double)spread->count);
    for (size_t i = (size_t)first; i < spread->count && (double)i * spread->bucket_ms < end; i++) {
        double from = MAX(start, (double)i * spread->bucket_ms);
        double to = MIN(end, (double)(i + 1) * spread->bucket_ms);
        double *sum = &spread->sums[vital * spread->count + i];
        *sum = vital_info(vital)->is_peak ? MAX(*sum, value) : *sum + value * (to - from);
        spread->covered_ms[vital * spread->count + i] += MAX(0, to - MAX(from, spread->covered_until[vital]));
    }
    spread->covered_until[vital] = MAX(spread->covered_until[vital], end);
}

/* A reading stands for the time since the one before; the first, or one after a gap, for no more than its window's. */
static void add_series(void *context, const struct points_window *window, const struct series *series) {
    struct spread *spread = context;
    enum vital vital = vital_named(series->key.name);
    if (vital == VITAL_COUNT)
        return;
    uint64_t *last = map_insert(&spread->last_readings, (uint64_t)window->process_id * VITAL_COUNT + vital);
    if (last == NULL) {
        error_out_of_memory(&spread->store->error);
        return;
    }
    spread->has_several |= spread->first_process != 0 && spread->first_process != window->process_id;
    spread->first_process = window->process_id;
    double window_start = ((double)window->middle_ns - (double)window->duration_ns / 2) / (double)NS_PER_MS;
    for (const struct series_point *point = series->points; point < series->points + series->count; point++) {
        double end = (double)point->at;
        double start =
            end - (double)*last <= VITALS_GAP_MS ? (double)*last : MAX(end - VITALS_INTERVAL_MS, window_start);
        if (start < end)
            spread_reading(spread, vital, start - (double)spread->since_ms, end - (double)spread->since_ms,
                           point->value);
        *last = (uint64_t)point->at;
    }
}

/* Later, some process's reading is not yet stored, and the sum would seem to fall. */
static double complete_until_ms(struct store *store, const struct spread *spread, int64_t service_id) {
    int64_t complete_ns = row_range_complete_until(store, service_id);
    int64_t complete_ms = complete_ns / NS_PER_MS - spread->since_ms;
    return complete_ns > 0 && spread->has_several ? (double)complete_ms - VITALS_INTERVAL_MS : INFINITY;
}

static void finish(const struct spread *spread, double complete_ms) {
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++) {
        for (size_t i = 0, cell = vital * spread->count; i < spread->count; i++, cell++) {
            bool is_known = spread->covered_ms[cell] > 0 && ((double)i + 0.5) * spread->bucket_ms <= complete_ms;
            double divisor = vital_info(vital)->is_peak ? 1 : spread->covered_ms[cell];
            spread->sums[cell] = is_known ? spread->sums[cell] / divisor : NAN;
        }
    }
}

int store_read_vitals_timeline(struct store *store, const struct store_range *range, uint64_t wanted, double *values,
                               size_t count, struct error *err) {
    if (count == 0 || range->since_ns < 0 || range->until_ns <= range->since_ns)
        return error_set(err, -EINVAL, "a timeline needs a start after 1970 and an end after its start");
    struct spread spread = {store,
                            range->since_ns / NS_PER_MS,
                            (double)(range->until_ns - range->since_ns) / (double)NS_PER_MS / (double)count,
                            count,
                            values,
                            .covered_ms = calloc(count, VITAL_COUNT * sizeof(double))};
    if (spread.covered_ms == NULL)
        return error_out_of_memory(err);
    for (size_t cell = 0; cell < count * VITAL_COUNT; cell++)
        values[cell] = 0;
    struct buffer names = {0};
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++)
        if ((wanted >> vital & 1) != 0)
            buffer_printf(&names, ",%s,", vital_info(vital)->name);
    chosen_begin(store, range);
    /* The reading that stands for the range's end comes after it. */
    struct store_range wider = *range;
    wider.until_ns = MIN(range->until_ns, INT64_MAX / 2) + 2 * VITALS_INTERVAL_NS;
    struct row_range span = row_range_around(store, &wider, "");
    points_visit_readings(store, &span, buffer_text(&names), add_series, &spread);
    finish(&spread, complete_until_ms(store, &spread, span.service_id));
    buffer_free(&names);
    map_free(&spread.last_readings);
    free(spread.covered_ms);
    return database_end(store, err);
}
