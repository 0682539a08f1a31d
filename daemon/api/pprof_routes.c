/* /debug/pprof/: the paths that Go's tools, Alloy and Parca ask for. */
#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "daemon/api/api.h"
#include "daemon/api/process_choice.h"
#include "daemon/format/pprof.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/window_result.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "/debug/pprof"
#define DEFAULT_DURATION (30 * NS_PER_SECOND)
#define SNAPSHOT_DURATION NS_PER_MS
/* A scraper that has not come back by then is taken to have gone. */
#define DELTA_LIFETIME (10 * NS_PER_MINUTE)

/* What a path gives without ?seconds=. */
enum timing { TIMING_DEFAULT, TIMING_SNAPSHOT, TIMING_SINCE_LAST, TIMING_REFUSED };

/* Go's own spellings, and those for scrapers. Every other type is served under its name. */
static const struct pprof_path {
    const char *name;
    enum profile_type type;
    enum timing timing;
    const char *description;
    bool is_for_grafana;
} paths[] = {
    {"profile", PROFILE_CPU, TIMING_DEFAULT, "CPU time of the next ?seconds= (30)", false},
    {"allocs", PROFILE_ALLOC, TIMING_REFUSED, "allocations of the next ?seconds=", false},
    {"mutex", PROFILE_LOCKS, TIMING_REFUSED, "lock waits of the next ?seconds=", false},
    {"heap", PROFILE_HEAP, TIMING_SNAPSHOT, "live objects now, or after ?seconds=", false},
    {"delta_heap", PROFILE_ALLOC, TIMING_SINCE_LAST, "allocations since this client last asked", false},
    {"delta_mutex", PROFILE_LOCKS, TIMING_SINCE_LAST, "lock waits since this client last asked", false},
    {"delta_cpu", PROFILE_CPU, TIMING_SINCE_LAST, "CPU time since this client last asked", false},
    {"exceptions", PROFILE_EXCEPTIONS, TIMING_DEFAULT, "exceptions thrown in the next ?seconds= (30)", false},
    {"delta_exceptions", PROFILE_EXCEPTIONS, TIMING_SINCE_LAST, "exceptions since this client last asked", false},
    {"grafana_exceptions", PROFILE_EXCEPTIONS, TIMING_SINCE_LAST, "the same, with the sample type that Grafana knows",
     true},
};

static const struct {
    const char *name;
    const char *reason;
} absent_paths[] = {
    {"block", "waits for locks are all under mutex and delta_mutex"},
    {"delta_block", "waits for locks are all under mutex and delta_mutex"},
    {"goroutine", ".NET has no goroutines; wall shows what every thread is doing"},
    {"cmdline", "command lines can hold secrets, and are never sent"},
    {"symbol", "the profiles already hold every name"},
};

static bool has_spelling(enum profile_type type) {
    bool has = false;
    for (size_t i = 0; i < ARRAY_LENGTH(paths); i++)
        has |= paths[i].type == type;
    return has;
}

static bool find_path(const char *name, struct pprof_path *path) {
    for (size_t i = 0; i < ARRAY_LENGTH(paths); i++) {
        *path = paths[i];
        if (strcmp(name, path->name) == 0)
            return true;
    }
    if (!profile_type_find(name, &path->type) || has_spelling(path->type))
        return false;
    path->is_for_grafana = false;
    path->name = profile_type_info(path->type)->name;
    path->timing = profile_type_info(path->type)->is_level ? TIMING_SNAPSHOT : TIMING_DEFAULT;
    return true;
}

static void send_index(struct http_request *request) {
    struct buffer text = {0};
    buffer_append_text(&text, "Profiles in pprof format. With several processes, add ?pid= or ?service=.\n\n");
    for (size_t i = 0; i < ARRAY_LENGTH(paths); i++)
        buffer_printf(&text, PREFIX "/%-18s %s\n", paths[i].name, paths[i].description);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (!has_spelling(type))
            buffer_printf(&text, PREFIX "/%-18s %s %s\n", profile_type_info(type)->name, profile_type_info(type)->title,
                          profile_type_info(type)->is_level ? "now, or after ?seconds=" : "in the next ?seconds= (30)");
    struct http_reply reply = {0};
    http_reply_buffer(&reply, CONTENT_TYPE_TEXT, &text);
    http_send(request, &reply);
}

static void send_absence(struct http_request *request, const char *name) {
    const char *reason = PREFIX "/ lists those that there are";
    for (size_t i = 0; i < ARRAY_LENGTH(absent_paths); i++)
        if (strcmp(name, absent_paths[i].name) == 0)
            reason = absent_paths[i].reason;
    http_send_error(request, 404, "dotprof has no such profile: %s", reason);
}

static void reply_with_profile(const struct profile *profile, bool is_for_grafana, struct http_reply *reply) {
    enum profile_type type = profile_get_type(profile);
    const struct pprof_options options = {.without_duration = profile_type_info(type)->is_level,
                                          .alias = is_for_grafana ? profile_type_grafana_alias(type) : NULL};
    struct pprof_bytes bytes;
    struct error err;
    if (pprof_encode(profile, &options, &bytes, &err) < 0) {
        http_reply_error(reply, 500, "%s", err.text);
        return;
    }
    *reply = (struct http_reply){.content_type = CONTENT_TYPE_BINARY, .body = bytes.data, .size = bytes.size};
    snprintf(reply->download_name, sizeof reply->download_name, "%s.pb.gz", profile_type_info(type)->name);
}

