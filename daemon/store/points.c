/* A row holds one series' points in one window. Its first byte says how many decimals of the values are kept, up to
 * six. Each point is then two varints, zigzag-coded: how far its place is from where the two before would put it, and
 * how far its value is from the one before. The first reading's place counts from the window's middle. */
#include "daemon/store/points.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/store/chosen.h"

#define LATEST_MS ((uint64_t)(INT64_MAX / NS_PER_MS / 2)) /* a later time is damage, and would overflow as ns */

static const double SCALES[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};

enum { MAX_DECIMALS = ARRAY_LENGTH(SCALES) - 1 };

/* Sums wrap, so that any bytes decode. */
struct coder {
    uint64_t place;
    uint64_t stride; /* by which readings have come */
    uint64_t value;
};

static struct coder coder_for(enum series_kind kind, int64_t middle_ns) {
    return (struct coder){.place = kind == SERIES_READINGS ? (uint64_t)(middle_ns / NS_PER_MS) : 0};
}

static void move_to(struct coder *coder, const struct series *series, size_t index, uint64_t place) {
    coder->stride = series->key.kind == SERIES_READINGS && index > 0 ? place - coder->place : 0;
    coder->place = place;
}

static void put_step(struct buffer *out, uint64_t step) {
    uint64_t coded = step << 1 ^ -(step >> 63);
    for (; coded >= 0x80; coded >>= 7)
        buffer_append(out, &(uint8_t){(uint8_t)(coded | 0x80)}, 1);
    buffer_append(out, &(uint8_t){(uint8_t)coded}, 1);
}

static uint64_t take_step(struct cursor *cursor) {
    uint64_t coded = cursor_varint(cursor);
    return coded >> 1 ^ -(coded & 1);
}

static int64_t scaled(double value, size_t decimals) {
    return llround(fmax(fmin(value * SCALES[decimals], 0x1p62), -0x1p62));
}

static uint8_t decimals_of(const struct series *series) {
    uint8_t decimals = 0;
    for (const struct series_point *point = series->points; point < series->points + series->count; point++)
        while (decimals < MAX_DECIMALS && fabs((double)scaled(point->value, decimals) / SCALES[decimals] -
                                               point->value) > 0.5 / SCALES[MAX_DECIMALS])
            decimals++;
    return decimals;
}

static void encode(const struct series *series, int64_t middle_ns, struct buffer *data) {
    struct coder coder = coder_for(series->key.kind, middle_ns);
    uint8_t decimals = decimals_of(series);
    buffer_append(data, &decimals, 1);
    for (size_t i = 0; i < series->count; i++) {
        uint64_t place = (uint64_t)series->points[i].at;
        uint64_t value = (uint64_t)scaled(series->points[i].value, decimals);
        put_step(data, place - coder.place - coder.stride);
        put_step(data, value - coder.value);
        move_to(&coder, series, i, place);
        coder.value = value;
    }
}

void points_insert(struct store *store, int64_t window_id, int64_t middle_ns, const struct series_set *set) {
    sqlite3_stmt *add_series = query_start(store,
                                           "INSERT INTO series VALUES (NULL, ?, ?, ?, ?4) ON CONFLICT (name, labels)"
                                           " DO UPDATE SET last_window_id = max(last_window_id, ?4)",
                                           NULL);
    sqlite3_stmt *find_series = query_start(store, "SELECT id FROM series WHERE name = ? AND labels = ?", NULL);
    sqlite3_stmt *add_readings = query_start(store, "INSERT INTO points VALUES (?, ?, ?)", NULL);
    sqlite3_stmt *add_distribution = query_start(store, "INSERT INTO distributions VALUES (?, ?, ?)", NULL);
    struct buffer data = {0};
    for (size_t i = 0; i < set->count; i++) {
        const struct series *series = &set->items[i];
        if (series->count == 0)
            continue;
        data.size = 0;
        encode(series, middle_ns, &data);
        if (data.failed)
            error_out_of_memory(&store->error);
        struct series_key key = series->key;
        (void)query_repeat(store, add_series,
                           VALUES(TEXT(key.name), TEXT(key.labels), NUMBER(key.kind), NUMBER(window_id)));
        int64_t id = query_repeat(store, find_series, VALUES(TEXT(key.name), TEXT(key.labels)));
        (void)query_repeat(store, key.kind == SERIES_READINGS ? add_readings : add_distribution,
                           VALUES(NUMBER(window_id), NUMBER(id), BYTES(data.bytes, data.size)));
    }
    buffer_free(&data);
    query_end(add_series);
    query_end(find_series);
    query_end(add_readings);
    query_end(add_distribution);
}

