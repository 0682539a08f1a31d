#include "daemon/store/row_range.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"

/* Windows that close "together", as when the daemon stops, are this far apart at most. */
#define TOGETHER_NS NS_PER_SECOND

#define STORING_NS (15 * NS_PER_SECOND) /* from a window's end until it is stored, at most */

/* Keeps sums of times within 64 bits. */
static int64_t bounded(int64_t unix_ns) {
    return CLAMP(unix_ns, -1, INT64_MAX / 2);
}

static struct row_range by_middles(struct store *store, const struct store_range *range, const char *type) {
    return (struct row_range){
        .service_id = database_number(store, "SELECT id FROM services WHERE name = ?", VALUES(TEXT(range->service))),
        .type = type,
        .first_middle_ns = bounded(range->since_ns),
        .last_middle_ns = bounded(range->until_ns) - 1,
        .until_ns = bounded(range->until_ns),
    };
}

struct row_range row_range_around(struct store *store, const struct store_range *range, const char *type) {
    struct row_range span = by_middles(store, range, type);
    int64_t longest =
        database_number(store, "SELECT longest_window_ns FROM services WHERE id = ?", VALUES(NUMBER(span.service_id)));
    span.first_middle_ns -= bounded(longest) / 2 + 1;
    span.last_middle_ns += bounded(longest) / 2 + 1;
    return span;
}

struct row_range row_range_of(struct store *store, const struct store_range *range, const char *type) {
    struct row_range span = by_middles(store, range, type);
    struct row_range around = row_range_around(store, range, type);
    sqlite3_stmt *query = query_start(
        store,
        "SELECT min(middle_ns), max(middle_ns) FROM (SELECT * FROM windows WHERE service_id = ?1 AND middle_ns BETWEEN"
        " ?5 AND ?3 - 1 UNION ALL SELECT * FROM windows WHERE service_id = ?1 AND middle_ns BETWEEN ?4 + 1 AND ?6) edge"
        " WHERE is_chosen(process_id) AND middle_ns + duration_ns / 2 > ?7 AND middle_ns - duration_ns / 2 < ?8"
        " AND NOT EXISTS (SELECT 1 FROM windows WHERE" WINDOWS_IN_SPAN "AND process_id = edge.process_id)",
        VALUES(SPAN(&span), NUMBER(around.first_middle_ns), NUMBER(around.last_middle_ns), NUMBER(range->since_ns),
               NUMBER(range->until_ns)));
    if (query_next(store, query) && sqlite3_column_type(query, 0) != SQLITE_NULL) {
        span.first_middle_ns = MIN(span.first_middle_ns, sqlite3_column_int64(query, 0));
        span.last_middle_ns = MAX(span.last_middle_ns, sqlite3_column_int64(query, 1));
    }
    query_end(query);
    return span;
}

int64_t row_range_pending_since(struct store *store, int64_t service_id) {
    int64_t length_ns = database_number(store,
                                        "SELECT max(duration_ns) FROM processes JOIN windows ON windows.id ="
                                        " last_window_id WHERE processes.service_id = ? AND ended_ns IS NULL",
                                        VALUES(NUMBER(service_id)));
    return clock_unix() - bounded(length_ns) - STORING_NS;
}

int64_t row_range_complete_until(struct store *store, int64_t service_id) {
    return database_number(store, "SELECT min(middle_ns + duration_ns / 2) FROM" PENDING_WINDOWS,
                           VALUES(NUMBER(service_id), NUMBER(row_range_pending_since(store, service_id))));
}

static struct last_row *read_last_rows(struct store *store, const struct row_range *span, size_t *count) {
    /* With max(), SQLite takes the other columns from the row that has it. */
    sqlite3_stmt *query = query_start(
        store,
        span->type[0] != '\0'
            ? "SELECT process_id, id, max(middle_ns), duration_ns FROM profiles WHERE" PROFILES_IN_SPAN "GROUP BY 1"
            : "SELECT process_id, id, max(middle_ns), duration_ns FROM windows WHERE" WINDOWS_IN_SPAN "GROUP BY 1",
        VALUES(SPAN(span)));
    struct last_row *rows = NULL;
    size_t capacity = 0;
    *count = 0;
    while (query_next(store, query)) {
        int64_t duration_ns = bounded(sqlite3_column_int64(query, 3));
        int64_t start_ns = sqlite3_column_int64(query, 2) - duration_ns / 2;
        if (ARRAY_RESERVE(rows, capacity, *count + 1))
            rows[(*count)++] = (struct last_row){sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1),
                                                 start_ns, start_ns + duration_ns};
        else
            error_out_of_memory(&store->error);
    }
    query_end(query);
    return rows;
}

/* `latest` is the row that ends last, and `window_ns` the length of a whole window at about that time. */
static bool is_alive(struct store *store, const struct row_range *span, const struct last_row *row,
                     const struct last_row *latest, int64_t window_ns) {
    /* Its end went unseen, as when the daemon was killed: it has missed a window that another process had. */
    if (row->end_ns + window_ns + window_ns / 2 + TOGETHER_NS < latest->end_ns)
        return false;
    /* One that we merely left counts until a window that began without it. */
    return !database_number(
        store, "SELECT ended_ns <= ? AND (exited OR ended_ns < ?) FROM processes WHERE id = ?",
        VALUES(NUMBER(span->until_ns), NUMBER(latest->start_ns - TOGETHER_NS), NUMBER(row->process_id)));
}

struct last_row *row_range_last_rows(struct store *store, const struct row_range *span, size_t *count) {
    size_t found = 0;
    struct last_row *rows = read_last_rows(store, span, &found);
    *count = 0;
    if (found == 0)
        return rows;
    struct last_row latest = rows[0];
    for (size_t i = 1; i < found; i++)
        if (rows[i].end_ns > latest.end_ns)
            latest = rows[i];
    int64_t window_ns =
        database_number(store,
                        "SELECT max(duration_ns) FROM (SELECT duration_ns FROM windows WHERE" WINDOWS_IN_SPAN
                        "ORDER BY middle_ns DESC LIMIT ?5)",
                        VALUES(SPAN(span), NUMBER(2 * found)));
    for (size_t i = 0; i < found; i++)
        if (is_alive(store, span, &rows[i], &latest, bounded(window_ns)))
            rows[(*count)++] = rows[i];
    if (*count == 0)
        rows[(*count)++] = latest;
    return rows;
}
