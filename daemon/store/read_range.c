/* Merging a range of history: its profile, its collections, and its heap's growth. */
#include <stdlib.h>

#include "base/macros.h"
#include "daemon/profile/heap_growth.h"
#include "daemon/profile/process.h"
#include "daemon/store/chosen.h"
#include "daemon/store/coverage.h"
#include "daemon/store/hours.h"
#include "daemon/store/row_range.h"

static void fail_with_nothing(struct store *store, const char *what) {
    if (database_ok(store))
        error_set(&store->error, -ENOENT, "history holds no %s for that service and time", what);
}

static size_t merge_query(struct store *store, const char *sql, const struct sql_value *values, struct profile *into) {
    sqlite3_stmt *query = query_start(store, sql, values);
    size_t count = 0;
    for (; query_next(store, query); count++)
        merge_stored_pprof(store, query, 0, into);
    query_end(query);
    return count;
}

/* Where single windows are gone, the range can only begin or end with an hour. */
static bool widen_to_hour(struct store *store, struct row_range *span, int64_t edge_ns) {
    struct row_range hour = *span;
    hour.first_middle_ns = hour_start(edge_ns);
    hour.last_middle_ns = hour.first_middle_ns + NS_PER_HOUR - 1;
    if (!database_number(
            store,
            "SELECT max(middle_ns BETWEEN ?5 AND ?6 AND id <= (SELECT value FROM state WHERE name ="
            " 'thinned_through')) AND NOT min(middle_ns BETWEEN ?5 AND ?6) FROM profiles WHERE" PROFILES_IN_SPAN,
            VALUES(SPAN(&hour), NUMBER(span->first_middle_ns), NUMBER(span->last_middle_ns))))
        return false;
    span->first_middle_ns = MIN(span->first_middle_ns, hour.first_middle_ns);
    span->last_middle_ns = MAX(span->last_middle_ns, hour.last_middle_ns);
    return true;
}

/* Where single windows are gone, a merged hour is of no use if it also holds processes that are not wanted. */
static bool skip_mixed_hours(struct store *store, struct row_range *span) {
    if (!store->chosen.is_partial)
        return false;
    struct row_range hours = *span;
    hours.first_middle_ns = hour_start(span->first_middle_ns);
    hours.last_middle_ns = hour_start(span->last_middle_ns) + NS_PER_HOUR - 1;
    int64_t last_ns = database_number(
        store,
        "SELECT max(last) FROM (SELECT max(iif(id <= (SELECT value FROM state WHERE name = 'thinned_through') AND"
        " middle_ns BETWEEN ?5 AND ?6, middle_ns, 0)) last FROM profiles WHERE" PROFILES_IN_SPAN "GROUP BY hour_id"
        " HAVING count(*) != (SELECT profile_count FROM hours WHERE hours.id = hour_id))",
        VALUES(SPAN(&hours), NUMBER(span->first_middle_ns), NUMBER(span->last_middle_ns)));
    if (last_ns != 0)
        span->first_middle_ns = last_ns + 1;
    return last_ns != 0;
}

static void note_skipped_hours(struct store *store, size_t merged, struct profile *profile) {
    if (merged == 0)
        error_set(&store->error, -ENODATA,
                  "to stay within its size, history keeps that time only as merged hours, in which processes cannot "
                  "be told apart; choose a later range, or all processes");
    else
        profile_add_note(profile,
                         "The range's start was left out: history keeps it only as merged hours, in which processes "
                         "cannot be told apart.",
                         &store->error);
}