static void decode(struct store *store, struct cursor data, int64_t middle_ns, struct series *series) {
    struct coder coder = coder_for(series->key.kind, middle_ns);
    uint8_t decimals = cursor_u8(&data);
    for (series->count = 0; decimals <= MAX_DECIMALS && cursor_left(&data) > 0 && series->count < SERIES_MAX_POINTS;) {
        if (!ARRAY_RESERVE(series->points, series->capacity, series->count + 1)) {
            error_out_of_memory(&store->error);
            return;
        }
        move_to(&coder, series, series->count, coder.place + coder.stride + take_step(&data));
        coder.value += take_step(&data);
        if (data.failed || (series->key.kind == SERIES_READINGS && coder.place > LATEST_MS))
            return;
        series->points[series->count++] =
            (struct series_point){(int64_t)coder.place, (double)(int64_t)coder.value / SCALES[decimals]};
    }
}

#define ROWS_IN_SPAN(table)                                                                              \
    "SELECT process_id, middle_ns, name, labels, kind, data, duration_ns FROM windows CROSS JOIN " table \
    " ON window_id = windows.id CROSS JOIN series ON series.id = series_id WHERE" WINDOWS_IN_SPAN

/* Takes over the query. */
static void visit_rows(struct store *store, sqlite3_stmt *query, points_visitor *visit, void *context) {
    struct series series = {0};
    while (query_next(store, query)) {
        struct points_window window = {sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1),
                                       sqlite3_column_int64(query, 6)};
        series.key = (struct series_key){(const char *)sqlite3_column_text(query, 2),
                                         (const char *)sqlite3_column_text(query, 3), sqlite3_column_int(query, 4)};
        const void *data = sqlite3_column_blob(query, 5);
        decode(store, cursor_over(data, (size_t)sqlite3_column_bytes(query, 5)), window.middle_ns, &series);
        if (series.key.name != NULL && series.key.labels != NULL && series.count > 0)
            visit(context, &window, &series);
    }
    query_end(query);
    free(series.points);
}

void points_visit_readings(struct store *store, const struct row_range *span, const char *names, points_visitor *visit,
                           void *context) {
    sqlite3_stmt *query =
        names == NULL ? query_start(store, ROWS_IN_SPAN("points") "ORDER BY middle_ns", VALUES(SPAN(span)))
                      : query_start(store,
                                    ROWS_IN_SPAN("points") "AND series_id IN (SELECT id FROM series"
                                                           " WHERE instr(?5, ',' || name || ',')) ORDER BY middle_ns",
                                    VALUES(SPAN(span), TEXT(names)));
    visit_rows(store, query, visit, context);
}

void points_visit_distributions(struct store *store, const struct row_range *span, int64_t process_id,
                                points_visitor *visit, void *context) {
    visit_rows(store,
               query_start(store, ROWS_IN_SPAN("distributions") "AND ?5 IN (0, process_id) ORDER BY middle_ns",
                           VALUES(SPAN(span), NUMBER(process_id))),
               visit, context);
}

struct series_visit {
    store_series_visitor *visit;
    void *context;
};

static void visit_series(void *context, const struct points_window *window, const struct series *series) {
    const struct series_visit *wanted = context;
    wanted->visit(wanted->context, window->process_id, series);
}

int store_visit_series(struct store *store, const struct store_range *range, store_series_visitor *visit, void *context,
                       struct error *err) {
    chosen_begin(store, range);
    struct row_range span = row_range_of(store, range, "");
    struct series_visit wanted = {visit, context};
    points_visit_readings(store, &span, NULL, visit_series, &wanted);
    points_visit_distributions(store, &span, 0, visit_series, &wanted);
    return database_end(store, err);
}
