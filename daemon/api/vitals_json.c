#include "daemon/api/vitals_json.h"

#include "daemon/api/process_choice.h"
#include "daemon/format/json_put.h"

#include <math.h>
#include <stdlib.h>

/* A whole number is written as one, and NAN is null. */
static json_t *number_json(double value) {
    if (!isfinite(value))
        return json_null();
    return value == round(value) && fabs(value) < 0x1p53 ? json_integer((json_int_t)value)
                                                         : json_real(round(value * 1e6) / 1e6);
}

/* 0 is null. */
static json_t *time_json(int64_t unix_ns) {
    return unix_ns != 0 ? json_integer(unix_ns / NS_PER_MS) : json_null();
}

json_t *vitals_json_latest(const struct vitals *vitals) {
    json_t *object = json_object();
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++)
        if (vitals_have(vitals, vital))
            put(&object, vital_info(vital)->name, number_json(vitals->values[vital]));
    return object;
}

static json_t *request_json(const struct request_row *row, const char *service) {
    json_t *object = json_object();
    if (service != NULL)
        put_text(&object, "service", service);
    put_text(&object, "direction", row->direction);
    put_text(&object, "name", row->name);
    put(&object, "count", number_json(round(row->count)));
    put(&object, "errors", number_json(round(row->errors)));
    put(&object, "p50_ms", number_json(row->p50_ms));
    put(&object, "p99_ms", number_json(row->p99_ms));
    put(&object, "max_ms", number_json(row->max_ms));
    put(&object, "total_ms", number_json(row->total_ms));
    put(&object, "estimated", number_json(ceil(row->estimated)));
    put(&object, "unfinished", number_json(ceil(row->unfinished)));
    put(&object, "no_status", number_json(ceil(row->no_status)));
    put(&object, "oldest_seconds", number_json(row->oldest_seconds > 0 ? row->oldest_seconds : NAN));
    put(&object, "oldest_at_ms", row->oldest_seconds > 0 ? json_integer(row->oldest_at_ms) : json_null());
    return object;
}

static void add_requests(json_t **list, const struct series_set *requests, const char *service) {
    struct request_rows rows;
    if (!request_rows_of(requests, &rows))
        put_last(list, NULL);
    for (size_t i = 0; i < rows.count; i++)
        put_last(list, request_json(&rows.items[i], service));
    free(rows.items);
}

json_t *vitals_json_requests(const struct series_set *requests) {
    json_t *list = json_array();
    if (requests != NULL)
        add_requests(&list, requests, NULL);
    return list;
}

json_t *vitals_json_long_requests(const struct long_requests *requests) {
    json_t *list = json_array();
    for (const struct long_request *request = requests->items; request < requests->items + requests->count; request++) {
        json_t *object = json_object();
        put_text(&object, "direction", request->is_outbound ? "out" : "in");
        put_text(&object, "name", request->name);
        put_count(&object, "count", request->count);
        put_real(&object, "oldest_seconds", clock_seconds(request->oldest_ns));
        put_last(&list, object);
    }
    return list;
}

static json_t *series_json(const struct vital_summary summaries[VITAL_COUNT]) {
    json_t *all = json_object();
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++) {
        const struct vital_summary *summary = &summaries[vital];
        if (summary->count == 0)
            continue;
        json_t *object = json_object();
        put(&object, "min", number_json(summary->min));
        put(&object, "mean", number_json(vital_summary_mean(summary)));
        put(&object, "max", number_json(summary->max));
        put(&object, "last", number_json(summary->last));
        put(&object, "max_at_ms", json_integer(summary->max_at_ms));
        put_count(&object, "readings", summary->count);
        put(&all, vital_info(vital)->name, object);
    }
    return all;
}

static json_t *exit_json(const struct process_exit *exit) {
    if (exit->kind == EXIT_KIND_NONE)
        return json_null();
    json_t *object = json_object();
    put(&object, "at_ms", time_json(exit->at_unix_ns));
    put_text(&object, "how", exit_kind_name(exit->kind));
    if (exit->code >= 0)
        put(&object, "code", json_integer(exit->code));
    if (exit->signal > 0)
        put(&object, "signal", json_integer(exit->signal));
    put_text(&object, "text", process_exit_text(exit).text);
    return object;
}

