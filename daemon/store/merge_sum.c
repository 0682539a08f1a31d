#include "daemon/store/merge_sum.h"

#include "base/macros.h"
#include "daemon/store/coverage.h"
#include "daemon/store/hours.h"

#define IS_THINNED " id <= (SELECT value FROM state WHERE name = 'thinned_through') "
#define ROWS_OF_HOUR " (SELECT profile_count FROM hours WHERE hours.id = hour_id) "
#define ROWS_OF_PROCESS_HOUR                                                                                  \
    " (SELECT profile_count FROM process_hours own WHERE own.hour_id = profiles.hour_id AND own.process_id =" \
    " profiles.process_id) "

void sum_span_shorten(struct store *store, struct sum_span *span) {
    if (!store->chosen.is_partial)
        return;
    struct row_range hours = span->rows;
    hours.first_middle_ns = hour_start(hours.first_middle_ns);
    hours.last_middle_ns = hour_start(hours.last_middle_ns) + NS_PER_HOUR - 1;
    int64_t last_ns = database_number(
        store,
        "SELECT max(last) FROM (SELECT max(iif(" IS_THINNED "AND middle_ns BETWEEN ?5 AND ?6 AND" ROWS_OF_PROCESS_HOUR
        "IS NULL, middle_ns, 0)) last FROM profiles WHERE" PROFILES_IN_SPAN
        "GROUP BY hour_id HAVING count(*) !=" ROWS_OF_HOUR ")",
        VALUES(SPAN(&hours), NUMBER(span->rows.first_middle_ns), NUMBER(span->rows.last_middle_ns)));
    if (last_ns == 0)
        return;
    /* No process's merged hour may reach back before the new start. */
    span->rows.first_middle_ns =
        1 + database_number(store,
                            "SELECT max(middle_ns) FROM profiles WHERE service_id = ? AND type = ? AND"
                            " middle_ns BETWEEN ? AND ? AND" IS_THINNED,
                            VALUES(NUMBER(hours.service_id), TEXT(hours.type), NUMBER(last_ns),
                                   NUMBER(hour_start(last_ns) + NS_PER_HOUR - 1)));
    span->is_shortened = true;
}

static bool widen_to_hour(struct store *store, struct row_range *span, int64_t edge_ns) {
    struct row_range hour = *span;
    hour.first_middle_ns = hour_start(edge_ns);
    hour.last_middle_ns = hour.first_middle_ns + NS_PER_HOUR - 1;
    if (!database_number(store,
                         "SELECT max(middle_ns BETWEEN ?5 AND ?6 AND" IS_THINNED
                         ") AND NOT min(middle_ns BETWEEN ?5 AND ?6) FROM profiles WHERE" PROFILES_IN_SPAN,
                         VALUES(SPAN(&hour), NUMBER(span->first_middle_ns), NUMBER(span->last_middle_ns))))
        return false;
    span->first_middle_ns = MIN(span->first_middle_ns, hour.first_middle_ns);
    span->last_middle_ns = MAX(span->last_middle_ns, hour.last_middle_ns);
    return true;
}

void sum_span_widen(struct store *store, struct sum_span *span) {
    span->is_widened = widen_to_hour(store, &span->rows, span->rows.first_middle_ns);
    span->is_widened |= widen_to_hour(store, &span->rows, span->rows.last_middle_ns);
}

static struct row_range part_of(const struct row_range *span, sqlite3_stmt *query) {
    struct row_range part = *span;
    part.first_middle_ns = sqlite3_column_int64(query, 2);
    part.last_middle_ns = sqlite3_column_int64(query, 3);
    return part;
}

/* Takes a process's merged hour where all of it is wanted or it is all that is left, and single windows for the rest.
 */
static size_t merge_processes(struct store *store, const struct row_range *span, int64_t hour_id,
                              struct profile *into) {
    sqlite3_stmt *processes =
        query_start(store,
                    "SELECT process_id, count(*) =" ROWS_OF_PROCESS_HOUR "OR (max(" IS_THINNED
                    ") AND" ROWS_OF_PROCESS_HOUR "> 0), min(middle_ns), max(middle_ns)"
                    " FROM profiles WHERE" PROFILES_IN_SPAN "AND coalesce(hour_id, 0) = ?5 GROUP BY 1",
                    VALUES(SPAN(span), NUMBER(hour_id)));
    size_t count = 0;
    while (query_next(store, processes)) {
        int64_t process_id = sqlite3_column_int64(processes, 0);
        struct row_range part = part_of(span, processes);
        if (sqlite3_column_int(processes, 1))
            count += merge_stored_pprofs(store, "SELECT data FROM process_hours WHERE hour_id = ? AND process_id = ?",
                                         VALUES(NUMBER(hour_id), NUMBER(process_id)), into);
        else
            count += merge_stored_pprofs(store,
                                         "SELECT data FROM profiles CROSS JOIN pprofs ON profile_id = id"
                                         " WHERE" PROFILES_IN_SPAN "AND coalesce(hour_id, 0) = ?5 AND process_id = ?6",
                                         VALUES(SPAN(&part), NUMBER(hour_id), NUMBER(process_id)), into);
    }
    query_end(processes);
    return count;
}

/* Likewise with the hour of all processes. */
size_t sum_span_merge(struct store *store, const struct sum_span *span, struct profile *into) {
    sqlite3_stmt *hours = query_start(store,
                                      "SELECT hour_id, count(*) =" ROWS_OF_HOUR "OR (max(" IS_THINNED ") AND NOT ?5),"
                                      " min(middle_ns), max(middle_ns) FROM profiles WHERE" PROFILES_IN_SPAN
                                      "GROUP BY hour_id ORDER BY 3",
                                      VALUES(SPAN(&span->rows), NUMBER(store->chosen.is_partial)));
    size_t count = 0;
    while (query_next(store, hours)) {
        int64_t hour_id = sqlite3_column_int64(hours, 0);
        struct row_range part = part_of(&span->rows, hours);
        if (hour_id > 0 && sqlite3_column_int(hours, 1))
            count += merge_stored_pprofs(store, "SELECT data FROM hours WHERE id = ?", VALUES(NUMBER(hour_id)), into);
        else
            count += merge_processes(store, &part, hour_id, into);
    }
    query_end(hours);
    return count;
}

void sum_span_describe(struct store *store, const struct sum_span *span, size_t merged, struct profile *profile) {
    coverage_describe(store, &span->rows, profile);
    if (span->is_shortened && merged == 0 && database_ok(store))
        error_set(&store->error, -ENODATA,
                  "to stay within its size, history keeps that time only as merged hours, in which processes cannot "
                  "be told apart; choose a later range, or all processes");
    if (span->is_shortened && database_ok(store))
        profile_add_note(profile,
                         "The range's start was left out: history keeps it only as merged hours, in which processes "
                         "cannot be told apart.",
                         &store->error);
    if (span->is_widened && database_ok(store))
        profile_add_note(profile,
                         "The range was widened to whole hours: single windows this old were dropped to keep "
                         "history within its size.",
                         &store->error);
}
