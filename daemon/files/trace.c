#include "daemon/files/trace.h"

#include "base/log.h"
#include "base/macros.h"
#include "daemon/collect/pipeline.h"
#include "daemon/files/machine_trace.h"
#include "daemon/files/trace_span.h"
#include "daemon/target/limits.h"
#include "daemon/target/lines.h"

#include <malloc.h>
#include <stdio.h>

const char NOTE_TRACE_MAY_LACK[] = "The trace may lack these events: `dotprof events --summary` lists what it has.";

struct conversion {
    struct pipeline *pipeline;
    struct stream *stream;
    struct machine_trace *machine; /* takes over if the trace is of format 6 */
    unsigned types;
    struct nettrace_header header;
    struct trace_span span;
    unsigned heard_feeds;
    struct window *window;  /* NULL before the header, and without memory */
    struct pdb_table *pdbs; /* NULL if no output shows lines */
    struct pdb_places places;
};

static bool wants(void *context, const struct nettrace_metadata *metadata) {
    const struct conversion *conversion = context;
    return pipeline_wants(conversion->pipeline, metadata) &&
           (conversion->pdbs != NULL || !code_events_is_il_map(metadata));
}

static void on_parsed(void *context, const struct nettrace_event *event) {
    trace_span_add(&((struct conversion *)context)->span, event);
}

static void enable_lines(struct conversion *conversion, const struct settings *settings) {
    conversion->pdbs = symbols_enable_lines(pipeline_context(conversion->pipeline)->code.symbols);
    conversion->places = (struct pdb_places){.uses_own_root = true, .with_text = true};
    lines_set_folders(&conversion->places, settings);
}

static int read_pdbs(struct conversion *conversion) {
    if (conversion->pdbs == NULL)
        return 0;
    pipeline_name_pending(conversion->pipeline, NULL, NULL);
    snprintf(conversion->places.program, sizeof conversion->places.program, "%s",
             pipeline_context(conversion->pipeline)->code.program);
    return pdb_search_all(&conversion->places, conversion->pdbs);
}

static void on_header(void *context, const struct nettrace_header *header) {
    struct conversion *conversion = context;
    conversion->header = *header;
    pipeline_listen(conversion->pipeline, 0, stream_source_id(conversion->stream), FEED_ALL & ~FEED_BIT(FEED_KERNEL));
    conversion->window = pipeline_open_window(conversion->pipeline, header->start_ns, conversion->types);
}

