#include "daemon/cli/status_table.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/columns.h"
#include "base/macros.h"
#include "base/profile_type.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/api/client.h"
#include "daemon/cli/paragraph.h"
#include "daemon/format/json_get.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/vitals.h"

#include <string.h>

enum {
    DETAIL_INDENT = 9, /* under the service's name */
    /* A longer cell shifts the rest of its own row, and leaves the other rows alone. */
    MAX_ALIGNED_COLUMNS = 32, /* room for five types */
};

enum column { SERVICE, RUNTIME, STATE, TYPES, COST, MEMORY, LOST, COLUMN_COUNT };

struct row {
    char pid[24];
    char cells[COLUMN_COUNT][160];
};

static const struct row heading = {"PID", {"SERVICE", "RUNTIME", "STATE", "TYPES", "COST", "MEMORY", "LOST"}};

static struct units_text seconds_of(const json_t *object, const char *key) {
    return units_duration((int64_t)(get_real(object, key) * NS_PER_SECOND));
}

static void fill_row(struct row *row, const json_t *process) {
    const size_t size = sizeof row->cells[0];
    unsigned types = control_process_types(process);
    *row = (struct row){0};
    snprintf(row->pid, sizeof row->pid, "%lld", get_count(process, "pid"));
    text_copy(row->cells[SERVICE], size, get_text(process, "service"));
    text_copy(row->cells[RUNTIME], size, get_text(process, "runtime"));
    text_copy(row->cells[STATE], size, get_text(process, "state"));
    if (get_count(process, "sessions_started") > 0 || strcmp(row->cells[STATE], "idle") == 0) {
        text_copy(row->cells[TYPES], size, types == PROFILE_ALL_TYPES ? "all" : profile_type_list(types).text);
        snprintf(row->cells[COST], size, "%.1f%%", get_real(process, "overhead_percent"));
        text_copy(row->cells[MEMORY], size, units_bytes(get_count(process, "memory_bytes")).text);
        text_copy(row->cells[LOST], size, units_count(get_count(process, "events_lost")).text);
    }
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (row->cells[column][0] == '\0')
            text_copy(row->cells[column], size, "-");
}

static void widen(int widths[COLUMN_COUNT], const struct row *row) {
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        int columns = text_columns(row->cells[column]);
        if (columns <= MAX_ALIGNED_COLUMNS)
            widths[column] = MAX(widths[column], columns);
    }
}

static void print_row(FILE *out, const struct row *row, const int widths[COLUMN_COUNT]) {
    fprintf(out, "%*s", DETAIL_INDENT - 2, row->pid);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        int padding = MAX(widths[column] - text_columns(row->cells[column]), 0);
        bool is_number = column >= COST;
        fprintf(out, "  %*s%s%*s", is_number ? padding : 0, "", row->cells[column], is_number ? 0 : padding, "");
    }
    fputc('\n', out);
}

static void print_collecting(FILE *out, const json_t *process) {
    int64_t windows = get_count(process, "windows"), sessions = get_count(process, "sessions_started");
    int64_t overflowed = get_count(process, "stacks_overflowed");
    const char *source = get_text(process, "cpu_source");
    struct buffer line = {0};
    buffer_printf(&line, "%s window%s in %s, %s session%s started, budget %g%%", units_count(windows).text,
                  amount_plural(windows, "s"), seconds_of(process, "followed_seconds").text, units_count(sessions).text,
                  amount_plural(sessions, "s"), get_real(process, "budget_percent"));
    if (strcmp(source, "none") != 0)
        buffer_printf(&line, ", CPU samples from the %s", source);
    if (overflowed > 0)
        buffer_printf(&line, ", %s sample%s under [overflow]", units_count(overflowed).text,
                      amount_plural(overflowed, "s"));
    print_paragraph(out, DETAIL_INDENT, "%s", buffer_text(&line));
    buffer_free(&line);
}

