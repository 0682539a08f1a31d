/* Merging a range of history: its profile, its collections, and its heap's growth. */
#include <stdlib.h>

#include "base/macros.h"
#include "daemon/profile/heap_growth.h"
#include "daemon/profile/process.h"
#include "daemon/store/basis.h"
#include "daemon/store/chosen.h"
#include "daemon/store/coverage.h"
#include "daemon/store/hours.h"
#include "daemon/store/merge_sum.h"

#define SMALLEST_GROUP_BYTES (64 * KIB)

static void fail_with_nothing(struct store *store, const char *what) {
    if (database_ok(store))
        error_set(&store->error, -ENOENT, "history holds no %s for that service and time", what);
}

/* Where a level's own pprof has been dropped, the process's next one stands in: the last of that hour. */
static size_t merge_level(struct store *store, const struct row_range *span, struct profile *into) {
    size_t row_count = 0;
    struct last_row *rows = row_range_last_rows(store, span, &row_count);
    size_t count = 0;
    for (size_t i = 0; i < row_count; i++)
        count += merge_stored_pprofs(store,
                                     "SELECT data FROM profiles CROSS JOIN pprofs ON profile_id = id"
                                     " WHERE id >= ? AND process_id = ? AND type = ? ORDER BY id LIMIT 1",
                                     VALUES(NUMBER(rows[i].id), NUMBER(rows[i].process_id), TEXT(span->type)), into);
    free(rows);
    return count;
}

static size_t merge_span(struct store *store, const struct sum_span *span, struct profile *into) {
    return profile_type_info(profile_get_type(into))->is_level ? merge_level(store, &span->rows, into)
                                                               : sum_span_merge(store, span, into);
}

/* Ends the transaction. The profile is made of `count` stored ones. */
static int hand_over(struct store *store, const struct sum_span *span, size_t count, struct profile *merged,
                     struct profile **profile, struct error *err) {
    if (!profile_type_info(profile_get_type(merged))->is_level)
        sum_span_describe(store, span, count, merged);
    if (count == 0)
        fail_with_nothing(store, "such profile");
    int rc = database_end(store, err);
    if (rc < 0)
        profile_free(merged);
    else
        *profile = merged;
    return rc;
}

int store_read_profile(struct store *store, const struct store_range *range, enum profile_type type, size_t limit_bytes,
                       struct profile **profile, struct error *err) {
    const struct profile_type_info *info = profile_type_info(type);
    struct profile *merged = profile_new(type, limit_bytes);
    if (merged == NULL)
        return error_out_of_memory(err);
    chosen_begin(store, range);
    struct sum_span span = {.rows = row_range_of(store, range, info->name)};
    if (!info->is_level) {
        sum_span_shorten(store, &span);
        sum_span_widen(store, &span);
    }
    return hand_over(store, &span, merge_span(store, &span, merged), merged, profile, err);
}

/* All groups get the same span, so that their totals can be compared. */
static void fit_span_to_groups(struct store *store, size_t group_count, struct sum_span *span) {
    for (store->chosen.group = 1; store->chosen.group <= group_count; store->chosen.group++)
        sum_span_shorten(store, span);
    store->chosen.group = 0;
    sum_span_widen(store, span);
}

/* Merges the group that is chosen now into the whole, and returns from how many stored profiles. */
static size_t join_group(struct store *store, const struct store_range *range, const struct sum_span *span,
                         size_t limit_bytes, struct profile_group *group, struct profile *whole) {
    struct profile *part = profile_new(profile_get_type(whole), limit_bytes);
    if (part == NULL) {
        error_out_of_memory(&store->error);
        return 0;
    }
    size_t count = merge_span(store, span, part);
    if (count > 0)
        group->basis = basis_measure(store, range, group->basis.per, part);
    if (count > 0 && database_ok(store))
        profile_group_join(group, whole, part, &store->error);
    profile_free(part);
    return count;
}

int store_read_groups(struct store *store, const struct store_range *range, enum profile_type type, size_t limit_bytes,
                      const struct store_grouping *grouping, struct profile **profile, struct error *err) {
    /* The groups share the limit, so that a stack that overflows stays in its group. */
    struct profile *whole = profile_new(type, PROFILE_NO_LIMIT);
    if (whole == NULL)
        return error_out_of_memory(err);
    chosen_begin(store, range);
    struct sum_span span = {.rows = row_range_of(store, range, profile_type_info(type)->name)};
    struct profile_groups *groups = grouping->groups;
    chosen_make_groups(store, &span.rows, profile_type_info(type)->is_level, grouping->key, groups);
    size_t named = groups->count;
    if (!profile_type_info(type)->is_level)
        fit_span_to_groups(store, named, &span);
    groups->count = 0;
    for (store->chosen.group = 1; store->chosen.group <= named; store->chosen.group++) {
        struct profile_group group = groups->items[store->chosen.group - 1];
        group.basis.per = grouping->per;
        if (join_group(store, range, &span, MAX(limit_bytes / named, SMALLEST_GROUP_BYTES), &group, whole) > 0)
            groups->items[groups->count++] = group;
    }
    store->chosen.group = 0;
    return hand_over(store, &span, groups->count, whole, profile, err);
}

