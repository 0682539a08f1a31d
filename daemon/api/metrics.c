/* /metrics, in Prometheus's text format. */
#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/api/api.h"
#include "daemon/api/process_choice.h"
#include "daemon/api/status_json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The lines of one metric must stand together, so each gathers its own until all processes have been seen. */
struct metric {
    char name[64];
    struct buffer lines;
};

enum { MAX_METRICS = 64 + VITAL_COUNT };

struct exposition {
    struct metric metrics[MAX_METRICS];
    size_t count;
    struct selector selector;
    struct map pid_counts;
    const struct findings *findings;
    struct buffer labels; /* of the process being written; empty for the daemon's own metrics */
    bool failed;
};

static void append_label(struct buffer *labels, const char *name, const char *value) {
    buffer_printf(labels, "%s%s=\"", labels->size > 0 ? "," : "", name);
    for (; *value != '\0'; value++) {
        if (*value == '"' || *value == '\\')
            buffer_append_text(labels, "\\");
        buffer_append(labels, value, 1);
    }
    buffer_append_text(labels, "\"");
}

static struct metric *find_metric(struct exposition *out, const char *name, const char *help) {
    for (size_t i = 0; i < out->count; i++)
        if (strcmp(out->metrics[i].name, name) == 0)
            return &out->metrics[i];
    if (out->count == MAX_METRICS)
        return NULL;
    struct metric *metric = &out->metrics[out->count++];
    text_copy(metric->name, sizeof metric->name, name);
    buffer_printf(&metric->lines, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                  text_ends_with(name, "_total") ? "counter" : "gauge");
    return metric;
}

static void write_labelled(struct exposition *out, const char *name, const char *help, const char *label,
                           const char *label_value, double value) {
    struct metric *metric = find_metric(out, name, help);
    if (metric == NULL) {
        out->failed = true;
        return;
    }
    size_t shared_size = out->labels.size;
    if (label != NULL)
        append_label(&out->labels, label, label_value);
    bool braces = out->labels.size > 0;
    buffer_printf(&metric->lines, "%s%s%s%s %.15g\n", name, braces ? "{" : "", buffer_text(&out->labels),
                  braces ? "}" : "", isfinite(value) ? value : 0);
    out->labels.size = shared_size;
}

static void write_value(struct exposition *out, const char *name, const char *help, double value) {
    write_labelled(out, name, help, NULL, NULL, value);
}

static void write_collections(struct exposition *out, const struct gc_summary *gc) {
    for (enum gc_generation generation = GC_GEN0; generation <= GC_GEN2; generation++)
        write_labelled(out, "dotprof_gc_collections_total", "Collections, by the oldest generation collected.",
                       "generation", status_generation_name(generation), (double)gc->collections[generation]);
    write_value(out, "dotprof_gc_pauses_total", "Times that a collection stopped the process.", (double)gc->pauses);
    write_value(out, "dotprof_gc_pause_seconds_total", "Time that collections stopped the process for.",
                clock_seconds(gc->pause_ns));
    write_value(out, "dotprof_gc_longest_pause_seconds", "The longest pause since attaching.",
                clock_seconds(gc->longest_pause_ns));
    /* Before the first collection the sizes are unknown, not zero. */
    for (enum gc_generation generation = GC_GEN0; generation < GC_GENERATION_COUNT; generation++)
        if (gc_summary_heap_bytes(gc) > 0)
            write_labelled(out, "dotprof_gc_heap_bytes", "Size of the managed heap after the latest collection.",
                           "generation", status_generation_name(generation), (double)gc->heap_bytes[generation]);
    write_value(out, "dotprof_allocated_bytes_total", "Bytes allocated, as known at each collection.",
                (double)gc->allocated_bytes);
}

/* A type that has never been on has no series, which is not the same as a count of zero. */
static bool was_measured(const struct process_status *status, enum profile_type type) {
    return (status->types & PROFILE_BIT(type)) != 0 || status->counts[type] > 0;
}

static void write_totals(struct exposition *out, const struct process_status *status) {
    if (was_measured(status, PROFILE_CPU))
        write_value(out, "dotprof_cpu_seconds_total", "CPU time in the closed windows' profiles.",
                    clock_seconds(status->values[PROFILE_CPU]));
    if (was_measured(status, PROFILE_EXCEPTIONS))
        write_value(out, "dotprof_exceptions_total", "Exceptions thrown, in closed windows.",
                    (double)status->counts[PROFILE_EXCEPTIONS]);
    if (was_measured(status, PROFILE_LOCKS)) {
        write_value(out, "dotprof_lock_waits_total", "Waits for a lock, once for each closed window that they lasted.",
                    (double)status->counts[PROFILE_LOCKS]);
        write_value(out, "dotprof_lock_wait_seconds_total", "Time spent waiting for locks, in closed windows.",
                    clock_seconds(status->values[PROFILE_LOCKS]));
    }
}

