/* The answers that need no profile decoded: the services, the timeline of one, vitals and processes. */
#include "base/clock.h"
#include "base/macros.h"
#include "daemon/api/history_query.h"
#include "daemon/api/vitals_json.h"
#include "daemon/format/json_put.h"

#include <math.h>
#include <stdlib.h>

static json_t *service_json(const struct store_service *service) {
    json_t *types = json_array();
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (service->types & PROFILE_BIT(type))
            put_last(&types, json_string(profile_type_info(type)->name));
    return json_pack("{s:s, s:I, s:I, s:o}", "name", service->name, "first_ms",
                     (json_int_t)(service->first_ns / NS_PER_MS), "last_ms", (json_int_t)(service->last_ns / NS_PER_MS),
                     "types", types);
}

int history_answer_services(struct store *store, const struct history_query *query, struct http_reply *reply,
                            struct error *err) {
    (void)query;
    struct store_service *services = NULL;
    size_t count = 0;
    int result = store_list_services(store, &services, &count, err);
    if (result < 0)
        return result;
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        put_last(&list, service_json(&services[i]));
    store_free_services(services, count);
    http_reply_json(reply, json_pack("{s:o}", "services", list));
    return 0;
}

/* Below, NAN means that the bucket has no such data. */

static double rate_of(const struct store_bucket *bucket, enum profile_type type) {
    return bucket->types & PROFILE_BIT(type) ? bucket->rate[type] : NAN;
}

static double cpu_cores(const struct store_bucket *bucket) {
    return rate_of(bucket, PROFILE_CPU) / NS_PER_SECOND;
}

static double allocated_bytes(const struct store_bucket *bucket) {
    if (bucket->types & PROFILE_BIT(PROFILE_ALLOC))
        return bucket->rate[PROFILE_ALLOC];
    return bucket->has_collections ? bucket->allocated_bytes_per_second : NAN;
}

static double heap_bytes(const struct store_bucket *bucket) {
    return bucket->has_collections && bucket->heap_bytes > 0 ? bucket->heap_bytes : rate_of(bucket, PROFILE_HEAP);
}

static double pause_seconds(const struct store_bucket *bucket) {
    return bucket->covered_ns > 0 ? bucket->pause_ns_per_second / NS_PER_SECOND : NAN;
}

static double exceptions(const struct store_bucket *bucket) {
    return rate_of(bucket, PROFILE_EXCEPTIONS);
}

static double lock_wait_seconds(const struct store_bucket *bucket) {
    return rate_of(bucket, PROFILE_LOCKS) / NS_PER_SECOND;
}

struct lane {
    const char *name;
    double (*read)(const struct store_bucket *bucket);
};

static const struct lane SERIES[] = {
    {"cpu_cores", cpu_cores},
    {"allocated_bytes_per_second", allocated_bytes},
    {"heap_bytes", heap_bytes},
    {"pause_seconds_per_second", pause_seconds},
    {"exceptions_per_second", exceptions},
    {"lock_wait_seconds_per_second", lock_wait_seconds},
};

static json_t *points_json(const struct lane *series, const struct store_bucket *buckets, size_t count) {
    json_t *points = json_array();
    for (size_t i = 0; i < count; i++) {
        double value = series->read(&buckets[i]);
        put_last(&points, isfinite(value) ? json_real(value) : json_null());
    }
    return points;
}

static json_int_t bucket_start_ms(const struct history_query *query, size_t index) {
    const struct store_range *range = &query->question.range;
    double span_ns = (double)(range->until_ns - range->since_ns);
    return (range->since_ns + (int64_t)(span_ns * (double)index / (double)query->points)) / NS_PER_MS;
}

/* The runs of buckets that have the type, as [since_ms, until_ms]. */
static json_t *stretches_json(const struct history_query *query, const struct store_bucket *buckets,
                              enum profile_type type) {
    json_t *stretches = json_array();
    for (size_t first = 0, end = 0; first < query->points; first = end + 1) {
        end = first;
        while (end < query->points && buckets[end].types & PROFILE_BIT(type))
            end++;
        if (end > first)
            put_last(&stretches, json_pack("[I, I]", bucket_start_ms(query, first), bucket_start_ms(query, end)));
    }
    return stretches;
}

