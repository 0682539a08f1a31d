/* `dotprof convert`: a trace file is one stream and one window. */
#include "base/log.h"
#include "base/macros.h"
#include "daemon/cli/result_output.h"
#include "daemon/collect/pipeline.h"
#include "daemon/events/trace_file.h"
#include "daemon/format/format.h"
#include "daemon/target/limits.h"
#include "daemon/target/lines.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

struct conversion {
    struct pipeline *pipeline;
    struct stream *stream;
    unsigned types;
    struct nettrace_header header;
    struct window *window;  /* NULL before the header, and without memory */
    struct pdb_table *pdbs; /* NULL if no output shows lines */
    struct pdb_places places;
};

static bool wants(void *context, const struct nettrace_metadata *metadata) {
    const struct conversion *conversion = context;
    return pipeline_wants(conversion->pipeline, metadata) &&
           (conversion->pdbs != NULL || !code_events_is_il_map(metadata));
}

static bool shows_lines(const struct invocation *invocation) {
    bool shows = invocation->lines || invocation->output_count == 0;
    for (size_t i = 0; i < invocation->output_count; i++) {
        const struct profile_format *format = profile_format_of_path(invocation->outputs[i], NULL);
        shows |= format != profile_format_named("folded") && format != profile_format_named("speedscope");
    }
    return shows;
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
    pipeline_close_window(pipeline, pipeline_last_event_ns(pipeline), conversion->window);
    merger_flush(pipeline_merger(pipeline));
    stream_free(conversion->stream);
    conversion->stream = NULL;
    if (read_pdbs(conversion) < 0) {
        error_out_of_memory(err);
        return NULL;
    }
    struct process_identity process = {.pid = (int)conversion->header.pid};
    text_copy(process.service, sizeof process.service,
              strcmp(path, "-") == 0 ? "standard input" : text_base_name(path));
    text_copy(process.runtime, sizeof process.runtime, pipeline_context(pipeline)->code.runtime_version);
    return pipeline_finish_window(pipeline, conversion->window, &process, conversion->header.start_unix_ns, err);
}

static int add_notes(const struct pipeline *pipeline, struct window_result *result, bool is_cut, struct error *err) {
    bool has_rundown = pipeline_context(pipeline)->code.complete_rundown_ns != 0;
    int code = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT && code == 0; type++) {
        struct profile *profile = result->profiles[type];
        if (profile != NULL && is_cut)
            code = profile_add_note(profile, "The trace is cut short: this is the profile of its whole blocks.", err);
        if (profile != NULL && code == 0 && !has_rundown && profile_stack_count(profile) > 0)
            code = profile_add_note(profile, "The trace does not end in a complete rundown, so names can be missing.",
                                    err);
        if (profile != NULL && code == 0 && profile_stack_count(profile) == 0)
            code = profile_add_note(
                profile, "The trace may lack these events: `dotprof events --summary` lists what it has.", err);
    }
    return code;
}

static struct window_result *convert(const struct invocation *invocation, struct conversion *conversion,
                                     struct error *err) {
    struct stream_options options = {{.block_bytes = invocation->settings.max_block_size},
                                     FEED_ALL,
                                     .wants = wants,
                                     .on_header = on_header,
                                     .context = conversion};
    if (shows_lines(invocation))
        enable_lines(conversion, &invocation->settings);
    conversion->stream = stream_new(pipeline_merger(conversion->pipeline), &options);
    if (conversion->stream == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    int code = trace_file_read(invocation->arguments[0], stream_parser(conversion->stream), err);
    if (code == TRACE_FILE_CUT_SHORT)
        log_warn("%s", err->text);
    struct window_result *result = code >= 0 ? finish(conversion, invocation->arguments[0], err) : NULL;
    if (result != NULL && add_notes(conversion->pipeline, result, code == TRACE_FILE_CUT_SHORT, err) < 0) {
        window_result_free(result);
        return NULL;
    }
    return result;
}

int command_convert(const struct invocation *invocation) {
    int status = result_output_check(invocation);
    if (status != EXIT_STATUS_DONE)
        return status;
    unsigned types = invocation->settings.types & ~PROFILE_BIT(PROFILE_NATIVE);
    if (types == 0) {
        log_error("a trace holds no page faults, so native cannot be had from it; use `dotprof record -t native`");
        return EXIT_STATUS_USAGE;
    }
    if (types != invocation->settings.types && invocation->settings.types != PROFILE_ALL_TYPES)
        log_warn("a trace holds no page faults, so native is left out");
    /* The merger fills and empties with each of the runtime's flushes: keep its pages. */
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
    struct error err;
    struct collect_limits limits = collect_limits_of(&invocation->settings);
    struct conversion conversion = {pipeline_new(&limits, invocation->activities, &err), .types = types};
    struct window_result *result = conversion.pipeline != NULL ? convert(invocation, &conversion, &err) : NULL;
    stream_free(conversion.stream);
    pipeline_free(conversion.pipeline);
    if (result == NULL) {
        log_error("%s", err.text);
        return EXIT_STATUS_FAILED;
    }
    status = result_output_write(invocation, result);
    window_result_free(result);
    return status;
}
