#include "daemon/api/status_json.h"

#include "base/clock.h"
#include "daemon/api/process_choice.h"
#include "daemon/api/vitals_json.h"
#include "daemon/format/json_get.h"
#include "daemon/format/json_put.h"

#include <math.h>
#include <string.h>

static json_t *collections_json(const struct process_status *status) {
    const struct gc_summary *gc = &status->gc;
    json_t *collections = json_object(), *heap = json_object(), *object = json_object();
    for (enum gc_generation generation = GC_GEN0; generation < GC_GENERATION_COUNT; generation++) {
        if (generation <= GC_GEN2)
            put_count(&collections, status_generation_name(generation), gc->collections[generation]);
        put_count(&heap, status_generation_name(generation), gc->heap_bytes[generation]);
    }
    put(&object, "collections", collections);
    put_count(&object, "pauses", gc->pauses);
    put_real(&object, "pause_seconds", clock_seconds(gc->pause_ns));
    put_real(&object, "longest_pause_seconds", clock_seconds(gc->longest_pause_ns));
    put_count(&object, "heap_bytes", gc_summary_heap_bytes(gc));
    put(&object, "generation_bytes", heap);
    put_count(&object, "allocated_bytes", gc->allocated_bytes);
    put_real(&object, "allocated_bytes_per_second", round(status->allocated_bytes_per_second));
    return object;
}

const char *status_generation_name(enum gc_generation generation) {
    static const char *const names[GC_GENERATION_COUNT] = {"gen0", "gen1", "gen2", "large", "pinned"};
    return names[generation];
}

static void put_types(json_t **object, const struct process_status *status) {
    json_t *types = json_array(), *captured = json_array(), *observed = json_object();
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if ((status->captured_types & PROFILE_BIT(type)) != 0)
            put_last(&captured, json_string(profile_type_info(type)->name));
        if ((status->types & PROFILE_BIT(type)) == 0)
            continue;
        put_last(&types, json_string(profile_type_info(type)->name));
        put_real(&observed, profile_type_info(type)->name, status->observed[type]);
    }
    put(object, "types", types);
    put(object, "captured_types", captured);
    put(object, "observed", observed);
}

static void put_notes_and_labels(json_t **object, const struct process_status *status) {
    json_t *notes = json_array(), *labels = json_object();
    for (size_t i = 0; i < status->note_count; i++)
        put_last(&notes, json_string(status->notes[i]));
    for (size_t i = 0; i < status->identity.label_count; i++)
        put_text(&labels, status->identity.labels[i].name, status->identity.labels[i].value);
    put(object, "notes", notes);
    put(object, "labels", labels);
}

static json_t *missing_pdbs_json(const struct process_status *status) {
    json_t *list = json_array();
    for (size_t i = 0; i < status->missing_pdb_count; i++) {
        json_t *missing = json_object();
        put_text(&missing, "assembly", status->missing_pdbs[i].assembly);
        put_text(&missing, "reason", status->missing_pdbs[i].reason);
        put_last(&list, missing);
    }
    return list;
}

json_t *status_json_process(const struct process_status *status) {
    json_t *object = json_object();
    put_count(&object, "pid", status->identity.pid);
    put_text(&object, "instance", instance_text(status->identity.instance).text);
    put(&object, "service", json_string(status->identity.service));
    put(&object, "runtime", json_string(status->identity.runtime));
    put_text(&object, "state", process_state_name(status->state));
    put_text(&object, "reason", status->reason);
    put_types(&object, status);
    put_text(&object, "cpu_source", status->cpu_source != NULL ? status->cpu_source : "none");
    put_real(&object, "overhead_percent", status->overhead_percent);
    put_real(&object, "budget_percent", status->budget_percent);
    put_real(&object, "followed_seconds", clock_seconds(status->followed_ns));
    put_count(&object, "sessions_started", status->sessions_started);
    put_count(&object, "sessions_open", status->sessions_open);
    put_count(&object, "captures", status->captures);
    put_count(&object, "windows", status->windows);
    put(&object, "window_ends_ms",
        status->window_end_unix_ns > 0 ? json_integer(status->window_end_unix_ns / NS_PER_MS) : json_null());
    put_count(&object, "events", status->events);
    put_count(&object, "events_lost", status->events_lost);
    put_count(&object, "stacks_overflowed", status->stacks_overflowed);
    put_count(&object, "memory_bytes", status->memory_bytes);
    put(&object, "gc", collections_json(status));
    put(&object, "vitals", vitals_json_latest(&status->vitals));
    put(&object, "requests", vitals_json_requests(status->latest_requests));
    put(&object, "long_requests", vitals_json_long_requests(&status->long_requests));
    put(&object, "missing_pdbs", missing_pdbs_json(status));
    put_notes_and_labels(&object, status);
    return object;
}

static json_t *history_json(const struct store_health *store) {
    json_t *object = json_object();
    put(&object, "oldest_unix_seconds",
        store->oldest_ns > 0 ? json_integer(store->oldest_ns / NS_PER_SECOND) : json_null());
    put_count(&object, "bytes", store->size_bytes);
    put_count(&object, "windows_stored", store->windows_stored);
    put_count(&object, "windows_waiting", store->windows_queued);
    put_count(&object, "windows_dropped", store->windows_dropped);
    put_text(&object, "problem", store->failing ? store->reason : "");
    put_text(&object, "notice", store->notice);
    return object;
}

static json_t *push_json(const struct push_health *push) {
    if (!push->enabled)
        return json_null();
    json_t *object = json_object();
    put_count(&object, "backlog", push->backlog);
    put_count(&object, "sent", push->sent);
    put_count(&object, "retries", push->retries);
    put_count(&object, "refused", push->refused);
    put_count(&object, "expired", push->expired);
    put_text(&object, "problem", push->problem);
    return object;
}

static bool comes_before(const struct process_identity *process, const json_t *other) {
    int order = strcmp(process->service, get_text(other, "service"));
    return order != 0 ? order < 0 : process->pid < get_count(other, "pid");
}

/* Keeps the array in order of service and pid. */
static void insert_process(void *user, const struct process_status *status) {
    json_t **processes = user;
    size_t low = 0, high = json_array_size(*processes);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (comes_before(&status->identity, json_array_get(*processes, middle)))
            high = middle;
        else
            low = middle + 1;
    }
    put_at(processes, low, status_json_process(status));
}

json_t *status_json_document(const struct api_backend *backend) {
    struct daemon_health health = {0};
    backend->read_health(backend->context, &health);
    json_t *processes = json_array(), *document = json_object();
    backend->visit_processes(backend->context, insert_process, &processes);
    put(&document, "processes", processes);
    put(&document, "history", history_json(&health.store));
    put(&document, "push", push_json(&health.push));
    put_count(&document, "memory_limit_bytes", health.memory_limit_bytes);
    put_text(&document, "version", DOTPROF_VERSION);
    return document;
}