static json_t *recorded_json(const struct history_query *query, const struct store_bucket *buckets) {
    json_t *recorded = json_object();
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        put(&recorded, profile_type_info(type)->name, stretches_json(query, buckets, type));
    return recorded;
}

static json_t *timeline_json(const struct history_query *query, const struct store_bucket *buckets) {
    json_t *series = json_object();
    for (size_t i = 0; i < ARRAY_LENGTH(SERIES); i++) {
        if (json_object_set_new(series, SERIES[i].name, points_json(&SERIES[i], buckets, query->points)) < 0) {
            json_decref(series);
            return NULL;
        }
    }
    const struct store_range *range = &query->question.range;
    return json_pack("{s:I, s:I, s:o, s:o}", "since_ms", (json_int_t)(range->since_ns / NS_PER_MS), "until_ms",
                     (json_int_t)(range->until_ns / NS_PER_MS), "series", series, "recorded",
                     recorded_json(query, buckets));
}

static json_t *vital_points_json(const struct history_query *query, const double *values) {
    json_t *vitals = json_object();
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++) {
        if ((query->vitals >> vital & 1) == 0)
            continue;
        json_t *points = json_array();
        for (const double *value = &values[vital * query->points]; value < &values[(vital + 1) * query->points];
             value++)
            put_last(&points, isfinite(*value) ? json_real(round(*value * 1e6) / 1e6) : json_null());
        put(&vitals, vital_info(vital)->name, points);
    }
    return vitals;
}

static int add_vitals(struct store *store, const struct history_query *query, json_t **timeline, struct error *err) {
    double *values = calloc(query->points, VITAL_COUNT * sizeof *values);
    if (values == NULL)
        return error_out_of_memory(err);
    int result = store_read_vitals_timeline(store, &query->question.range, query->vitals, values, query->points, err);
    if (result == 0)
        put(timeline, "vitals", vital_points_json(query, values));
    free(values);
    return result;
}

static int refuse_comparison(struct error *err) {
    return error_set(err, -EINVAL, "by and base_where are for the routes profile and vitals; here, use where");
}

int history_answer_timeline(struct store *store, const struct history_query *query, struct http_reply *reply,
                            struct error *err) {
    if (query->compares_processes)
        return refuse_comparison(err);
    struct store_bucket *buckets = calloc(query->points, sizeof *buckets);
    if (buckets == NULL)
        return error_out_of_memory(err);
    int result = store_read_timeline(store, &query->question.range, buckets, query->points, err);
    json_t *timeline = result == 0 ? timeline_json(query, buckets) : NULL;
    if (result == 0 && query->vitals != 0)
        result = add_vitals(store, query, &timeline, err);
    if (result == 0)
        http_reply_json(reply, json_incref(timeline));
    json_decref(timeline);
    free(buckets);
    return result;
}

static size_t room_for_processes(const struct history_query *query) {
    enum { PROCESS_BYTES = 32 * KIB }; /* with its JSON */
    return CLAMP(query->merge_limit_bytes / PROCESS_BYTES, 2, VITALS_MAX_PROCESSES);
}

static int answer_groups(struct store *store, const struct history_query *query, struct http_reply *reply,
                         struct error *err) {
    struct vitals_groups groups;
    int result = store_answer_read_vitals(store, &query->question, room_for_processes(query), &groups, err);
    if (result == 0)
        http_reply_json(reply, vitals_json_groups(&groups));
    vitals_groups_free(&groups);
    return result;
}

int history_answer_vitals(struct store *store, const struct history_query *query, struct http_reply *reply,
                          struct error *err) {
    if (query->compares_processes)
        return answer_groups(store, query, reply, err);
    struct vitals_report report;
    int result = store_read_vitals(store, &query->question.range, room_for_processes(query), &report, err);
    if (result == 0)
        http_reply_json(reply, vitals_json_report(&report));
    vitals_report_free(&report);
    return result;
}

int history_answer_processes(struct store *store, const struct history_query *query, struct http_reply *reply,
                             struct error *err) {
    if (query->compares_processes)
        return refuse_comparison(err);
    struct vitals_report report;
    int result = store_read_lives(store, &query->question.range, room_for_processes(query), &report, err);
    if (result == 0)
        http_reply_json(reply, vitals_json_lives(&report));
    vitals_report_free(&report);
    return result;
}
