#include "daemon/store/evidence.h"

#include "base/macros.h"
#include "daemon/format/thread_dump_pack.h"
#include "daemon/store/chosen.h"
#include "daemon/store/points.h"

#include <string.h>

#define SHORTEST_SPAN_MS 10000 /* short windows have too few requests to judge */

struct chart_reader {
    struct store *store;
    struct chart *chart;
    struct series_set requests; /* of the span that is being summed */
    int64_t since_ms;
    int64_t until_ms;
};

static void add_readings(void *context, const struct points_window *window, const struct series *series) {
    (void)window;
    struct chart_reader *reader = context;
    enum vital vital = vital_named(series->key.name);
    for (size_t i = 0; i < series->count && vital < VITAL_COUNT; i++)
        chart_add_reading(reader->chart, vital, series->points[i]);
    struct series ages = *series;
    if (strcmp(series->key.name, SERIES_REQUEST_OLDEST) == 0 &&
        !chart_add_requests(reader->chart, &(struct series_set){&ages, 1, 1}, 0, 0))
        error_out_of_memory(&reader->store->error);
}

static void end_span(struct chart_reader *reader) {
    if (!chart_add_requests(reader->chart, &reader->requests, reader->since_ms, reader->until_ms))
        error_out_of_memory(&reader->store->error);
    series_set_free(&reader->requests);
}

static void add_requests(void *context, const struct points_window *window, const struct series *series) {
    struct chart_reader *reader = context;
    int64_t until_ms = (window->middle_ns + window->duration_ns / 2) / NS_PER_MS;
    int64_t since_ms = until_ms - window->duration_ns / NS_PER_MS;
    if (until_ms != reader->until_ms && MAX(reader->until_ms, since_ms) - reader->since_ms >= SHORTEST_SPAN_MS)
        end_span(reader);
    if (reader->requests.count == 0)
        reader->since_ms = since_ms;
    reader->until_ms = until_ms;
    (void)series_set_merge(&reader->requests, series); /* past its limit, a route goes unjudged */
}

static void add_lock_waiters(struct store *store, struct row_range span, struct chart *chart) {
    span.type = profile_type_info(PROFILE_LOCKS)->name;
    sqlite3_stmt *query = query_start(
        store, "SELECT middle_ns, duration_ns, value FROM profiles WHERE" PROFILES_IN_SPAN "AND duration_ns > 0",
        VALUES(SPAN(&span)));
    while (query_next(store, query)) {
        int64_t middle_ms = sqlite3_column_int64(query, 0) / NS_PER_MS;
        int64_t half_ms = sqlite3_column_int64(query, 1) / NS_PER_MS / 2;
        chart_fill(chart, CHART_LOCK_WAITERS, middle_ms - half_ms, middle_ms + half_ms,
                   sqlite3_column_double(query, 2) / sqlite3_column_double(query, 1));
    }
    query_end(query);
}

int store_read_chart(struct store *store, const struct store_range *range, struct chart *chart, struct error *err) {
    struct chart_reader reader = {store, .chart = chart};
    chosen_begin(store, range);
    struct row_range span = row_range_around(store, range, "");
    points_visit_readings(store, &span, NULL, add_readings, &reader);
    points_visit_distributions(store, &span, 0, add_requests, &reader);
    end_span(&reader);
    add_lock_waiters(store, span, chart);
    for (size_t step = 0; step < chart->count; step++)
        readings_derive(&chart->steps[step]);
    return database_end(store, err);
}

int store_visit_dumps(struct store *store, const struct store_range *range, enum dump_kind kind,
                      store_dump_visitor *visit, void *context, struct error *err) {
    chosen_begin(store, range);
    struct row_range span = row_range_around(store, range, "");
    sqlite3_stmt *query =
        query_start(store,
                    "SELECT at_ns, data FROM windows CROSS JOIN dumps ON window_id = windows.id WHERE" WINDOWS_IN_SPAN
                    "AND kind = ?5 AND at_ns BETWEEN ?6 AND ?7 ORDER BY at_ns DESC",
                    VALUES(SPAN(&span), NUMBER(kind), NUMBER(range->since_ns), NUMBER(range->until_ns)));
    for (bool goes_on = true; goes_on && query_next(store, query);) {
        const void *data = sqlite3_column_blob(query, 1);
        struct thread_dump *dump = thread_dump_unpack(data, (size_t)sqlite3_column_bytes(query, 1));
        if (dump == NULL)
            continue;
        profile_edit_info(dump->names)->start_ns = sqlite3_column_int64(query, 0);
        goes_on = visit(context, dump);
        thread_dump_free(dump);
    }
    query_end(query);
    return database_end(store, err);
}
