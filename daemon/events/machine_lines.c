#include "daemon/events/machine_lines.h"

#include "base/log.h"
#include "base/macros.h"
#include "daemon/collect/code_events.h"
#include "daemon/collect/merger.h"
#include "daemon/machine/machine.h"
#include "nettrace/universal_events.h"

#include <stdio.h>
#include <stdlib.h>

/* Names from the runtime's events are kept for so many processes, which share the limit of one by eight. */
enum { MAX_RUNTIMES = 256, NAME_SHARES = 8 };

struct machine_lines {
    const struct provider_list *providers;
    size_t names_bytes;
    size_t runtime_bytes; /* of those names */
    size_t runtime_count;
    struct traced_machine machine; /* whose processes have a code_events as their user, if they had such events */
    struct symbols *spare;         /* is lent to a process that has none */
    struct events_line line;
    struct merger *merger; /* of finished lines */
    struct merger_source source;
    bool has_begun;
    bool has_learnt;
    struct error failure; /* of the output; code 0 if there is none */
};

static void write_line(void *context, const struct event *event) {
    struct machine_lines *lines = context;
    if (lines->failure.code == 0 && fwrite(event->body.payload, event->body.payload_size, 1, stdout) != 1)
        error_system(&lines->failure, -errno, "cannot write the events");
}

struct machine_lines *machine_lines_new(const struct provider_list *providers, size_t names_bytes, size_t merger_bytes,
                                        struct error *err) {
    struct machine_lines *lines = calloc(1, sizeof *lines);
    if (lines == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    *lines = (struct machine_lines){providers, names_bytes, .machine.room.limit = NAME_SHARES * names_bytes,
                                    .spare = symbols_new(names_bytes),
                                    .merger = merger_new(merger_bytes, write_line, lines)};
    if (lines->merger != NULL)
        merger_add_source(lines->merger, &lines->source, 0);
    bool is_whole = lines->spare != NULL && lines->merger != NULL;
    if ((is_whole ? events_line_open(&lines->line, err) : error_out_of_memory(err)) == 0)
        return lines;
    machine_lines_free(lines);
    return NULL;
}

void machine_lines_free(struct machine_lines *lines) {
    if (lines == NULL)
        return;
    for (struct machine_process *process = lines->machine.first; process != NULL; process = process->next) {
        symbols_free(process->symbols);
        free(process->user);
    }
    if (lines->merger != NULL)
        merger_remove_source(lines->merger, &lines->source);
    merger_free(lines->merger);
    machine_close(&lines->machine);
    symbols_free(lines->spare);
    events_line_close(&lines->line);
    free(lines);
}

static int on_header(void *context, const struct nettrace_header *header, struct error *err) {
    (void)err;
    struct machine_lines *lines = context;
    lines->line.header = *header;
    lines->has_begun = true;
    return 0;
}

/* NULL past the limits, or without memory. */
static struct code_events *code_of(struct machine_lines *lines, struct machine_process *process) {
    if (lines->runtime_bytes > NAME_SHARES * lines->names_bytes)
        return NULL;
    if (process->user != NULL || lines->runtime_count == MAX_RUNTIMES)
        return process->user;
    struct code_events *code = calloc(1, sizeof *code);
    if (code == NULL || (code->symbols = symbols_new(lines->names_bytes)) == NULL) {
        free(code);
        return NULL;
    }
    machine_lend_names(process, code->symbols);
    lines->runtime_bytes += symbols_bytes(code->symbols);
    lines->runtime_count++;
    return process->user = code;
}

static int learn(void *context, const struct nettrace_event *body, const struct nettrace_origin *origin,
                 struct error *err) {
    struct machine_lines *lines = context;
    if (!code_events_wants(body->metadata))
        return machine_learn(&lines->machine, body, origin->pid) ? 0 : machine_refuse(&lines->machine, err);
    struct machine_process *process = machine_process_at(&lines->machine, origin->pid, body->time_ns);
    if (process == NULL)
        return machine_refuse(&lines->machine, err);
    struct code_events *code = code_of(lines, process);
    if (code == NULL)
        return 0;
    lines->runtime_bytes -= symbols_bytes(code->symbols);
    code_events_feed(code, &(struct event){EVENT_TRACED, 1, lines->line.header.pointer_size, .body = *body});
    lines->runtime_bytes += symbols_bytes(code->symbols);
    return 0;
}

struct nettrace_sink_6 machine_lines_learning_sink(struct machine_lines *lines) {
    lines->has_learnt = true;
    return (struct nettrace_sink_6){on_header, learn, .context = lines, .ignores_stacks = true};
}

static int queue_line(struct machine_lines *lines, const struct nettrace_event *body,
                      const struct nettrace_origin *origin, struct error *err) {
    struct machine_process *process = machine_process_at(&lines->machine, origin->pid, body->time_ns);
    if (process == NULL)
        return machine_refuse(&lines->machine, err);
    struct events_line *line = &lines->line;
    bool borrows = lines->has_learnt && process->symbols == NULL;
    if (borrows)
        machine_lend_names(process, lines->spare);
    line->header.pid = process->inner_pid;
    line->origin = origin;
    line->symbols = process->symbols;
    bool is_formatted = events_line_format(
        line, &(struct event){EVENT_TRACED, .pointer_size = line->header.pointer_size, .body = *body});
    if (borrows)
        machine_lend_names(process, NULL);
    if (!is_formatted)
        return error_out_of_memory(err);
    struct event finished = {
        EVENT_CONTROL,
        .body = {.time_ns = body->time_ns, .payload = line->text.bytes, .payload_size = (uint32_t)line->text.size}};
    merger_push(lines->merger, &lines->source, &finished);
    return 0;
}

static int settle(void *context, int64_t time_ns, struct error *err) {
    struct machine_lines *lines = context;
    lines->source.settled_ns = MAX(lines->source.settled_ns, time_ns);
    merger_advance(lines->merger, INT64_MAX);
    if (lines->failure.code != 0)
        *err = lines->failure;
    return lines->failure.code;
}

static int print(void *context, const struct nettrace_event *body, const struct nettrace_origin *origin,
                 struct error *err) {
    struct machine_lines *lines = context;
    bool tells_pid = !lines->has_learnt && universal_kind_of(body->metadata) == UNIVERSAL_PROCESS;
    if (tells_pid && !machine_learn(&lines->machine, body, origin->pid))
        return machine_refuse(&lines->machine, err);
    bool is_selected = lines->providers->count == 0 || provider_list_selects(lines->providers, body->metadata);
    int result = is_selected ? queue_line(lines, body, origin, err) : 0;
    return result == 0 && body->sorted ? settle(lines, body->time_ns, err) : result;
}

struct nettrace_sink_6 machine_lines_printing_sink(struct machine_lines *lines) {
    return (struct nettrace_sink_6){on_header, print, settle, .context = lines, .ignores_stacks = !lines->has_learnt};
}

bool machine_lines_has_begun(const struct machine_lines *lines) {
    return lines->has_begun;
}

int machine_lines_finish(struct machine_lines *lines, struct error *err) {
    if (lines->machine.room.is_full || lines->runtime_bytes > NAME_SHARES * lines->names_bytes)
        log_warn("some frames are [unknown] because the table of names is full; raise --method-names-size");
    return settle(lines, INT64_MAX, err);
}
