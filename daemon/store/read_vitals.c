/* The lives, vitals and requests of a range. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/text.h"
#include "daemon/profile/vitals_report.h"
#include "daemon/store/chosen.h"
#include "daemon/store/points.h"
#include "daemon/store/thinning.h"

/* The processes with a window that touches the range, and those whose life does without one. The newest come first. */
static const char PROCESSES[] =
    "WITH windowed AS (SELECT process_id, min(middle_ns - duration_ns / 2) since_ns,"
    "  max(middle_ns - duration_ns / 2 + duration_ns) until_ns FROM windows WHERE" WINDOWS_IN_SPAN
    "  AND middle_ns - duration_ns / 2 < ?7 AND middle_ns - duration_ns / 2 + duration_ns > ?6 GROUP BY 1),"
    " followed AS (SELECT * FROM windowed JOIN processes ON id = process_id)"
    " SELECT process_id, f.instance, f.pid, f.runtime, f.labels, version, informal_version, 1, started_ns,"
    "  coalesce(seen_ns, since_ns) seen, iif(l.ended_ns IS NULL, f.exited, exit_kind), coalesce(l.ended_ns, "
    "f.ended_ns),"
    "  coalesce(exit_code, -1), exit_signal, max(since_ns, ?6), min(until_ns, ?7)"
    "  FROM followed f LEFT JOIN lives l ON service = ?5 AND l.instance = f.instance AND l.pid = f.pid"
    " UNION ALL SELECT 0, instance, pid, runtime, labels, version, informal_version, was_found, started_ns, seen_ns,"
    "  exit_kind, ended_ns, exit_code, exit_signal, 0, 0 FROM lives WHERE service = ?5 AND seen_ns < ?7"
    "  AND coalesce(ended_ns, seen_ns) >= ?6 AND (instance, pid) NOT IN (SELECT instance, pid FROM followed)"
    "  AND (instance, pid) NOT IN (SELECT instance, pid FROM processes WHERE service_id = ?1 AND NOT is_chosen(id))"
    " ORDER BY seen DESC";

enum process_column {
    ID,
    INSTANCE,
    PID,
    RUNTIME,
    LABELS,
    VERSION,
    INFORMAL_VERSION,
    WAS_FOUND,
    STARTED,
    SEEN,
    EXIT_KIND,
    ENDED,
    EXIT_CODE,
    EXIT_SIGNAL,
    SINCE,
    UNTIL
};

_Static_assert(EXIT_KIND_UNKNOWN == 1, "it is what `exited` means for a process whose life was not stored");

struct reader {
    struct store *store;
    struct store_range range;
    struct service_vitals *service;
    struct map places; /* of the processes in the service, by their ids */
};

/* An end after the range is not the range's. */
static struct process_exit exit_of_row(sqlite3_stmt *query, int64_t until_ns) {
    int kind = sqlite3_column_int(query, EXIT_KIND);
    int64_t at_ns = sqlite3_column_int64(query, ENDED);
    if (kind <= EXIT_KIND_NONE || at_ns >= until_ns)
        return (struct process_exit){.code = -1};
    return (struct process_exit){kind < EXIT_KIND_COUNT ? kind : EXIT_KIND_UNKNOWN, at_ns,
                                 sqlite3_column_int(query, EXIT_CODE), sqlite3_column_int(query, EXIT_SIGNAL)};
}

static void read_process(const struct reader *reader, sqlite3_stmt *query, struct process_vitals *process) {
    *process = (struct process_vitals){.since_ns = sqlite3_column_int64(query, SINCE),
                                       .until_ns = sqlite3_column_int64(query, UNTIL)};
    struct process_life *life = &process->life;
    chosen_read_life(query, INSTANCE, life);
    text_copy(life->process.service, sizeof life->process.service, reader->range.service);
    life->was_found = sqlite3_column_int(query, WAS_FOUND) != 0;
    life->started_unix_ns = sqlite3_column_int64(query, STARTED);
    life->seen_unix_ns = sqlite3_column_int64(query, SEEN);
    life->exit = exit_of_row(query, reader->range.until_ns);
}

static void add_process(struct reader *reader, sqlite3_stmt *query, size_t *capacity) {
    struct service_vitals *service = reader->service;
    uint64_t id = (uint64_t)sqlite3_column_int64(query, ID);
    if (ARRAY_RESERVE(service->processes, *capacity, service->process_count + 1) &&
        (id == 0 || map_put(&reader->places, id, service->process_count)))
        read_process(reader, query, &service->processes[service->process_count++]);
    else
        error_out_of_memory(&reader->store->error);
}

static bool is_chosen(const struct reader *reader, sqlite3_stmt *query) {
    if (!reader->store->chosen.is_partial)
        return true;
    struct process_life life;
    chosen_read_life(query, INSTANCE, &life);
    return chosen_includes(&reader->range, &life);
}

/* Those without a window get at most half of the room, so that a crash loop does not hide what ran before it. */
static void read_processes(struct reader *reader, const struct row_range *around, size_t room) {
    struct service_vitals *service = reader->service;
    sqlite3_stmt *query = query_start(reader->store, PROCESSES,
                                      VALUES(SPAN(around), TEXT(reader->range.service), NUMBER(reader->range.since_ns),
                                             NUMBER(reader->range.until_ns)));
    size_t capacity = 0;
    size_t windowless = 0;
    while (query_next(reader->store, query)) {
        if (!is_chosen(reader, query))
            continue;
        struct process_exit exit = exit_of_row(query, reader->range.until_ns);
        service->ended += exit.kind != EXIT_KIND_NONE;
        service->failed += process_exit_is_failure(&exit);
        if (service->process_count >= room || (sqlite3_column_int64(query, ID) == 0 && 2 * windowless++ >= room))
            service->omitted++;
        else
            add_process(reader, query, &capacity);
    }
    query_end(query);
}