static json_t *process_json(const struct process_vitals *process, bool with_series) {
    const struct process_life *life = &process->life;
    json_t *object = json_object(), *labels = json_object();
    for (size_t i = 0; i < life->process.label_count; i++)
        put_text(&labels, life->process.labels[i].name, life->process.labels[i].value);
    put_text(&object, "service", life->process.service);
    put(&object, "pid", json_integer(life->process.pid));
    put_text(&object, "instance", instance_text(life->process.instance).text);
    put_text(&object, "runtime", life->process.runtime);
    put_text(&object, "version", assembly_version_text(&life->version));
    put_text(&object, "assembly_version", life->version.number);
    put(&object, "labels", labels);
    put(&object, "started_ms", time_json(life->started_unix_ns));
    put(&object, "died_young", json_boolean(!life->was_found));
    put(&object, "since_ms", time_json(process->since_ns));
    put(&object, "until_ms", time_json(process->until_ns));
    if (with_series)
        put(&object, "series", series_json(process->summaries));
    put(&object, "exit", exit_json(&life->exit));
    return object;
}

static json_t *service_json(const struct service_vitals *service) {
    json_t *object = json_object();
    put_text(&object, "name", service->name);
    put_count(&object, "processes", service->process_count + service->omitted);
    put_count(&object, "processes_omitted", service->omitted);
    put_count(&object, "ended", service->ended);
    put_count(&object, "failed", service->failed);
    put(&object, "requests_since_ms", time_json(service->requests_since_ns));
    put(&object, "requests_until_ms", time_json(service->requests_until_ns));
    put(&object, "request_events_lost", json_boolean(service->lost_requests));
    put(&object, "requests_omitted", json_boolean(service->lacks_requests));
    return object;
}

json_t *vitals_json_report(const struct vitals_report *report) {
    json_t *services = json_array(), *processes = json_array(), *requests = json_array(), *document = json_object();
    for (size_t i = 0; i < report->service_count; i++) {
        const struct service_vitals *service = &report->services[i];
        put_last(&services, service_json(service));
        for (size_t place = 0; place < service->process_count; place++)
            put_last(&processes, process_json(&service->processes[place], true));
        add_requests(&requests, &service->requests, service->name);
    }
    put(&document, "since_ms", time_json(report->since_ns));
    put(&document, "until_ms", time_json(report->until_ns));
    put(&document, "services", services);
    put(&document, "processes", processes);
    put(&document, "requests", requests);
    return document;
}

json_t *vitals_json_lives(const struct vitals_report *report) {
    json_t *processes = json_array(), *document = json_object();
    size_t omitted = 0;
    for (size_t i = 0; i < report->service_count; i++) {
        const struct service_vitals *service = &report->services[i];
        omitted += service->omitted;
        for (size_t place = 0; place < service->process_count; place++)
            put_last(&processes, process_json(&service->processes[place], false));
    }
    put(&document, "since_ms", time_json(report->since_ns));
    put(&document, "until_ms", time_json(report->until_ns));
    put(&document, "processes", processes);
    put_count(&document, "processes_omitted", omitted);
    return document;
}

static json_t *group_json(const struct vitals_group *group) {
    json_t *object = service_json(&group->service);
    json_object_del(object, "processes_omitted");
    put_text(&object, "name", group->name);
    put_text(&object, "service", group->service.name);
    put(&object, "since_ms", time_json(group->since_ns));
    put(&object, "until_ms", time_json(group->until_ns));
    put(&object, "mean", vitals_json_latest(&group->means));
    put(&object, "max", vitals_json_latest(&group->peaks));
    put(&object, "requests", vitals_json_requests(&group->service.requests));
    return object;
}

json_t *vitals_json_groups(const struct vitals_groups *groups) {
    json_t *list = json_array(), *document = json_object();
    for (size_t i = 0; i < groups->count; i++)
        put_last(&list, group_json(&groups->items[i]));
    put(&document, "since_ms", time_json(groups->since_ns));
    put(&document, "until_ms", time_json(groups->until_ns));
    put(&document, "groups", list);
    put_count(&document, "groups_omitted", groups->omitted);
    return document;
}
