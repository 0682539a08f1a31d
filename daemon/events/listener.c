#include "daemon/events/listener.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "daemon/collect/stream.h"
#include "daemon/events/hold.h"
#include "daemon/session/session.h"

#include <stdlib.h>

#define TICK_MS 100
#define MERGER_BYTES (128 * MIB)
#define PATIENCE_NS (30 * NS_PER_SECOND)
#define HOLD_MAX_NS (4 * NS_PER_SECOND) /* events do not wait for a rundown that is further off */
#define FIRST_RUNDOWN_GAP_NS (NS_PER_SECOND / 2)
#define LAST_RUNDOWN_GAP_NS NS_PER_MINUTE
#define FIRST_MAJOR_TO_CYCLE_SESSIONS 8 /* earlier runtimes leak or crash */

/* Names have sessions of their own, so that the output holds only what was asked for. */
enum feed_role { FEED_EVENTS, FEED_NAMES, FEED_RUNDOWN, FEED_COUNT };

struct feed {
    struct events_listener *listener;
    struct session *session; /* NULL once it has ended */
    struct stream *stream;   /* outlives the session until its events have been delivered */
    int64_t requested_ns;
};

struct events_listener {
    struct events_listener_options options;
    struct merger *merger;
    struct feed feeds[FEED_COUNT];
    struct code_events code;
    struct events_hold hold;
    int64_t patience_ns;
    int64_t next_rundown_ns;
    int64_t rundown_gap_ns;
    struct error failure; /* code 0 if there is none */
    uv_timer_t tick;
};

static enum feed_role role_of(const struct feed *feed) {
    return (enum feed_role)(feed - feed->listener->feeds);
}

static void on_merger_event(void *context, const struct event *event) {
    struct events_listener *listener = context;
    if (event->source != stream_source_id(listener->feeds[FEED_EVENTS].stream))
        code_events_feed(&listener->code, event);
    else if (listener->options.symbols != NULL && event->kind == EVENT_TRACED)
        events_hold_offer(&listener->hold, event);
    else
        listener->options.on_event(listener->options.context, event);
}

static bool is_name(void *context, const struct nettrace_metadata *metadata) {
    (void)context;
    return code_events_wants(metadata);
}

static void on_header(void *context, const struct nettrace_header *header) {
    const struct feed *feed = context;
    struct nettrace_header shifted = *header; /* as the stream shifts its events */
    shifted.start_ns = CLAMP(header->start_ns, feed->requested_ns, clock_monotonic());
    feed->listener->options.on_header(feed->listener->options.context, &shifted);
}

static void free_listener(struct events_listener *listener) {
    merger_free(listener->merger);
    free(listener);
}

static void on_closed(uv_handle_t *handle) {
    free_listener(handle->data);
}

static void finish(struct events_listener *listener) {
    merger_flush(listener->merger);
    events_hold_finish(&listener->hold);
    for (size_t role = 0; role < FEED_COUNT; role++)
        stream_free(listener->feeds[role].stream);
    uv_close((uv_handle_t *)&listener->tick, on_closed);
    listener->options.on_ended(listener->options.context, listener->failure.code != 0 ? &listener->failure : NULL);
}

static int on_bytes(void *context, const uint8_t *bytes, size_t size, struct error *err) {
    struct feed *feed = context;
    return stream_feed(feed->stream, bytes, size, clock_monotonic(), err);
}

static void on_session_ended(void *context, const struct error *failure) {
    struct feed *feed = context;
    struct events_listener *listener = feed->listener;
    bool events_go_on = role_of(feed) != FEED_EVENTS && listener->feeds[FEED_EVENTS].session != NULL;
    if (failure != NULL && role_of(feed) == FEED_EVENTS)
        listener->failure = *failure;
    else if (failure != NULL && events_go_on)
        log_warn("frames may be [unknown]: %s", failure->text);
    session_free(feed->session);
    feed->session = NULL;
    stream_end(feed->stream);
    if (events_go_on)
        return;

    bool any_left = false;
    for (size_t role = 0; role < FEED_COUNT; role++) {
        if (listener->feeds[role].session != NULL) {
            session_stop(listener->feeds[role].session, listener->patience_ns);
            any_left = true;
        }
    }
    if (!any_left)
        finish(listener);
}

static void on_session_started(void *context);

static struct ipc_session_config config_of(const struct events_listener_options *options, enum feed_role role) {
    static const struct ipc_provider names = {.name = NETTRACE_RUNTIME_PROVIDER,
                                              .keywords = RUNTIME_KEYWORD_JIT | RUNTIME_KEYWORD_LOADER,
                                              .level = RUNTIME_LEVEL_VERBOSE};
    if (role == FEED_EVENTS)
        return (struct ipc_session_config){.providers = options->providers->providers,
                                           .provider_count = options->providers->count,
                                           .buffer_mb = (uint32_t)(options->settings->buffer_size / MIB),
                                           .omit_stacks = options->symbols == NULL,
                                           .runtime_major = options->candidate->version.major};
    return (struct ipc_session_config){.providers = &names,
                                       .provider_count = 1,
                                       .buffer_mb = (uint32_t)(options->settings->max_rundown_buffer_size / MIB),
                                       .rundown_keywords = RUNDOWN_KEYWORD_END | RUNDOWN_KEYWORD_MODULES |
                                                           RUNDOWN_KEYWORD_JIT_METHODS |
                                                           RUNDOWN_KEYWORD_PRECOMPILED_METHODS,
                                       .omit_stacks = true,
                                       .runtime_major = options->candidate->version.major};
}