int store_read_extent(struct store *store, const struct store_range *range, int64_t *first_ns, int64_t *last_ns,
                      struct error *err) {
    chosen_begin(store, range);
    struct row_range all = row_range_around(store, &(struct store_range){range->service, .until_ns = INT64_MAX}, "");
    int64_t first = database_number(
        store, "SELECT middle_ns - duration_ns / 2 FROM windows WHERE" WINDOWS_IN_SPAN "ORDER BY middle_ns LIMIT 1",
        VALUES(SPAN(&all)));
    int64_t last = database_number(store,
                                   "SELECT middle_ns - duration_ns / 2 + duration_ns FROM windows WHERE" WINDOWS_IN_SPAN
                                   "ORDER BY middle_ns DESC LIMIT 1",
                                   VALUES(SPAN(&all)));
    if (last == 0) {
        fail_with_nothing(store, "window");
    } else {
        *first_ns = first;
        *last_ns = last;
    }
    return database_end(store, err);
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

#define SHORTEST_BREAK_NS (10 * NS_PER_MS)

static void add_heap_window(struct store *store, int64_t id, size_t limit_bytes, struct heap_growth *growth) {
    struct profile *heap = profile_new(profile_get_type(heap_growth_rates(growth)), limit_bytes);
    if (heap == NULL)
        error_out_of_memory(&store->error);
    merge_stored_pprofs(store, "SELECT data FROM pprofs WHERE profile_id = ?", VALUES(NUMBER(id)), heap);
    /* A damaged window has no time, and one that was not heard has no level. */
    if (database_ok(store) && profile_get_info(heap)->start_ns > 0 &&
        !(profile_is_unheard(heap) && profile_total_value(heap) == 0))
        heap_growth_add(growth, heap, &store->error);
    profile_free(heap);
}

/* A level starts from nothing each time that its type is switched on, which shows as a break in the windows and a fall.
 * Returns the middle of the first window after the latest such start, or 0. */
static int64_t latest_restart(struct store *store, const struct row_range *span, int64_t process_id) {
    return database_number(store,
                           "SELECT coalesce(max(middle_ns), 0) FROM (SELECT middle_ns, 2 * value < lag(value) OVER w"
                           " AND middle_ns - duration_ns / 2 - lag(middle_ns + duration_ns / 2) OVER w > ?6 AS is_new"
                           " FROM profiles WHERE" PROFILES_IN_SPAN "AND process_id = ?5"
                           " WINDOW w AS (ORDER BY middle_ns)) WHERE is_new",
                           VALUES(SPAN(span), NUMBER(process_id), NUMBER(SHORTEST_BREAK_NS)));
}

static bool has_earlier_windows(struct store *store, struct row_range span, int64_t process_id) {
    span.last_middle_ns = MAX(span.first_middle_ns, 0) - 1;
    span.first_middle_ns = 0;
    return database_number(store, "SELECT EXISTS (SELECT 1 FROM profiles WHERE" PROFILES_IN_SPAN "AND process_id = ?5)",
                           VALUES(SPAN(&span), NUMBER(process_id))) != 0;
}

/* Takes the last window of each of HEAP_GROWTH_MAX_WINDOWS equal stretches of the process's time. */
static void add_heap_series(struct store *store, struct row_range span, int64_t process_id, size_t limit_bytes,
                            struct heap_growth *growth) {
    int64_t restart_ns = latest_restart(store, &span, process_id);
    if (restart_ns != 0)
        span.first_middle_ns = restart_ns;
    if (restart_ns != 0 || !has_earlier_windows(store, span, process_id))
        heap_growth_begin_empty(growth);
    sqlite3_stmt *query = query_start(
        store,
        "WITH series AS (SELECT id, middle_ns FROM profiles WHERE" PROFILES_IN_SPAN "AND process_id = ?5"
        " AND EXISTS (SELECT 1 FROM pprofs WHERE profile_id = id)),"
        " span AS (SELECT min(middle_ns) AS first, (max(middle_ns) - min(middle_ns)) / ?6 + 1 AS step FROM series)"
        " SELECT id, max(middle_ns) FROM series, span GROUP BY (middle_ns - first) / step ORDER BY 2",
        VALUES(SPAN(&span), NUMBER(process_id), NUMBER(HEAP_GROWTH_MAX_WINDOWS)));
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
        add_heap_series(store, span, rows[i].process_id, limit_bytes, found);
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
