#include "daemon/events/file.h"

#include "base/log.h"
#include "base/macros.h"
#include "base/units.h"
#include "daemon/collect/code_events.h"
#include "daemon/collect/stream.h"
#include "daemon/events/line.h"
#include "daemon/events/machine_lines.h"
#include "daemon/events/summary.h"
#include "daemon/events/trace_file.h"

#include <unistd.h>

/* The runtime writes one thread's events after another's, in flushes no larger than its buffer: 256 MB by default. */
#define MERGER_BYTES (512 * MIB)

struct reading {
    const struct invocation *invocation;
    const struct provider_list *providers;
    const char *path;
    int descriptor; /* -1 unless the trace is read twice */
    struct events_summary summary;
    struct events_line line;
    struct code_events code;
    struct machine_lines *machine; /* takes over if the trace is of format 6 */
    struct error failure;          /* of the output; code 0 if there is none */
};

static bool is_selected(const struct reading *reading, const struct nettrace_metadata *metadata) {
    return reading->providers->count == 0 || provider_list_selects(reading->providers, metadata);
}

static int read_pass(const struct reading *reading, struct nettrace_parser *parser, struct error *err) {
    if (reading->descriptor < 0)
        return trace_file_read(reading->path, parser, NULL, err);
    lseek(reading->descriptor, 0, SEEK_SET);
    return trace_file_read_descriptor(reading->descriptor, reading->path, parser, err);
}

static int read_and_warn(const struct reading *reading, struct nettrace_parser *parser, struct error *err) {
    int result = read_pass(reading, parser, err);
    if (result == TRACE_FILE_CUT_SHORT)
        log_warn("%s", err->text);
    uint64_t lost = nettrace_parser_totals(parser).events_lost;
    if (lost > 0)
        log_warn("the runtime dropped %s events while this was recorded; record with a larger buffer",
                 units_count((int64_t)lost).text);
    return MIN(result, 0);
}

static int count_event(void *context, const struct nettrace_event *event, struct error *err) {
    struct reading *reading = context;
    if (!is_selected(reading, event->metadata) || events_summary_count(&reading->summary, event->metadata))
        return 0;
    return error_out_of_memory(err);
}

static int count_event_6(void *context, const struct nettrace_event *event, const struct nettrace_origin *origin,
                         struct error *err) {
    (void)origin;
    return count_event(context, event, err);
}

/* Counting needs neither order nor stacks, so it goes round the merger. */
static int print_summary(struct reading *reading, struct error *err) {
    struct nettrace_sink sink = {.on_event = count_event, .context = reading, .ignores_stacks = true};
    struct nettrace_limits limits = {.block_bytes = reading->invocation->settings.max_block_size};
    struct nettrace_parser *parser = nettrace_parser_new(&sink, &limits);
    if (parser != NULL)
        nettrace_parser_accept_6(
            parser, &(struct nettrace_sink_6){.on_event = count_event_6, .context = reading, .ignores_stacks = true});
    int result = parser != NULL ? read_and_warn(reading, parser, err) : error_out_of_memory(err);
    nettrace_parser_free(parser);
    events_summary_print(&reading->summary, stdout);
    events_summary_free(&reading->summary);
    return result;
}

static bool is_rundown_name(void *context, const struct nettrace_metadata *metadata) {
    (void)context;
    return metadata->provider == NETTRACE_PROVIDER_RUNDOWN && code_events_wants(metadata);
}

static void learn_name(void *context, const struct event *event) {
    struct reading *reading = context;
    code_events_feed(&reading->code, event);
}

static bool is_live_name(const struct reading *reading, const struct nettrace_metadata *metadata) {
    return reading->code.symbols != NULL && metadata->provider == NETTRACE_PROVIDER_RUNTIME &&
           code_events_wants(metadata);
}

static bool is_needed(void *context, const struct nettrace_metadata *metadata) {
    return is_selected(context, metadata) || is_live_name(context, metadata);
}

