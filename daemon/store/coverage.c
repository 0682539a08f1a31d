#include "daemon/store/coverage.h"

#include "base/macros.h"

#define NOTABLE_SHARE 0.9

struct coverage coverage_measure(struct store *store, const struct row_range *span) {
    sqlite3_stmt *query = query_start(
        store,
        span->type[0] != '\0'
            ? "SELECT middle_ns - duration_ns / 2, duration_ns FROM profiles WHERE" PROFILES_IN_SPAN "ORDER BY 1"
            : "SELECT middle_ns - duration_ns / 2, duration_ns FROM windows WHERE" WINDOWS_IN_SPAN "ORDER BY 1",
        VALUES(SPAN(span)));
    struct coverage coverage = {0};
    for (int64_t covered_until = 0; query_next(store, query);) {
        int64_t start = sqlite3_column_int64(query, 0);
        int64_t end = start + sqlite3_column_int64(query, 1);
        if (covered_until == 0)
            coverage.start_ns = start;
        if (covered_until > 0 && start > covered_until)
            coverage.gap_ns += start - covered_until;
        coverage.time.covered_ns += MAX(0, end - MAX(start, covered_until));
        (void)__builtin_add_overflow(coverage.time.followed_ns, end - start, &coverage.time.followed_ns);
        coverage.end_ns = covered_until = MAX(covered_until, end);
    }
    query_end(query);
    return coverage;
}

static double read_real(struct store *store, const char *sql, const struct sql_value *values) {
    sqlite3_stmt *query = query_start(store, sql, values);
    double real = query_next(store, query) ? sqlite3_column_double(query, 0) : 0;
    query_end(query);
    return real;
}

#define SHARE_IN_TIME \
    " * max(min(middle_ns + duration_ns / 2, ?8) - max(middle_ns - duration_ns / 2, ?7), 0) / max(duration_ns, 1))"
#define BESIDE_SPAN(table, condition)                                                                                \
    " FROM (SELECT * FROM " table " WHERE service_id = ?1 AND" condition "middle_ns BETWEEN ?5 AND ?3 - 1 UNION ALL" \
    " SELECT * FROM " table " WHERE service_id = ?1 AND" condition                                                   \
    "middle_ns BETWEEN ?4 + 1 AND ?6) WHERE is_chosen(process_id)"
#define SHARE_TO_COME " * max(?3 - windows.middle_ns - windows.duration_ns / 2, 0) / max(windows.duration_ns, 1))"

double coverage_share(struct store *store, const struct row_range *span, const struct coverage *coverage,
                      double total) {
    bool of_type = span->type[0] != '\0';
    int64_t reach_ns =
        database_number(store, "SELECT longest_window_ns FROM services WHERE id = ?", VALUES(NUMBER(span->service_id)));
    double beside =
        read_real(store,
                  of_type ? "SELECT total(1.0 * value" SHARE_IN_TIME BESIDE_SPAN("profiles", " type = ?2 AND ")
                          : "SELECT total(1.0 * allocated_bytes" SHARE_IN_TIME BESIDE_SPAN("windows", " "),
                  VALUES(SPAN(span), NUMBER(coverage->start_ns - reach_ns), NUMBER(coverage->end_ns + reach_ns),
                         NUMBER(coverage->start_ns), NUMBER(coverage->end_ns)));
    double to_come = read_real(
        store,
        of_type ? "SELECT total(1.0 * (SELECT value FROM profiles WHERE service_id = ?1 AND type = ?4 AND"
                  " middle_ns = windows.middle_ns AND process_id = processes.id)" SHARE_TO_COME " FROM" PENDING_WINDOWS
                : "SELECT total(1.0 * allocated_bytes" SHARE_TO_COME " FROM" PENDING_WINDOWS "AND ?4 = ''",
        VALUES(NUMBER(span->service_id), NUMBER(row_range_pending_since(store, span->service_id)),
               NUMBER(coverage->end_ns), TEXT(span->type)));
    return total > 0 ? total / (total + MAX(beside + to_come, 0)) : 1;
}

void coverage_describe(struct store *store, const struct row_range *span, struct profile *profile) {
    struct coverage coverage = coverage_measure(store, span);
    struct profile_info *info = profile_edit_info(profile);
    double share = coverage_share(store, span, &coverage, (double)profile_total_value(profile));
    info->gap_ns = CLAMP(coverage.gap_ns, 0, info->duration_ns);
    info->ragged_ns = (int64_t)((1 - share) * (double)(info->duration_ns - info->gap_ns));
    if (share < NOTABLE_SHARE && database_ok(store))
        profile_add_note(profile,
                         "Not every process has windows up to the ends of this time, so the total is too low for it. "
                         "Rates allow for that.",
                         &store->error);
}
