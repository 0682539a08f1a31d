/* The timeline: totals over time, from the rows' columns alone. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/store/chosen.h"
#include "daemon/store/row_range.h"

enum { SUM_VALUE, SUM_COLLECTIONS = 0, SUM_PAUSE, SUM_ALLOCATED, SUM_HEAP, SUM_COUNT };

struct cell {
    double covered_ns;
    double sums[SUM_COUNT];
};

/* One series being spread over the buckets. Times count from the range's start. */
struct spread {
    struct cell *cells;
    size_t count;
    int64_t since_ns;
    double bucket_ns;
    double complete_until; /* later, some process's window is not yet stored */
    double covered_until;  /* several processes' windows overlap, and their time counts once */
};

/* What one window adds, each per nanosecond of its length. */
struct flow {
    double start;
    double length;
    double per_ns[SUM_COUNT];
};

/* The query's first two columns are middle_ns and duration_ns. */
static struct flow flow_of_row(const struct spread *spread, sqlite3_stmt *query) {
    int64_t duration_ns = sqlite3_column_int64(query, 1);
    int64_t start_ns = sqlite3_column_int64(query, 0) - duration_ns / 2;
    return (struct flow){.start = (double)(start_ns - spread->since_ns), .length = (double)MAX(duration_ns, 1)};
}

static void spread_flow(struct spread *spread, const struct flow *flow) {
    double end = MIN(flow->start + flow->length, spread->complete_until);
    for (size_t i = flow->start > 0 ? (size_t)(flow->start / spread->bucket_ns) : 0; i < spread->count; i++) {
        double from = MAX(flow->start, (double)i * spread->bucket_ns);
        double to = MIN(end, (double)(i + 1) * spread->bucket_ns);
        if (from >= end)
            break;
        struct cell *cell = &spread->cells[i];
        cell->covered_ns += MAX(0, to - MAX(from, spread->covered_until));
        for (size_t sum = 0; sum < SUM_COUNT; sum++)
            cell->sums[sum] += flow->per_ns[sum] * (to - from);
    }
    spread->covered_until = MAX(spread->covered_until, end);
}

static void restart(struct spread *spread) {
    memset(spread->cells, 0, spread->count * sizeof *spread->cells);
    spread->covered_until = 0;
}

/* A level is given as if it were an amount per second, so that the same division yields its mean. */
static double per_second(const struct cell *cell, size_t sum) {
    return cell->covered_ns > 0 ? cell->sums[sum] / cell->covered_ns * NS_PER_SECOND : 0;
}

static void read_type(struct store *store, struct row_range span, enum profile_type type, struct spread *spread,
                      struct store_bucket *buckets) {
    span.type = profile_type_info(type)->name;
    restart(spread);
    sqlite3_stmt *query = query_start(store,
                                      "SELECT middle_ns, duration_ns, value FROM profiles WHERE" PROFILES_IN_SPAN
                                      "AND (value != 0 OR observed_ns != 0) ORDER BY middle_ns",
                                      VALUES(SPAN(&span)));
    while (query_next(store, query)) {
        struct flow flow = flow_of_row(spread, query);
        flow.per_ns[SUM_VALUE] =
            sqlite3_column_double(query, 2) / (profile_type_info(type)->is_level ? NS_PER_SECOND : flow.length);
        spread_flow(spread, &flow);
    }
    query_end(query);
    for (size_t i = 0; i < spread->count; i++) {
        buckets[i].types |= spread->cells[i].covered_ns > 0 ? PROFILE_BIT(type) : 0;
        buckets[i].rate[type] = per_second(&spread->cells[i], SUM_VALUE);
    }
}

static void read_collections(struct store *store, const struct row_range *span, struct spread *spread,
                             struct store_bucket *buckets) {
    restart(spread);
    sqlite3_stmt *query =
        query_start(store,
                    "SELECT middle_ns, duration_ns, gen0_collections + gen1_collections + gen2_collections, pause_ns,"
                    " allocated_bytes, gen0_bytes + gen1_bytes + gen2_bytes + large_bytes + pinned_bytes"
                    " FROM windows WHERE" WINDOWS_IN_SPAN "AND pause_ns IS NOT NULL ORDER BY middle_ns",
                    VALUES(SPAN(span)));
    while (query_next(store, query)) {
        struct flow flow = flow_of_row(spread, query);
        for (int sum = 0; sum < SUM_COUNT; sum++)
            flow.per_ns[sum] = sqlite3_column_double(query, 2 + sum) / (sum == SUM_HEAP ? NS_PER_SECOND : flow.length);
        spread_flow(spread, &flow);
    }
    query_end(query);
    for (size_t i = 0; i < spread->count; i++) {
        const struct cell *cell = &spread->cells[i];
        buckets[i].covered_ns = (int64_t)(cell->covered_ns + 0.5);
        buckets[i].has_collections = cell->sums[SUM_COLLECTIONS] > 0 || cell->sums[SUM_HEAP] > 0;
        buckets[i].pause_ns_per_second = per_second(cell, SUM_PAUSE);
        buckets[i].allocated_bytes_per_second = per_second(cell, SUM_ALLOCATED);
        buckets[i].heap_bytes = per_second(cell, SUM_HEAP);
    }
}

int store_read_timeline(struct store *store, const struct store_range *range, struct store_bucket *buckets,
                        size_t count, struct error *err) {
    if (count == 0 || range->since_ns < 0 || range->until_ns <= range->since_ns)
        return error_set(err, -EINVAL, "a timeline needs a start after 1970 and an end after its start");
    memset(buckets, 0, count * sizeof *buckets);
    struct spread spread = {.cells = calloc(count, sizeof *spread.cells),
                            .count = count,
                            .since_ns = range->since_ns,
                            .bucket_ns = (double)(range->until_ns - range->since_ns) / (double)count};
    if (spread.cells == NULL)
        return error_out_of_memory(err);
    chosen_begin(store, range);
    struct row_range span = row_range_around(store, range, "");
    int64_t complete_ns = row_range_complete_until(store, span.service_id);
    spread.complete_until = complete_ns > 0 ? (double)(complete_ns - range->since_ns) : INFINITY;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        read_type(store, span, type, &spread, buckets);
    read_collections(store, &span, &spread, buckets);
    free(spread.cells);
    return database_end(store, err);
}