static void write_costs(struct exposition *out, const struct process_status *status) {
    write_value(out, "dotprof_overhead_ratio", "Estimated cost of profiling to the process.",
                status->overhead_percent / 100);
    write_value(out, "dotprof_overhead_budget_ratio", "What profiling may cost the process.",
                status->budget_percent / 100);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if ((status->types & PROFILE_BIT(type)) != 0)
            write_labelled(out, "dotprof_observed_ratio", "Share of the time that a profile type is listened to.",
                           "type", profile_type_info(type)->name, status->observed[type]);
    write_value(out, "dotprof_sessions_started_total", "EventPipe sessions started in the process.",
                (double)status->sessions_started);
    write_value(out, "dotprof_sessions_open", "EventPipe sessions open in the process.", (double)status->sessions_open);
    write_value(out, "dotprof_captures_total", "Captures started.", (double)status->captures);
    write_value(out, "dotprof_windows_total", "Windows closed.", (double)status->windows);
    write_value(out, "dotprof_events_total", "Events and samples read.", (double)status->events);
    write_value(out, "dotprof_events_lost_total", "Events and samples lost before they were read.",
                (double)status->events_lost);
    write_value(out, "dotprof_stacks_overflowed_total", "Samples that did not fit a window's stack table.",
                (double)status->stacks_overflowed);
    write_value(out, "dotprof_tables_bytes", "Memory of the daemon's tables for the process.",
                (double)status->memory_bytes);
}

static void write_vitals(struct exposition *out, const struct vitals *vitals) {
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++) {
        char name[sizeof out->metrics[0].name];
        snprintf(name, sizeof name, "dotprof_process_%s", vital_info(vital)->name);
        if (vitals_have(vitals, vital))
            write_value(out, name, vital_info(vital)->help, vitals->values[vital]);
    }
}

static void write_request_totals(struct exposition *out, const struct request_row *row) {
    write_value(out, "dotprof_requests_total", "Requests by route, and calls by host, in closed windows.", row->count);
    write_value(out, "dotprof_request_errors_total", "Those of them that were heard to fail.", row->errors);
    write_value(out, "dotprof_request_seconds_total", "The time that they took.", row->total_ms / 1000);
}

static void write_request_times(struct exposition *out, const struct request_row *row) {
    if (isnan(row->p50_ms))
        return;
    write_value(out, "dotprof_request_median_seconds", "The median in the last closed window.", row->p50_ms / 1000);
    write_value(out, "dotprof_request_p99_seconds", "The 99th percentile in the last closed window.",
                row->p99_ms / 1000);
}

static void write_requests(struct exposition *out, const struct series_set *requests,
                           void (*write_row)(struct exposition *out, const struct request_row *row)) {
    struct request_rows rows = {0};
    out->failed |= requests != NULL && !request_rows_of(requests, &rows);
    for (size_t i = 0, shared_size = out->labels.size; i < rows.count; i++, out->labels.size = shared_size) {
        append_label(&out->labels, "direction", rows.items[i].direction);
        append_label(&out->labels, "name", rows.items[i].name);
        write_row(out, &rows.items[i]);
    }
    free(rows.items);
}

static void write_long_requests(struct exposition *out, const struct long_requests *requests) {
    for (size_t i = 0, shared_size = out->labels.size; i < requests->count; i++, out->labels.size = shared_size) {
        const struct long_request *request = &requests->items[i];
        append_label(&out->labels, "direction", request->is_outbound ? "out" : "in");
        append_label(&out->labels, "name", request->name);
        write_value(out, "dotprof_long_requests", "Requests that have been in flight for long.", request->count);
        write_value(out, "dotprof_long_request_oldest_seconds", "The age of the oldest of them.",
                    clock_seconds(request->oldest_ns));
    }
}

static void append_process(struct exposition *out, const char *service, int pid, uint64_t instance) {
    char number[16];
    snprintf(number, sizeof number, "%d", pid);
    append_label(&out->labels, "service", service);
    append_label(&out->labels, "pid", number);
    if (process_choice_pid_is_shared(&out->pid_counts, pid))
        append_label(&out->labels, "process", instance_text(instance).text);
}

/* Those of one process, or with NULL those of all: an exit's process is no longer there. */
static void write_findings(struct exposition *out, const struct process_identity *process) {
    for (size_t i = 0; i < out->findings->count; i++, out->labels.size = 0) {
        const struct finding *finding = &out->findings->items[i];
        if (process != NULL && (finding->pid != process->pid || finding->instance != process->instance))
            continue;
        append_process(out, finding->service, finding->pid, finding->instance);
        append_label(&out->labels, "kind", finding_kind_info(finding->kind)->name);
        append_label(&out->labels, "method", finding->site.method);
        append_label(&out->labels, "suspected", finding->is_suspected ? "true" : "false");
        write_value(out, "dotprof_finding_open",
                    "1 for each finding that still goes on, and for an exit of the last ten minutes.", 1);
    }
}