static bool is_in_range(const struct reader *reader, struct series_point reading) {
    return reading.at >= reader->range.since_ns / NS_PER_MS && reading.at < reader->range.until_ns / NS_PER_MS;
}

/* Only the greatest is kept: a sum over processes would mean nothing. */
static bool keep_oldest(struct series_set *set, struct series_key key, struct series_point reading) {
    const struct series *kept = series_set_find(set, key.name, key.labels);
    if (kept == NULL || kept->count == 0)
        return series_set_add(set, key, reading);
    if (reading.value > kept->points[0].value)
        kept->points[0] = reading;
    return true;
}

static void add_distribution(void *context, const struct points_window *window, const struct series *series) {
    (void)window;
    struct service_vitals *service = context;
    if (strcmp(series->key.name, SERIES_REQUEST_TIMES) == 0)
        service->lacks_requests |= !series_set_merge(&service->requests, series);
}

static void read_requests(struct store *store, struct store_range range, struct service_vitals *service) {
    range = thinning_widen(store, range);
    service->requests_since_ns = range.since_ns;
    service->requests_until_ns = range.until_ns;
    struct row_range span = row_range_of(store, &range, "");
    points_visit_distributions(store, &span, 0, add_distribution, service);
}

static void add_readings(void *context, const struct points_window *window, const struct series *series) {
    struct reader *reader = context;
    struct service_vitals *service = reader->service;
    bool is_loss = strcmp(series->key.name, SERIES_REQUEST_EVENTS_LOST) == 0;
    bool is_oldest = strcmp(series->key.name, SERIES_REQUEST_OLDEST) == 0;
    enum vital vital = vital_named(series->key.name);
    const uint64_t *place = vital < VITAL_COUNT ? map_find(&reader->places, (uint64_t)window->process_id) : NULL;
    struct process_vitals *process = place != NULL ? &service->processes[*place] : NULL;
    for (const struct series_point *point = series->points; point < series->points + series->count; point++) {
        if (!is_in_range(reader, *point))
            continue;
        service->lost_requests |= is_loss && point->value > 0;
        if (is_oldest)
            service->lacks_requests |= !keep_oldest(&service->requests, series->key, *point);
        else if (process != NULL)
            vital_summary_add(&process->summaries[vital], *point, process->since_ns / NS_PER_MS,
                              process->until_ns / NS_PER_MS);
    }
}

static int compare_starts(const void *left, const void *right) {
    int64_t a = ((const struct process_vitals *)left)->life.seen_unix_ns;
    int64_t b = ((const struct process_vitals *)right)->life.seen_unix_ns;
    return (a > b) - (a < b);
}

static int read_service(struct store *store, struct store_range range, size_t room, bool with_series,
                        struct service_vitals *service, struct error *err) {
    text_copy(service->name, sizeof service->name, range.service);
    chosen_begin(store, &range);
    struct reader reader = {store, range, .service = service};
    struct row_range around = row_range_around(store, &range, "");
    read_processes(&reader, &around, room);
    if (with_series) {
        points_visit_readings(store, &around, NULL, add_readings, &reader);
        read_requests(store, range, service);
    }
    map_free(&reader.places);
    if (service->process_count > 1)
        qsort(service->processes, service->process_count, sizeof *service->processes, compare_starts);
    return database_end(store, err);
}

static bool is_wanted(const struct store_service *service, const struct store_range *range) {
    return (range->service == NULL || strcmp(service->name, range->service) == 0) &&
           service->last_ns > range->since_ns && service->first_ns < range->until_ns;
}

static int read_report(struct store *store, const struct store_range *range, size_t max_processes, bool with_series,
                       struct vitals_report *report, struct error *err) {
    *report = (struct vitals_report){range->since_ns, range->until_ns, NULL, 0};
    struct store_service *services = NULL;
    size_t count = 0;
    int rc = store_list_lived_services(store, &services, &count, err);
    size_t left = 0;
    for (size_t i = 0; i < count; i++)
        left += is_wanted(&services[i], range);
    if (rc == 0 && (report->services = calloc(left + 1, sizeof *report->services)) == NULL)
        rc = error_out_of_memory(err);
    for (size_t i = 0; rc == 0 && left > 0 && i < count; i++) {
        if (!is_wanted(&services[i], range))
            continue;
        struct service_vitals *service = &report->services[report->service_count++];
        struct store_range own = *range;
        own.service = services[i].name;
        rc = read_service(store, own, howmany(max_processes, left), with_series, service, err);
        left--;
        max_processes -= service->process_count;
        if (rc == 0 && service->process_count + service->omitted == 0) {
            series_set_free(&service->requests);
            report->service_count--;
        }
    }
    store_free_services(services, count);
    return rc;
}

int store_read_vitals(struct store *store, const struct store_range *range, size_t max_processes,
                      struct vitals_report *report, struct error *err) {
    return read_report(store, range, max_processes, true, report, err);
}

int store_read_lives(struct store *store, const struct store_range *range, size_t max_processes,
                     struct vitals_report *report, struct error *err) {
    return read_report(store, range, max_processes, false, report, err);
}
