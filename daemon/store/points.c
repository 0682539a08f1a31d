/* A row holds one series' points in one window. Each is two varints, zigzag-coded: how far its place and its value, in
 * millionths, are from those of the point before. The first reading's place counts from the window's middle. */
#include "daemon/store/points.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/store/row_range.h"

#define VALUE_SCALE 1e6

static uint64_t first_place(enum series_kind kind, int64_t middle_ns) {
    return kind == SERIES_READINGS ? (uint64_t)(middle_ns / NS_PER_MS) : 0;
}

static void put_step(struct buffer *out, uint64_t *last, int64_t next) {
    uint64_t step = (uint64_t)next - *last;
    *last = (uint64_t)next;
    uint64_t coded = step << 1 ^ -(step >> 63);
    for (; coded >= 0x80; coded >>= 7)
        buffer_append(out, &(uint8_t){(uint8_t)(coded | 0x80)}, 1);
    buffer_append(out, &(uint8_t){(uint8_t)coded}, 1);
}

static int64_t take_step(struct cursor *cursor, uint64_t *last) {
    uint64_t coded = cursor_varint(cursor);
    return (int64_t)(*last += coded >> 1 ^ -(coded & 1));
}

void points_insert(struct store *store, int64_t window_id, int64_t middle_ns, const struct series_set *set) {
    struct buffer data = {0};
    for (const struct series *series = set->items; series < set->items + set->count; series++) {
        uint64_t place = first_place(series->key.kind, middle_ns);
        uint64_t value = 0;
        data.size = 0;
        for (size_t i = 0; i < series->count; i++) {
            put_step(&data, &place, series->points[i].at);
            put_step(&data, &value, llround(fmax(fmin(series->points[i].value * VALUE_SCALE, 0x1p62), -0x1p62)));
        }
        if (data.failed)
            error_out_of_memory(&store->error);
        if (data.size == 0)
            continue;
        int64_t id = database_number(
            store,
            "INSERT INTO series VALUES (NULL, ?, ?, ?, ?4) ON CONFLICT (name, labels)"
            " DO UPDATE SET last_window_id = ?4 RETURNING id",
            VALUES(TEXT(series->key.name), TEXT(series->key.labels), NUMBER(series->key.kind), NUMBER(window_id)));
        database_run(store, "INSERT INTO points VALUES (?, ?, ?)",
                     VALUES(NUMBER(window_id), NUMBER(id), BYTES(data.bytes, data.size)));
    }
    buffer_free(&data);
}

static void decode(struct store *store, struct cursor data, int64_t middle_ns, struct series *series) {
    uint64_t place = first_place(series->key.kind, middle_ns);
    uint64_t value = 0;
    for (series->count = 0; cursor_left(&data) > 0 && series->count < SERIES_MAX_POINTS; series->count++) {
        if (!ARRAY_RESERVE(series->points, series->capacity, series->count + 1)) {
            error_out_of_memory(&store->error);
            return;
        }
        series->points[series->count].at = take_step(&data, &place);
        series->points[series->count].value = (double)take_step(&data, &value) / VALUE_SCALE;
    }
}

int store_visit_series(struct store *store, const struct store_range *range, store_series_visitor *visit, void *context,
                       struct error *err) {
    database_begin(store);
    struct row_range span = row_range_of(store, range, "");
    sqlite3_stmt *query =
        query_start(store,
                    "SELECT process_id, middle_ns, name, labels, kind, data FROM windows"
                    " CROSS JOIN points ON window_id = windows.id"
                    " CROSS JOIN series ON series.id = series_id WHERE" WINDOWS_IN_SPAN "ORDER BY middle_ns",
                    VALUES(SPAN(&span)));
    struct series series = {0};
    while (query_next(store, query)) {
        series.key = (struct series_key){(const char *)sqlite3_column_text(query, 2),
                                         (const char *)sqlite3_column_text(query, 3), sqlite3_column_int(query, 4)};
        const void *data = sqlite3_column_blob(query, 5);
        decode(store, cursor_over(data, (size_t)sqlite3_column_bytes(query, 5)), sqlite3_column_int64(query, 1),
               &series);
        if (series.key.name != NULL && series.key.labels != NULL)
            visit(context, sqlite3_column_int64(query, 0), &series);
    }
    query_end(query);
    free(series.points);
    return database_end(store, err);
}
