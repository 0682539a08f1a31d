#include "daemon/profile/requests.h"

#include "base/clock.h"
#include "base/macros.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INBOUND "direction=in\tname="
#define OUTBOUND "direction=out\tname="

enum { BUCKETS_PER_DOUBLING = 10, LAST_BUCKET = 40 * BUCKETS_PER_DOUBLING }; /* these numbers are stored */

int request_bucket(int64_t duration_ns) {
    double bucket = BUCKETS_PER_DOUBLING * log2((double)MAX(duration_ns, NS_PER_US) / NS_PER_US);
    return MIN((int)bucket, LAST_BUCKET);
}

double request_bucket_ms(int bucket) {
    return exp2((bucket + 0.5) / BUCKETS_PER_DOUBLING) * NS_PER_US / NS_PER_MS;
}

void request_labels(bool is_outbound, const char *name, char labels[REQUEST_LABELS_SIZE]) {
    snprintf(labels, REQUEST_LABELS_SIZE, "%s%s", is_outbound ? OUTBOUND : INBOUND, name);
}

static bool is_time(const struct series_point *point) {
    return point->at >= 0 && point->at <= LAST_BUCKET && point->value > 0;
}

double request_series_inbound_count(const struct series *series) {
    if (strcmp(series->key.name, SERIES_REQUEST_TIMES) != 0 ||
        strncmp(series->key.labels, INBOUND, strlen(INBOUND)) != 0)
        return 0;
    double count = 0;
    for (const struct series_point *point = series->points; point < series->points + series->count; point++)
        count += is_time(point) ? point->value : 0;
    return count;
}

/* The times in a bucket may be spread evenly or all be equal, so the answer stays near its middle. */
static double percentile_ms(const struct series *times, double rank) {
    double below = 0;
    double time_ms = NAN;
    for (const struct series_point *point = times->points; point < times->points + times->count; point++) {
        if (!is_time(point) || below >= rank)
            continue;
        double within = CLAMP((rank - below) / point->value, 0.25, 0.75);
        time_ms = request_bucket_ms((int)point->at) * exp2((within - 0.5) / BUCKETS_PER_DOUBLING);
        below += point->value;
    }
    return time_ms;
}

static void take_times(struct request_row *row, const struct series *times) {
    for (const struct series_point *point = times->points; point < times->points + times->count; point++) {
        row->count += is_time(point) ? point->value : 0;
        row->total_ms += is_time(point) ? point->value * request_bucket_ms((int)point->at) : 0;
        row->errors += point->at == REQUEST_TALLY_ERRORS ? point->value : 0;
        row->estimated += point->at == REQUEST_TALLY_ESTIMATED ? point->value : 0;
        row->unfinished += point->at == REQUEST_TALLY_UNFINISHED ? point->value : 0;
        row->no_status += point->at == REQUEST_TALLY_NO_STATUS ? point->value : 0;
    }
    row->p50_ms = percentile_ms(times, 0.5 * row->count);
    row->p90_ms = percentile_ms(times, 0.9 * row->count);
    row->p99_ms = percentile_ms(times, 0.99 * row->count);
    row->max_ms = percentile_ms(times, INFINITY);
}

static void take_ages(struct request_row *row, const struct series *ages) {
    for (const struct series_point *point = ages->points; point < ages->points + ages->count; point++) {
        if (point->value > row->oldest_seconds) {
            row->oldest_seconds = point->value;
            row->oldest_at_ms = point->at;
        }
    }
}

/* NULL for labels of another form. */
static struct request_row *row_for(struct request_rows *rows, const char *labels) {
    bool is_inbound = strncmp(labels, INBOUND, strlen(INBOUND)) == 0;
    if (!is_inbound && strncmp(labels, OUTBOUND, strlen(OUTBOUND)) != 0)
        return NULL;
    struct request_row fresh = {is_inbound ? "in" : "out",
                                labels + strlen(is_inbound ? INBOUND : OUTBOUND),
                                .p50_ms = NAN,
                                .p90_ms = NAN,
                                .p99_ms = NAN,
                                .max_ms = NAN};
    for (struct request_row *row = rows->items; row < rows->items + rows->count; row++)
        if (strcmp(row->name, fresh.name) == 0 && strcmp(row->direction, fresh.direction) == 0)
            return row;
    rows->items[rows->count] = fresh;
    return &rows->items[rows->count++];
}

static int by_weight(const void *left, const void *right) {
    const struct request_row *a = left, *b = right;
    double more = (b->total_ms + 1000 * b->oldest_seconds) - (a->total_ms + 1000 * a->oldest_seconds);
    int order = strcmp(a->direction, b->direction);
    return order != 0 ? order : more != 0 ? (more > 0) - (more < 0) : strcmp(a->name, b->name);
}

bool request_rows_of(const struct series_set *set, struct request_rows *rows) {
    *rows = (struct request_rows){calloc(set->count + 1, sizeof *rows->items), 0};
    if (rows->items == NULL)
        return false;
    for (size_t i = 0; i < set->count; i++) {
        const struct series *series = &set->items[i];
        bool is_times = strcmp(series->key.name, SERIES_REQUEST_TIMES) == 0;
        bool is_ages = strcmp(series->key.name, SERIES_REQUEST_OLDEST) == 0;
        struct request_row *row = is_times || is_ages ? row_for(rows, series->key.labels) : NULL;
        if (row != NULL)
            (is_times ? take_times : take_ages)(row, series);
    }
    qsort(rows->items, rows->count, sizeof *rows->items, by_weight);
    return true;
}