static void write_process(void *user, const struct process_status *status) {
    struct exposition *out = user;
    const struct process_identity *process = &status->identity;
    if (!selector_fits(&out->selector, status))
        return;
    if (!selector_is_empty(&out->selector))
        write_findings(out, process);
    append_process(out, process->service, process->pid, process->instance);
    write_labelled(out, "dotprof_process_state", "1 for the state that the process is in.", "state",
                   process_state_name(status->state), 1);
    if (status->sessions_started > 0) {
        write_collections(out, &status->gc);
        write_totals(out, status);
        write_costs(out, status);
    }
    write_vitals(out, &status->vitals);
    write_requests(out, status->requests, write_request_totals);
    write_requests(out, status->latest_requests, write_request_times);
    write_long_requests(out, &status->long_requests);
    out->labels.size = 0;
}

static void write_own_cost(struct exposition *out) {
    write_labelled(out, "dotprof_build_info", "The daemon's version.", "version", DOTPROF_VERSION, 1);
    write_value(out, "process_cpu_seconds_total", "CPU time of the daemon.",
                clock_seconds(clock_read(CLOCK_PROCESS_CPUTIME_ID)));
    size_t resident;
    if (uv_resident_set_memory(&resident) == 0)
        write_value(out, "process_resident_memory_bytes", "Resident memory of the daemon.", (double)resident);
}

static void write_history(struct exposition *out, const struct store_health *store) {
    write_value(out, "dotprof_history_bytes", "Size of the history.", (double)store->size_bytes);
    if (store->oldest_ns > 0)
        write_value(out, "dotprof_history_oldest_timestamp_seconds", "How far back the history reaches.",
                    clock_seconds(store->oldest_ns));
    write_value(out, "dotprof_history_failing", "1 while windows cannot be stored.", store->failing);
    write_value(out, "dotprof_history_windows_stored_total", "Windows stored.", (double)store->windows_stored);
    write_value(out, "dotprof_history_windows_waiting", "Windows waiting to be stored.", (double)store->windows_queued);
    write_value(out, "dotprof_history_windows_dropped_total", "Windows that could not be stored and were given up.",
                (double)store->windows_dropped);
}

static void write_push(struct exposition *out, const struct push_health *push) {
    write_value(out, "dotprof_push_backlog_profiles", "Stored profiles still to be pushed.", (double)push->backlog);
    write_value(out, "dotprof_push_sent_profiles_total", "Profiles that the server took.", (double)push->sent);
    write_value(out, "dotprof_push_refused_profiles_total", "Profiles that the server refused, whole or in part.",
                (double)push->refused);
    write_value(out, "dotprof_push_expired_profiles_total", "Profiles that grew too old to be pushed.",
                (double)push->expired);
    write_value(out, "dotprof_push_retries_total", "Requests that failed and were to be tried again.",
                (double)push->retries);
}

static void write_daemon(struct exposition *out, const struct api *api) {
    struct daemon_health health = {0};
    api->backend.read_health(api->backend.context, &health);
    write_own_cost(out);
    write_value(out, "dotprof_findings_open", "How many findings are open.", (double)out->findings->count);
    write_findings(out, NULL);
    write_value(out, "dotprof_slices_running", "Slices that are being collected or encoded.",
                (double)api->slices.count);
    write_value(out, "dotprof_memory_limit_bytes", "Memory that the daemon may use.",
                (double)health.memory_limit_bytes);
    write_history(out, &health.store);
    if (health.push.enabled)
        write_push(out, &health.push);
}

void api_handle_metrics(struct http_request *request, void *context) {
    struct api *api = context;
    open_findings_note_interest(&api->findings);
    struct exposition out = {.findings = &api->findings.latest};
    struct error err;
    if (selector_parse(request, &out.selector, &err) < 0) {
        http_send_failure(request, &err);
        return;
    }
    out.failed = !process_choice_count_pids(&api->backend, &out.pid_counts);
    api->backend.visit_processes(api->backend.context, write_process, &out);
    /* Scraping each discovered target must not repeat the daemon's own figures. */
    if (selector_is_empty(&out.selector))
        write_daemon(&out, api);

    struct buffer body = {.failed = out.failed || out.labels.failed};
    for (size_t i = 0; i < out.count; i++) {
        body.failed |= out.metrics[i].lines.failed;
        buffer_append(&body, out.metrics[i].lines.bytes, out.metrics[i].lines.size);
        buffer_free(&out.metrics[i].lines);
    }
    buffer_free(&out.labels);
    map_free(&out.pid_counts);
    struct http_reply reply = {0};
    http_reply_buffer(&reply, "text/plain; version=0.0.4; charset=utf-8", &body);
    http_send(request, &reply);
}