static int open_feed(struct events_listener *listener, uv_loop_t *loop, enum feed_role role, struct error *err) {
    struct feed *feed = &listener->feeds[role];
    *feed = (struct feed){.listener = listener, .requested_ns = clock_monotonic()};
    struct stream_options options = {.max_block_bytes = listener->options.settings->max_block_size,
                                     .requested_ns = feed->requested_ns,
                                     .wants = role == FEED_EVENTS ? NULL : is_name,
                                     .on_header = role == FEED_EVENTS ? on_header : NULL,
                                     .context = feed};
    feed->stream = stream_new(listener->merger, &options);
    if (feed->stream == NULL)
        return error_out_of_memory(err);
    struct ipc_session_config config = config_of(&listener->options, role);
    struct session_listener callbacks = {on_session_started, on_bytes, on_session_ended, feed};
    feed->session = session_start(loop, listener->options.candidate->endpoint, &config, &callbacks, err);
    if (feed->session != NULL)
        return 0;
    stream_free(feed->stream);
    feed->stream = NULL;
    return err->code;
}

static bool open_side_feed(struct events_listener *listener, enum feed_role role) {
    struct error err;
    bool opened = open_feed(listener, listener->tick.loop, role, &err) == 0;
    if (!opened)
        log_warn("frames may be [unknown]: %s", err.text);
    return opened;
}

static void on_session_started(void *context) {
    struct feed *feed = context;
    struct events_listener *listener = feed->listener;
    bool names_follow =
        role_of(feed) == FEED_EVENTS && listener->options.symbols != NULL && open_side_feed(listener, FEED_NAMES);
    if (role_of(feed) != FEED_RUNDOWN && !names_follow)
        listener->options.on_listening(listener->options.context);
}

static void start_rundown(struct events_listener *listener, int64_t now_ns) {
    bool may_cycle = listener->options.candidate->version.major >= FIRST_MAJOR_TO_CYCLE_SESSIONS;
    listener->next_rundown_ns = now_ns + (may_cycle ? listener->rundown_gap_ns : NS_PER_HOUR);
    listener->rundown_gap_ns = MIN(2 * listener->rundown_gap_ns, LAST_RUNDOWN_GAP_NS);
    if (open_side_feed(listener, FEED_RUNDOWN))
        session_stop(listener->feeds[FEED_RUNDOWN].session, PATIENCE_NS);
}

/* Once the events have ended, the names' own session brings the last rundown. */
static void tend_rundown(struct events_listener *listener, int64_t now_ns) {
    struct feed *rundown = &listener->feeds[FEED_RUNDOWN];
    bool ending = listener->feeds[FEED_EVENTS].session == NULL;
    listener->hold.rundown_possible = ending || listener->next_rundown_ns - now_ns <= HOLD_MAX_NS;
    if (rundown->stream != NULL && stream_is_drained(rundown->stream)) {
        stream_free(rundown->stream);
        rundown->stream = NULL;
        events_hold_release(&listener->hold);
    }
    if (rundown->stream != NULL || listener->hold.held == NULL || ending)
        return;
    if (now_ns >= listener->next_rundown_ns)
        start_rundown(listener, now_ns);
    else if (!listener->hold.rundown_possible)
        events_hold_release(&listener->hold);
}

static void on_tick(uv_timer_t *timer) {
    struct events_listener *listener = timer->data;
    int64_t now_ns = clock_monotonic();
    for (size_t role = 0; role < FEED_COUNT; role++) {
        struct feed *feed = &listener->feeds[role];
        if (feed->session != NULL && !session_has_unread_bytes(feed->session))
            stream_note_silence(feed->stream, now_ns);
    }
    merger_advance(listener->merger, now_ns);
    tend_rundown(listener, now_ns);
}

struct events_listener *events_listener_start(uv_loop_t *loop, const struct events_listener_options *options,
                                              struct error *err) {
    struct events_listener *listener = malloc(sizeof *listener);
    if (listener == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    *listener = (struct events_listener){
        .options = *options,
        .merger = merger_new(MERGER_BYTES, on_merger_event, listener),
        .code = {.symbols = options->symbols},
        .hold = {&listener->code, options->on_event, options->context, .rundown_possible = true},
        .patience_ns = PATIENCE_NS,
        .rundown_gap_ns = FIRST_RUNDOWN_GAP_NS,
    };
    if ((listener->merger != NULL ? open_feed(listener, loop, FEED_EVENTS, err) : error_out_of_memory(err)) < 0) {
        free_listener(listener);
        return NULL;
    }
    uv_timer_init(loop, &listener->tick);
    listener->tick.data = listener;
    uv_timer_start(&listener->tick, on_tick, TICK_MS, TICK_MS);
    return listener;
}

void events_listener_stop(struct events_listener *listener, int64_t patience_ns) {
    listener->patience_ns = patience_ns;
    bool events_go_on = listener->feeds[FEED_EVENTS].session != NULL;
    for (size_t role = 0; role < (events_go_on ? FEED_EVENTS + 1 : FEED_COUNT); role++)
        if (listener->feeds[role].session != NULL)
            session_stop(listener->feeds[role].session, patience_ns);
}
