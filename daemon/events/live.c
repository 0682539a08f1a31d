#include "daemon/events/live.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/units.h"
#include "daemon/events/hold.h"
#include "daemon/events/summary.h"
#include "daemon/events/writer.h"
#include "daemon/launch/follow.h"

#include <string.h>
#include <unistd.h>

#define OUTPUT_BACKLOG_BYTES (16 * MIB)
#define STALLED_READER_NS NS_PER_SECOND

struct live {
    const struct invocation *invocation;
    const struct provider_list *providers;
    bool has_stacks;
    int64_t deadline_ns; /* 0 until it listens */

    struct events_summary summary;
    struct events_line line;
    struct events_hold hold;
    struct events_writer *writer; /* NULL for a summary */
    bool any_asked_for;
    uint64_t events;
    uint64_t lost;    /* by the runtime */
    uint64_t dropped; /* by us */
};

static void on_listening(void *context, const struct process_status *status) {
    struct live *live = context;
    int64_t duration_ns = live->invocation->duration_ns;
    live->deadline_ns = duration_ns > 0 ? clock_monotonic() + duration_ns - NS_PER_SECOND / 10 : NEVER;
    log_info("Listening to %s (pid %d)%s", status->identity.service, status->identity.pid,
             duration_ns > 0 || live->invocation->command != NULL ? "" : "; Ctrl-C ends it");
}

static bool on_tick(void *context, const struct process_status *status) {
    (void)status;
    struct live *live = context;
    return live->writer == NULL || events_writer_failure(live->writer) == 0;
}

static void on_ended(void *context, const struct process_status *status, const struct error *failure) {
    (void)context;
    (void)failure;
    for (size_t i = 0; i < status->note_count; i++)
        log_warn("%s", status->notes[i]);
}

/* After Ctrl-Z, time still counts from the first session. */
static void on_header(void *context, const struct nettrace_header *header) {
    struct live *live = context;
    events_summary_next_stream(&live->summary);
    if (live->line.header.pointer_size == 0)
        live->line.header = *header;
}

static void print_line(void *context, bool is_whole) {
    struct live *live = context;
    live->dropped += !is_whole || events_writer_failure(live->writer) < 0 ||
                     !events_writer_put(live->writer, live->line.text.bytes, live->line.text.size);
}

static void on_event(void *context, const struct event *event) {
    struct live *live = context;
    if (event->kind == EVENT_LOST) {
        struct event_loss loss;
        memcpy(&loss, event->body.payload, sizeof loss);
        live->lost += loss.count;
        return;
    }
    /* Whenever any session of the process stops, the runtime sends its command line unasked. */
    bool is_unasked = event->body.metadata->provider == NETTRACE_PROVIDER_EVENTPIPE &&
                      !provider_list_selects(live->providers, event->body.metadata);
    live->any_asked_for |= !is_unasked;
    if (is_unasked && !live->invocation->summary)
        return;
    live->events++;
    if (live->writer == NULL)
        live->dropped += !events_summary_count(&live->summary, event->body.metadata);
    else if (live->has_stacks)
        events_hold_offer(&live->hold, event);
    else
        print_line(live, events_line_format(&live->line, event));
}

static int64_t unnamed_since(void *context) {
    return events_hold_since(&((struct live *)context)->hold);
}

static void on_named(void *context) {
    events_hold_release(&((struct live *)context)->hold);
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

/* A reader that has stalled is not waited for if we were stopped before -d was over. */
static int close_output(struct live *live, int64_t stopped_ns, struct error *err) {
    int64_t patience_ns = stopped_ns != 0 && stopped_ns < live->deadline_ns ? STALLED_READER_NS : NEVER;
    int code = live->writer != NULL ? events_writer_finish(live->writer, patience_ns, &live->dropped) : 0;
    events_summary_print(&live->summary, stdout);
    if (code < 0)
        return error_system(err, code, "cannot write the events");
    if (live->deadline_ns != 0 && live->line.header.pointer_size == 0)
        return error_set(err, -EBUSY, "nothing was heard: no session could be opened");
    if (live->deadline_ns != 0)
        report_counts(live);
    return 0;
}

static int listen_and_close(struct live *live, int *command_status, struct error *err) {
    struct target_tap tap = {
        {on_event, on_header, live, live->has_stacks ? &live->hold.frames : NULL}, unnamed_since, on_named};
    struct follow_observer observer = {
        on_listening, on_tick, .on_ended = on_ended, .context = live, .providers = live->providers, .tap = &tap};
    struct follow_outcome outcome;
    int code = follow_run(live->invocation, &observer, &outcome, err);
    *command_status = outcome.command_status;
    struct error output_error;
    if (close_output(live, outcome.stopped_ns, &output_error) < 0 && code == 0)
        code = (*err = output_error).code;
    return code;
}

int events_live_run(const struct invocation *invocation, const struct provider_list *providers, int *command_status,
                    struct error *err) {
    struct live live = {invocation, providers, .has_stacks = invocation->stacks && !invocation->summary};
    events_hold_init(&live.hold, &live.line, print_line, &live);
    int code = events_line_open(&live.line, err);
    if (code == 0 && !invocation->summary &&
        (live.writer = events_writer_start(STDOUT_FILENO, OUTPUT_BACKLOG_BYTES, err)) == NULL)
        code = err->code;
    if (code == 0)
        code = listen_and_close(&live, command_status, err);
    events_hold_free(&live.hold);
    events_summary_free(&live.summary);
    events_line_close(&live.line);
    return code;
}