static void print_collections(FILE *out, const json_t *gc) {
    const json_t *counts = json_object_get(gc, "collections");
    int64_t gen0 = get_count(counts, "gen0"), gen1 = get_count(counts, "gen1"), gen2 = get_count(counts, "gen2");
    if (gen0 + gen1 + gen2 == 0)
        return;
    print_paragraph(out, DETAIL_INDENT, "Collections: %s gen 0, %s gen 1, %s gen 2; paused for %s, at most %s at once",
                    units_count(gen0).text, units_count(gen1).text, units_count(gen2).text,
                    seconds_of(gc, "pause_seconds").text, seconds_of(gc, "longest_pause_seconds").text);
    struct units_text heap = units_bytes(get_count(gc, "heap_bytes"));
    int64_t rate = (int64_t)get_real(gc, "allocated_bytes_per_second");
    if (rate > 0)
        print_paragraph(out, DETAIL_INDENT, "Heap: %s, allocating %s/s", heap.text, units_bytes(rate).text);
    else /* only a collection tells, and the last window had none */
        print_paragraph(out, DETAIL_INDENT, "Heap: %s at the last collection", heap.text);
}

/* The ones that tell most at a glance. A quiet one is left out while it is 0. */
static const struct {
    enum vital vital;
    const char *before;
    const char *after;
    bool is_quiet;
} GLANCE[] = {
    {VITAL_CPU, "CPU ", "", false},
    {VITAL_THROTTLED_SHARE, "throttled in ", " of periods", true},
    {VITAL_RESIDENT, "", " resident", false},
    {VITAL_MEMORY_LIMIT, "limit ", "", false},
    {VITAL_THREADS, "threads ", "", false},
    {VITAL_POOL_THREADS, "in the pool ", "", false},
    {VITAL_POOL_QUEUE, "queued ", "", false},
    {VITAL_POOL_STARVATIONS, "starved ", "", true},
    {VITAL_DESCRIPTORS, "descriptors ", "", false},
    {VITAL_REQUESTS, "requests ", "", false},
    {VITAL_REQUEST_ERRORS, "errors ", "", true},
    {VITAL_IN_FLIGHT, "in flight ", "", false},
};

static void print_vitals(FILE *out, const json_t *vitals) {
    struct buffer line = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(GLANCE); i++) {
        const json_t *value = json_object_get(vitals, vital_info(GLANCE[i].vital)->name);
        if (json_is_number(value) && (json_number_value(value) > 0 || !GLANCE[i].is_quiet))
            buffer_printf(&line, "%s%s%s%s", line.size > 0 ? ", " : "", GLANCE[i].before,
                          vital_text(GLANCE[i].vital, json_number_value(value)).text, GLANCE[i].after);
    }
    if (line.size > 0)
        print_paragraph(out, DETAIL_INDENT, "Vitals: %s", buffer_text(&line));
    buffer_free(&line);
}

static const char *call_prefix(const json_t *request) {
    return strcmp(get_text(request, "direction"), "out") == 0 ? "calls to " : "";
}

static void print_requests(FILE *out, const json_t *process) {
    const json_t *first = json_array_get(json_object_get(process, "requests"), 0);
    if (json_is_number(json_object_get(first, "p50_ms")))
        print_paragraph(out, DETAIL_INDENT, "Most time in the last window: %s%s, %s%s with a median of %s",
                        call_prefix(first), get_text(first, "name"), get_count(first, "estimated") > 0 ? "about " : "",
                        units_count(get_count(first, "count")).text,
                        units_duration((int64_t)(get_real(first, "p50_ms") * NS_PER_MS)).text);
    const json_t *slow = json_object_get(process, "long_requests");
    for (size_t i = 0; i < json_array_size(slow); i++) {
        const json_t *request = json_array_get(slow, i);
        print_paragraph(out, DETAIL_INDENT, "In flight for long: %s%s, %s of them, the oldest for %s",
                        call_prefix(request), get_text(request, "name"), units_count(get_count(request, "count")).text,
                        seconds_of(request, "oldest_seconds").text);
    }
}

static void print_missing_pdbs(FILE *out, const json_t *missing) {
    enum { SHOWN = 6 };
    struct buffer list = {0};
    for (size_t i = 0; i < MIN(json_array_size(missing), SHOWN); i++)
        buffer_printf(&list, "%s%s (%s)", i > 0 ? ", " : "", get_text(json_array_get(missing, i), "assembly"),
                      get_text(json_array_get(missing, i), "reason"));
    if (json_array_size(missing) > SHOWN)
        buffer_append_text(&list, ", and more that --json lists");
    if (list.size > 0)
        print_paragraph(out, DETAIL_INDENT, "No lines, for lack of a PDB: %s", buffer_text(&list));
    buffer_free(&list);
}