static void take_header(void *context, const struct nettrace_header *header) {
    struct reading *reading = context;
    reading->line.header = *header;
}

static void print_event(void *context, const struct event *event) {
    struct reading *reading = context;
    if (event->kind != EVENT_TRACED || reading->failure.code != 0)
        return;
    if (is_live_name(reading, event->body.metadata))
        code_events_feed(&reading->code, event);
    if (!is_selected(reading, event->body.metadata))
        return;
    if (!events_line_format(&reading->line, event))
        error_out_of_memory(&reading->failure);
    else if (fwrite(reading->line.text.bytes, reading->line.text.size, 1, stdout) != 1)
        error_system(&reading->failure, -errno, "cannot write the events");
}

static int run_pass(struct reading *reading, bool prints, struct error *err) {
    struct stream_options options = {.limits.block_bytes = reading->invocation->settings.max_block_size,
                                     .wants = prints ? is_needed : is_rundown_name,
                                     .on_header = take_header,
                                     .context = reading};
    struct merger *merger = merger_new(MERGER_BYTES, prints ? print_event : learn_name, reading);
    struct stream *stream = merger != NULL ? stream_new(merger, &options) : NULL;
    struct nettrace_sink_6 sink =
        (prints ? machine_lines_printing_sink : machine_lines_learning_sink)(reading->machine);
    int result;
    if (stream == NULL) {
        result = error_out_of_memory(err);
    } else {
        nettrace_parser_accept_6(stream_parser(stream), &sink);
        result = (prints ? read_and_warn : read_pass)(reading, stream_parser(stream), err);
    }
    stream_free(stream);
    merger_free(merger);
    if (prints)
        (void)machine_lines_finish(reading->machine, &reading->failure);
    if (reading->failure.code != 0)
        *err = reading->failure;
    return reading->failure.code != 0 ? reading->failure.code : result;
}

/* The rundown, which names all code that is older than the trace, is at its end: a first pass fetches it. */
static int prepare_names(struct reading *reading, struct error *err) {
    reading->descriptor = trace_file_open_seekable(reading->path, err);
    if (reading->descriptor < 0)
        return reading->descriptor;
    reading->line.symbols = reading->code.symbols = symbols_new(reading->invocation->settings.method_names_size);
    if (reading->code.symbols == NULL)
        return error_out_of_memory(err);
    /* A fault in the trace stops the second pass at the same place, after the events before it. */
    if (run_pass(reading, false, err) >= 0 && reading->code.complete_rundown_ns == 0 &&
        !machine_lines_has_begun(reading->machine))
        log_warn("the trace has no complete rundown, so frames may be [unknown]; stop a recording before its process");
    return 0;
}

static int print_events(struct reading *reading, struct error *err) {
    reading->machine =
        machine_lines_new(reading->providers, reading->invocation->settings.method_names_size, MERGER_BYTES, err);
    int result = reading->machine != NULL ? events_line_open(&reading->line, err) : err->code;
    if (result == 0 && reading->invocation->stacks)
        result = prepare_names(reading, err);
    if (result == 0)
        result = run_pass(reading, true, err);
    if (reading->descriptor >= 0)
        close(reading->descriptor);
    code_events_free(&reading->code);
    symbols_free(reading->code.symbols);
    thread_numbers_free(&reading->code.threads);
    machine_lines_free(reading->machine);
    events_line_close(&reading->line);
    return result;
}

int events_file_run(const struct invocation *invocation, const struct provider_list *providers, struct error *err) {
    struct reading reading = {
        .invocation = invocation, .providers = providers, .path = invocation->arguments[0], .descriptor = -1};
    int result = invocation->summary ? print_summary(&reading, err) : print_events(&reading, err);
    if (result == -EPIPE)
        clearerr(stdout); /* a reader that has had enough is no failure, at the exit either */
    return result;
}