static int merge_results(const struct slice_results *results, struct profile *merged, struct error *err) {
    size_t missing = results->missing;
    for (size_t i = 0; i < results->count; i++) {
        const struct profile *profile = results->items[i]->profiles[profile_get_type(merged)];
        if (profile == NULL)
            missing++;
        else if (profile_merge(merged, profile, err) < 0)
            return err->code;
    }
    return missing > 0 ? profile_add_note(merged, "A process gave no profile of this type, and is missing.", err) : 0;
}

static void reply_with_results(const struct slice_results *results, bool is_for_grafana, struct http_reply *reply) {
    enum profile_type type = (enum profile_type)__builtin_ctz(results->types);
    if (results->count == 1 && results->missing == 0 && results->items[0]->profiles[type] != NULL) {
        reply_with_profile(results->items[0]->profiles[type], is_for_grafana, reply);
        return;
    }
    struct error err;
    struct profile *merged = profile_new(type, results->merge_limit_bytes);
    if ((merged == NULL ? error_out_of_memory(&err) : merge_results(results, merged, &err)) < 0)
        http_reply_error(reply, 500, "%s", err.text);
    else
        reply_with_profile(merged, is_for_grafana, reply);
    profile_free(merged);
}

static void encode_pprof(const struct slice_results *results, struct http_reply *reply) {
    reply_with_results(results, false, reply);
}

static void encode_for_grafana(const struct slice_results *results, struct http_reply *reply) {
    reply_with_results(results, true, reply);
}

/* A client's first request for a delta has no interval behind it, and scrapers take an empty body for an error. */
static int send_empty_profile(struct http_request *request, const struct pprof_path *path, struct error *err) {
    struct profile *profile = profile_new(path->type, MIB);
    if (profile == NULL)
        return error_out_of_memory(err);
    profile_edit_info(profile)->start_ns = clock_unix();
    int code = profile_add_note(profile, "This is the first request of its kind; the next holds the time since.", err);
    if (code == 0) {
        struct http_reply reply = {0};
        reply_with_profile(profile, path->is_for_grafana, &reply);
        http_send(request, &reply);
    }
    profile_free(profile);
    return code;
}

static int start_delta(struct api *api, struct http_request *request, const struct pprof_path *path,
                       const struct selector *selector, struct slice_order *order, struct error *err) {
    const char *client = http_query(request, "client");
    bool whole_service = selector->service != NULL && selector->pid == 0 && !selector->has_instance;
    const struct chosen_process *first = &order->processes->items[0];
    snprintf(order->key, sizeof order->key, "%s\n%s\n%s\n%s", path->name, http_peer(request),
             whole_service ? first->service : instance_text(first->instance).text,
             slice_key_part(client != NULL ? client : "").text);
    order->duration_ns = MIN(DELTA_LIFETIME, api->slices.max_duration_ns);
    int code = slices_roll(&api->slices, request, order, err);
    return code == 0 ? send_empty_profile(request, path, err) : MIN(code, 0);
}

static int choose_duration(const struct api *api, const struct http_request *request, const struct pprof_path *path,
                           int64_t *duration_ns, struct error *err) {
    *duration_ns = path->timing == TIMING_DEFAULT    ? MIN(DEFAULT_DURATION, api->slices.max_duration_ns)
                   : path->timing == TIMING_SNAPSHOT ? SNAPSHOT_DURATION
                                                     : 0;
    if (slices_parse_duration(&api->slices, request, duration_ns, err) < 0)
        return err->code;
    if (*duration_ns == 0 && path->timing == TIMING_REFUSED)
        return error_set(err, -EINVAL,
                         "without ?seconds=, Go's %s holds running totals, and dotprof keeps none; add ?seconds=N for "
                         "the next N seconds, or ask for " PREFIX "/%s, which holds the time since the last request",
                         path->name, path->type == PROFILE_ALLOC ? "delta_heap" : "delta_mutex");
    return 0;
}

static int start_profile(struct api *api, struct http_request *request, const struct pprof_path *path,
                         struct error *err) {
    struct selector selector;
    struct process_choice choice = {0};
    struct slice_order order = {.processes = &choice,
                                .types = PROFILE_BIT(path->type),
                                .encode = path->is_for_grafana ? encode_for_grafana : encode_pprof};
    if (choose_duration(api, request, path, &order.duration_ns, err) < 0 || selector_parse(request, &selector, err) < 0)
        return err->code;
    int code = process_choice_find(&api->backend, &selector, CHOOSE_SERVICE, &choice, err);
    if (code == 0)
        code = order.duration_ns > 0 ? slices_start(&api->slices, request, &order, err)
                                     : start_delta(api, request, path, &selector, &order, err);
    free(choice.items);
    return code;
}

void api_handle_pprof(struct http_request *request, void *context) {
    const char *name = http_path(request) + strlen(PREFIX);
    if (name[0] == '\0' || strcmp(name, "/") == 0) {
        send_index(request);
        return;
    }
    struct pprof_path path;
    struct error err;
    if (name[0] != '/' || !find_path(name + 1, &path))
        send_absence(request, name + 1);
    else if (start_profile(context, request, &path, &err) < 0)
        http_send_failure(request, &err);
}
