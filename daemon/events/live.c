#include "daemon/events/live.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/units.h"
#include "daemon/events/line.h"
#include "daemon/events/listener.h"
#include "daemon/events/summary.h"
#include "daemon/events/writer.h"
#include "daemon/launch/foreground.h"

#include <string.h>
#include <unistd.h>

#define OUTPUT_BACKLOG_BYTES (16 * MIB)
#define PAUSE_PATIENCE_NS (5 * NS_PER_SECOND)
#define STALLED_READER_NS NS_PER_SECOND

struct live {
    const struct invocation *invocation;
    const struct provider_list *providers;
    struct foreground *foreground;
    uv_loop_t *loop;
    struct candidate candidate;
    struct events_listener *listener; /* NULL while no session is open */
    bool listened;
    bool pausing;
    bool interrupted; /* stopped before -d was over, so a reader that has stalled is not waited for */
    int64_t deadline_ns;

    struct events_summary summary;
    struct events_line line;
    struct events_writer *writer; /* NULL for a summary */
    bool any_asked_for;
    uint64_t events;
    uint64_t lost;    /* by the runtime */
    uint64_t dropped; /* by us */
};

static void on_listening(void *context) {
    struct live *live = context;
    if (live->listened)
        return;
    live->listened = true;
    int64_t duration_ns = live->invocation->duration_ns;
    live->deadline_ns = duration_ns > 0 ? clock_monotonic() + duration_ns - NS_PER_SECOND / 10 : INT64_MAX;
    log_info("Listening to %s (pid %d)%s", live->candidate.identity.service, live->candidate.identity.pid,
             duration_ns > 0 || live->invocation->command != NULL ? "" : "; Ctrl-C ends it");
    foreground_listening(live->foreground);
}

/* After Ctrl-Z, time still counts from the first session. */
static void on_header(void *context, const struct nettrace_header *header) {
    struct live *live = context;
    if (live->line.header.pointer_size == 0)
        live->line.header = *header;
}

static bool output_event(struct live *live, const struct event *event) {
    if (live->writer == NULL)
        return events_summary_count(&live->summary, event->body.metadata);
    if (events_writer_failure(live->writer) < 0) {
        foreground_stop(live->foreground);
        return false;
    }
    return events_line_format(&live->line, event) &&
           events_writer_put(live->writer, live->line.text.bytes, live->line.text.size);
}

static void on_event(void *context, const struct event *event) {
    struct live *live = context;
    if (event->kind == EVENT_LOST) {
        uint64_t count;
        memcpy(&count, event->body.payload, sizeof count);
        live->lost += count;
        return;
    }
    /* Whenever any session of the process stops, the runtime sends its command line unasked. */
    bool is_unasked = event->body.metadata->provider == NETTRACE_PROVIDER_EVENTPIPE &&
                      !provider_list_selects(live->providers, event->body.metadata);
    live->any_asked_for |= !is_unasked;
    if (is_unasked && !live->invocation->summary)
        return;
    live->events++;
    live->dropped += !output_event(live, event);
}

static void on_ended(void *context, const struct error *failure) {
    struct live *live = context;
    live->listener = NULL;
    events_summary_next_stream(&live->summary);
    if (live->pausing && failure == NULL)
        foreground_paused(live->foreground);
    else
        foreground_ended(live->foreground, failure);
}

static int open_listener(struct live *live, struct error *err) {
    struct events_listener_options options = {.settings = &live->invocation->settings,
                                              .candidate = &live->candidate,
                                              .providers = live->providers,
                                              .symbols = live->line.symbols,
                                              .on_listening = on_listening,
                                              .on_header = on_header,
                                              .on_event = on_event,
                                              .on_ended = on_ended,
                                              .context = live};
    live->listener = events_listener_start(live->loop, &options, err);
    return live->listener != NULL ? 0 : err->code;
}

static int start(void *context, struct foreground *foreground, uv_loop_t *loop, const struct candidate *candidate,
                 struct error *err) {
    struct live *live = context;
    live->foreground = foreground;
    live->loop = loop;
    live->candidate = *candidate;
    ipc_endpoint_ref(candidate->endpoint);
    return open_listener(live, err);
}

static void stop(void *context, int64_t patience_ns) {
    struct live *live = context;
    live->pausing = false;
    live->interrupted = clock_monotonic() < live->deadline_ns;
    events_listener_stop(live->listener, patience_ns);
}

static void pause_listening(void *context) {
    struct live *live = context;
    live->pausing = true;
    events_listener_stop(live->listener, PAUSE_PATIENCE_NS);
}

static void resume_listening(void *context) {
    struct live *live = context;
    struct error err;
    live->pausing = false;
    if (open_listener(live, &err) < 0)
        foreground_ended(live->foreground, &err);
}

static int open_output(struct live *live, struct error *err) {
    if (live->invocation->summary)
        return 0;
    if (live->invocation->stacks) {
        live->line.symbols = symbols_new(live->invocation->settings.method_names_size);
        if (live->line.symbols == NULL)
            return error_out_of_memory(err);
    }
    live->writer = events_writer_start(STDOUT_FILENO, OUTPUT_BACKLOG_BYTES, err);
    return live->writer != NULL ? 0 : err->code;
}

static void report_counts(const struct live *live) {
    log_info("%s events, %s lost, %s dropped", units_count((int64_t)live->events).text,
             units_count((int64_t)live->lost).text, units_count((int64_t)live->dropped).text);
    if (!live->any_asked_for && live->invocation->providers != NULL)
        log_info(
            "These providers wrote nothing. A name must match in letter case too, and keywords of 0 select no event");
    if (live->lost > 0)
        log_warn("the runtime's buffer was full at times; raise --buffer-size, or ask for fewer events");
    if (live->dropped > 0)
        log_warn("the reader of the output was too slow; write to a file, or ask for fewer events");
}

static int close_output(struct live *live, struct error *err) {
    int code = 0;
    if (live->writer != NULL)
        code = events_writer_finish(live->writer, live->interrupted ? STALLED_READER_NS : INT64_MAX, &live->dropped);
    events_summary_print(&live->summary, stdout);
    if (code < 0)
        return error_system(err, code, "cannot write the events");
    if (live->listened)
        report_counts(live);
    return 0;
}

int events_live_run(const struct invocation *invocation, const struct provider_list *providers, int *command_status,
                    struct error *err) {
    struct live live = {.invocation = invocation, .providers = providers};
    struct foreground_job job = {start, stop, pause_listening, resume_listening, &live};
    int result = events_line_open(&live.line, err);
    if (result == 0)
        result = open_output(&live, err);
    if (result == 0) {
        result = foreground_run(invocation, &job, command_status, err);
        struct error output_error;
        if (close_output(&live, &output_error) < 0 && result == 0)
            result = (*err = output_error).code;
    }
    ipc_endpoint_unref(live.candidate.endpoint);
    events_summary_free(&live.summary);
    symbols_free(live.line.symbols);
    events_line_close(&live.line);
    return result;
}