/* Takes a merged hour where all of it is wanted or it is all that is left, and single windows for the rest. */
static size_t merge_sum(struct store *store, struct row_range *span, struct profile *into) {
    bool skipped = skip_mixed_hours(store, span);
    bool widened = widen_to_hour(store, span, span->first_middle_ns);
    widened |= widen_to_hour(store, span, span->last_middle_ns);
    sqlite3_stmt *parts = query_start(
        store,
        "SELECT hour_id, count(*) = (SELECT profile_count FROM hours WHERE hours.id = hour_id)"
        " OR min(id) <= (SELECT value FROM state WHERE name = 'thinned_through'), min(middle_ns), max(middle_ns)"
        " FROM profiles WHERE" PROFILES_IN_SPAN "GROUP BY hour_id ORDER BY 3",
        VALUES(SPAN(span)));
    size_t count = 0;
    while (query_next(store, parts)) {
        int64_t hour_id = sqlite3_column_int64(parts, 0);
        struct row_range part = *span;
        part.first_middle_ns = sqlite3_column_int64(parts, 2);
        part.last_middle_ns = sqlite3_column_int64(parts, 3);
        if (hour_id > 0 && sqlite3_column_int(parts, 1))
            count += merge_query(store, "SELECT data FROM hours WHERE id = ?", VALUES(NUMBER(hour_id)), into);
        else
            count += merge_query(store,
                                 "SELECT data FROM profiles CROSS JOIN pprofs ON profile_id = id WHERE" PROFILES_IN_SPAN
                                 "AND coalesce(hour_id, 0) = ?5",
                                 VALUES(SPAN(&part), NUMBER(hour_id)), into);
    }
    query_end(parts);
    coverage_describe(store, span, into);
    if (skipped && database_ok(store))
        note_skipped_hours(store, count, into);
    if (widened && database_ok(store))
        profile_add_note(into,
                         "The range was widened to whole hours: single windows this old were dropped to keep "
                         "history within its size.",
                         &store->error);
    return count;
}

/* Where a level's own pprof has been dropped, the process's next one stands in: the last of that hour. */
static size_t merge_level(struct store *store, const struct row_range *span, struct profile *into) {
    size_t row_count = 0;
    struct last_row *rows = row_range_last_rows(store, span, &row_count);
    size_t count = 0;
    for (size_t i = 0; i < row_count; i++)
        count += merge_query(store,
                             "SELECT data FROM profiles CROSS JOIN pprofs ON profile_id = id"
                             " WHERE id >= ? AND process_id = ? AND type = ? ORDER BY id LIMIT 1",
                             VALUES(NUMBER(rows[i].id), NUMBER(rows[i].process_id), TEXT(span->type)), into);
    free(rows);
    return count;
}

int store_read_profile(struct store *store, const struct store_range *range, enum profile_type type, size_t limit_bytes,
                       struct profile **profile, struct error *err) {
    const struct profile_type_info *info = profile_type_info(type);
    struct profile *merged = profile_new(type, limit_bytes);
    if (merged == NULL)
        return error_out_of_memory(err);
    chosen_begin(store, range);
    struct row_range span = row_range_of(store, range, info->name);
    if ((info->is_level ? merge_level(store, &span, merged) : merge_sum(store, &span, merged)) == 0)
        fail_with_nothing(store, "such profile");
    int rc = database_end(store, err);
    if (rc < 0)
        profile_free(merged);
    else
        *profile = merged;
    return rc;
}

static void read_columns(struct store *store, const char *sql, const struct sql_value *values, int64_t *const *fields) {
    sqlite3_stmt *query = query_start(store, sql, values);
    if (query_next(store, query))
        for (int i = 0; i < sqlite3_column_count(query); i++)
            (void)__builtin_add_overflow(*fields[i], sqlite3_column_int64(query, i), fields[i]);
    query_end(query);
}