static struct window_result *finish(struct conversion *conversion, const char *path, struct error *err) {
    struct pipeline *pipeline = conversion->pipeline;
    if (conversion->window == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    merger_flush(pipeline_merger(pipeline));
    pipeline_close_window(pipeline, trace_span_end_ns(&conversion->span), conversion->window);
    merger_flush(pipeline_merger(pipeline));
    for (enum feed feed = 0; feed < FEED_COUNT; feed++)
        conversion->heard_feeds |= conversion->window->feeds[feed].events > 0 ? FEED_BIT(feed) : 0;
    stream_free(conversion->stream);
    conversion->stream = NULL;
    if (read_pdbs(conversion) < 0) {
        error_out_of_memory(err);
        return NULL;
    }
    struct process_identity process = {.pid = (int)conversion->header.pid};
    text_copy(process.service, sizeof process.service, text_base_name(trace_file_name(path)));
    text_copy(process.runtime, sizeof process.runtime, pipeline_context(pipeline)->code.runtime_version);
    return pipeline_finish_window(pipeline, conversion->window, &process, conversion->header.start_unix_ns, err);
}

static const char *why_empty(const struct conversion *conversion, enum profile_type type) {
    if ((collector_for(type)->feeds & ~FEED_BIT(FEED_KERNEL) & ~conversion->heard_feeds) != 0)
        return NOTE_TRACE_MAY_LACK;
    return type == PROFILE_CPU ? "All of the trace's samples are in native code or in waits, so they were left out: "
                                 "`-t wall` shows them."
                               : NULL;
}

static int describe(const struct conversion *conversion, struct profile *profile, bool is_cut, struct error *err) {
    bool is_empty = profile_stack_count(profile) == 0;
    bool is_of_machine = machine_trace_has_begun(conversion->machine);
    bool lacks_rundown = !is_of_machine && pipeline_context(conversion->pipeline)->code.complete_rundown_ns == 0;
    const char *notes[] = {
        is_cut ? "The trace is cut short: this is the profile of its whole blocks." : NULL,
        lacks_rundown && !is_empty ? "The trace does not end in a complete rundown, so names can be missing." : NULL,
        is_empty ? why_empty(conversion, profile_get_type(profile)) : NULL,
    };
    profile_edit_info(profile)->is_whole_run = trace_span_is_whole_run(&conversion->span, &conversion->header);
    for (size_t i = 0; i < ARRAY_LENGTH(notes); i++)
        if (notes[i] != NULL && profile_add_note(profile, notes[i], err) < 0)
            return err->code;
    return 0;
}

static int take_profiles(struct conversion *conversion, const char *path, bool is_cut, struct file_profiles *file,
                         struct error *err) {
    struct window_result *result = finish(conversion, path, err);
    if (result == NULL)
        return err->code;
    file->is_trace = true;
    file->collections = result->gc;
    text_copy(file->title, sizeof file->title, result->process.service);
    int code = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        file->profiles[type] = result->profiles[type];
        result->profiles[type] = NULL;
        if (code == 0 && file->profiles[type] != NULL)
            code = describe(conversion, file->profiles[type], is_cut, err);
    }
    window_result_free(result);
    return code;
}

static int take_machine_profiles(struct conversion *conversion, const char *path, bool is_cut,
                                 struct file_profiles *file, struct error *err) {
    file->is_trace = true;
    text_copy(file->title, sizeof file->title, text_base_name(trace_file_name(path)));
    int code = machine_trace_finish(conversion->machine, file, &conversion->heard_feeds, err);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT && code == 0; type++)
        if (file->profiles[type] != NULL)
            code = describe(conversion, file->profiles[type], is_cut, err);
    return code;
}

static int convert(struct conversion *conversion, const struct file_request *request, struct other_file *other,
                   struct file_profiles *file, struct error *err) {
    struct stream_options options = {{.block_bytes = request->settings->max_block_size},
                                     FEED_ALL,
                                     .wants = wants,
                                     .on_parsed = on_parsed,
                                     .on_header = on_header,
                                     .context = conversion};
    if (request->lines)
        enable_lines(conversion, request->settings);
    conversion->stream = stream_new(pipeline_merger(conversion->pipeline), &options);
    if (conversion->stream != NULL)
        conversion->machine = machine_trace_new(request, stream_parser(conversion->stream));
    if (conversion->machine == NULL)
        return error_out_of_memory(err);
    int code = trace_file_read(request->path, stream_parser(conversion->stream), other, err);
    if (code < 0 || other->content.size > 0)
        return code;
    if (code == TRACE_FILE_CUT_SHORT)
        log_warn("%s", err->text);
    return (machine_trace_has_begun(conversion->machine) ? take_machine_profiles : take_profiles)(
        conversion, request->path, code == TRACE_FILE_CUT_SHORT, file, err);
}

int trace_convert(struct file_profiles *file, const struct file_request *request, struct other_file *other,
                  struct error *err) {
    /* The merger fills and empties with each of the runtime's flushes: keep its pages. */
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
    struct collect_limits limits = collect_limits_of(request->settings);
    struct conversion conversion = {pipeline_new(&limits, request->activities, err),
                                    .types = request->types & ~PROFILE_BIT(PROFILE_NATIVE)};
    int code = conversion.pipeline != NULL ? convert(&conversion, request, other, file, err) : err->code;
    machine_trace_free(conversion.machine);
    stream_free(conversion.stream);
    pipeline_free(conversion.pipeline);
    return code;
}
