/* The answers that need no profile decoded: the services, and the timeline of one. */
#include "base/clock.h"
#include "base/macros.h"
#include "daemon/api/history_query.h"

#include <math.h>
#include <stdlib.h>

/* Takes the reference to `item`. Either may be NULL, and a failure releases `array` and gives NULL. */
static json_t *appended(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *service_json(const struct store_service *service) {
    json_t *types = json_array();
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (service->types & PROFILE_BIT(type))
            types = appended(types, json_string(profile_type_info(type)->name));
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
        list = appended(list, service_json(&services[i]));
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
        points = appended(points, isfinite(value) ? json_real(value) : json_null());
    }
    return points;
}

static json_t *timeline_json(const struct history_query *query, const struct store_bucket *buckets) {
    json_t *series = json_object();
    for (size_t i = 0; i < ARRAY_LENGTH(SERIES); i++) {
        if (json_object_set_new(series, SERIES[i].name, points_json(&SERIES[i], buckets, query->points)) < 0) {
            json_decref(series);
            return NULL;
        }
    }
    return json_pack("{s:I, s:I, s:o}", "since_ms", (json_int_t)(query->range.since_ns / NS_PER_MS), "until_ms",
                     (json_int_t)(query->range.until_ns / NS_PER_MS), "series", series);
}

int history_answer_timeline(struct store *store, const struct history_query *query, struct http_reply *reply,
                            struct error *err) {
    struct store_bucket *buckets = calloc(query->points, sizeof *buckets);
    if (buckets == NULL)
        return error_out_of_memory(err);
    int result = store_read_timeline(store, &query->range, buckets, query->points, err);
    if (result == 0)
        http_reply_json(reply, timeline_json(query, buckets));
    free(buckets);
    return result;
}