static bool has_note(const json_t *process, const json_t *note) {
    const json_t *notes = json_object_get(process, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (json_equal(json_array_get(notes, i), note))
            return true;
    return false;
}

static bool is_shared_by_all(const json_t *processes, const json_t *note) {
    for (size_t i = 0; i < json_array_size(processes); i++)
        if (!has_note(json_array_get(processes, i), note))
            return false;
    return json_array_size(processes) > 1;
}

/* A note that all of `processes` share is printed once, under the table; `shared` chooses between the two kinds. */
static void print_notes(FILE *out, int indent, const json_t *process, const json_t *processes, bool shared) {
    const json_t *notes = json_object_get(process, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *note = json_array_get(notes, i);
        if (json_is_string(note) && is_shared_by_all(processes, note) == shared)
            print_paragraph(out, indent, "%s: %s", shared ? "Note for all" : "Note", json_string_value(note));
    }
}

static void print_details(FILE *out, const json_t *process) {
    if (get_text(process, "reason")[0] != '\0')
        print_paragraph(out, DETAIL_INDENT, "Reason: %s", get_text(process, "reason"));
    if (get_count(process, "sessions_started") > 0)
        print_collecting(out, process);
    print_collections(out, json_object_get(process, "gc"));
    print_vitals(out, json_object_get(process, "vitals"));
    print_requests(out, process);
    print_missing_pdbs(out, json_object_get(process, "missing_pdbs"));
}

static void print_processes(FILE *out, const json_t *processes) {
    if (json_array_size(processes) == 0) {
        fputs("The daemon follows no process. `dotprof ps` lists the .NET processes that are running.\n", out);
        return;
    }
    int widths[COLUMN_COUNT] = {0};
    struct row row;
    widen(widths, &heading);
    for (size_t i = 0; i < json_array_size(processes); i++) {
        fill_row(&row, json_array_get(processes, i));
        widen(widths, &row);
    }
    print_row(out, &heading, widths);
    for (size_t i = 0; i < json_array_size(processes); i++) {
        fill_row(&row, json_array_get(processes, i));
        print_row(out, &row, widths);
        print_details(out, json_array_get(processes, i));
        print_notes(out, DETAIL_INDENT, json_array_get(processes, i), processes, false);
    }
}

static void print_history(FILE *out, const json_t *history, int64_t now_unix_ns) {
    int64_t oldest_ns = get_count(history, "oldest_unix_seconds") * NS_PER_SECOND;
    if (oldest_ns > 0)
        print_paragraph(out, 0, "History reaches back %s, to %s, and takes %s.",
                        units_duration(MAX(now_unix_ns - oldest_ns, 0)).text, amount_time_text(oldest_ns).text,
                        units_bytes(get_count(history, "bytes")).text);
    else
        fputs("History is empty until the first window closes.\n", out);
    if (get_text(history, "problem")[0] != '\0')
        print_paragraph(out, 2, "Storing fails: %s. Windows waiting: %s.", get_text(history, "problem"),
                        units_count(get_count(history, "windows_waiting")).text);
    if (get_text(history, "notice")[0] != '\0')
        print_paragraph(out, 2, "Note: %s.", get_text(history, "notice"));
    if (get_count(history, "windows_dropped") > 0)
        print_paragraph(out, 2, "Windows that could not be stored and are lost: %s.",
                        units_count(get_count(history, "windows_dropped")).text);
}

static void print_push(FILE *out, const json_t *push) {
    print_paragraph(out, 0, "Push: %s sent, %s waiting, %s refused, %s expired.",
                    units_count(get_count(push, "sent")).text, units_count(get_count(push, "backlog")).text,
                    units_count(get_count(push, "refused")).text, units_count(get_count(push, "expired")).text);
    if (get_text(push, "problem")[0] != '\0')
        print_paragraph(out, 2, "The last request failed: %s", get_text(push, "problem"));
}

void status_print(FILE *out, const json_t *status, int64_t now_unix_ns) {
    const json_t *processes = json_object_get(status, "processes");
    print_processes(out, processes);
    fputc('\n', out);
    print_notes(out, 0, json_array_get(processes, 0), processes, true);
    print_history(out, json_object_get(status, "history"), now_unix_ns);
    if (json_is_object(json_object_get(status, "push")))
        print_push(out, json_object_get(status, "push"));
}

void status_print_change(FILE *out, const json_t *process) {
    print_paragraph(out, 0, "%s (pid %lld) now has types=%s overhead=%g%%", get_text(process, "service"),
                    get_count(process, "pid"), profile_type_list(control_process_types(process)).text,
                    get_real(process, "budget_percent"));
    print_notes(out, 0, process, NULL, false);
}