int store_read_collections(struct store *store, const struct store_range *range, struct gc_summary *summary,
                           struct time_covered *time, struct error *err) {
    *summary = (struct gc_summary){0};
    int64_t *collections = summary->collections;
    int64_t *sizes = summary->heap_bytes;
    chosen_begin(store, range);
    struct row_range span = row_range_of(store, range, "");
    read_columns(store,
                 "SELECT total(gen0_collections), total(gen1_collections), total(gen2_collections), total(pauses),"
                 " total(pause_ns), max(longest_pause_ns), total(allocated_bytes) FROM windows WHERE" WINDOWS_IN_SPAN,
                 VALUES(SPAN(&span)),
                 (int64_t *const[]){&collections[GC_GEN0], &collections[GC_GEN1], &collections[GC_GEN2],
                                    &summary->pauses, &summary->pause_ns, &summary->longest_pause_ns,
                                    &summary->allocated_bytes});
    struct coverage coverage = coverage_measure(store, &span);
    *time = coverage.time;
    time->covered_ns =
        (int64_t)((double)time->covered_ns * coverage_share(store, &span, &coverage, (double)summary->allocated_bytes));
    size_t count = 0;
    struct last_row *rows = row_range_last_rows(store, &span, &count);
    for (size_t i = 0; i < count; i++)
        read_columns(store,
                     "SELECT gen0_bytes, gen1_bytes, gen2_bytes, large_bytes, pinned_bytes FROM windows WHERE id = ?",
                     VALUES(NUMBER(rows[i].id)),
                     (int64_t *const[]){&sizes[GC_GEN0], &sizes[GC_GEN1], &sizes[GC_GEN2], &sizes[GC_LARGE_HEAP],
                                        &sizes[GC_PINNED_HEAP]});
    free(rows);
    if (summary->pauses == 0 && gc_summary_heap_bytes(summary) == 0)
        fail_with_nothing(store, "collections");
    return database_end(store, err);
}

static void add_heap_window(struct store *store, int64_t id, size_t limit_bytes, struct heap_growth *growth) {
    struct profile *heap = profile_new(profile_get_type(heap_growth_rates(growth)), limit_bytes);
    if (heap == NULL)
        error_out_of_memory(&store->error);
    merge_query(store, "SELECT data FROM pprofs WHERE profile_id = ?", VALUES(NUMBER(id)), heap);
    /* A damaged window has no time, and one that was not heard has no level. */
    if (database_ok(store) && profile_get_info(heap)->start_ns > 0 &&
        !(profile_is_unheard(heap) && profile_total_value(heap) == 0))
        heap_growth_add(growth, heap, &store->error);
    profile_free(heap);
}

/* Takes the last window of each of HEAP_GROWTH_MAX_WINDOWS equal stretches of the process's time. */
static void add_heap_series(struct store *store, const struct row_range *span, int64_t process_id, size_t limit_bytes,
                            struct heap_growth *growth) {
    struct row_range before = *span;
    before.first_middle_ns = 0;
    before.last_middle_ns = MAX(span->first_middle_ns, 0) - 1;
    if (!database_number(store, "SELECT EXISTS (SELECT 1 FROM profiles WHERE" PROFILES_IN_SPAN "AND process_id = ?5)",
                         VALUES(SPAN(&before), NUMBER(process_id))))
        heap_growth_begin_empty(growth);
    sqlite3_stmt *query = query_start(
        store,
        "WITH series AS (SELECT id, middle_ns FROM profiles WHERE" PROFILES_IN_SPAN "AND process_id = ?5"
        " AND EXISTS (SELECT 1 FROM pprofs WHERE profile_id = id)),"
        " span AS (SELECT min(middle_ns) AS first, (max(middle_ns) - min(middle_ns)) / ?6 + 1 AS step FROM series)"
        " SELECT id, max(middle_ns) FROM series, span GROUP BY (middle_ns - first) / step ORDER BY 2",
        VALUES(SPAN(span), NUMBER(process_id), NUMBER(HEAP_GROWTH_MAX_WINDOWS)));
    while (query_next(store, query))
        add_heap_window(store, sqlite3_column_int64(query, 0), limit_bytes, growth);
    query_end(query);
    heap_growth_end_process(growth);
}

int store_read_heap_growth(struct store *store, const struct store_range *range, enum profile_type type,
                           size_t limit_bytes, struct heap_growth **growth, struct error *err) {
    struct heap_growth *found = heap_growth_new(type, limit_bytes);
    if (found == NULL)
        return error_out_of_memory(err);
    chosen_begin(store, range);
    struct row_range span = row_range_of(store, range, profile_type_info(type)->name);
    size_t count = 0;
    struct last_row *rows = row_range_last_rows(store, &span, &count);
    for (size_t i = 0; i < count; i++)
        add_heap_series(store, &span, rows[i].process_id, limit_bytes, found);
    free(rows);
    if (count == 0)
        fail_with_nothing(store, "such profile");
    int rc = database_end(store, err);
    if (rc < 0)
        heap_growth_free(found);
    else
        *growth = found;
    return rc;
}
