#include "daemon/session/guarded.h"

#include "base/clock.h"
#include "base/runtime_traits.h"
#include "daemon/proc/headroom_job.h"
#include "daemon/session/session.h"
#include "daemon/session/stream_guard.h"
#include "ipc/request.h"

#include <stdlib.h>
#include <string.h>

#define LOOK_TIMEOUT_NS (5 * NS_PER_SECOND)
#define LOOK_BEFORE_STOP_NS NS_PER_SECOND
#define CLOSE_WATCH_NS (NS_PER_SECOND / 2)
#define LOOSE_WATCH_NS (30 * NS_PER_SECOND)
#define COUNTERS_WARM_UP_NS (10 * NS_PER_MINUTE) /* twice the 60 polls that take their code to its last tier */
#define HEADER_TIMEOUT_NS (5 * NS_PER_SECOND)
#define STOP_TIMEOUT_NS (30 * NS_PER_SECOND)
#define FAILED_STOP_TIMEOUT_NS (2 * NS_PER_SECOND)
#define RUNDOWN_SILENCE_NS (5 * NS_PER_SECOND) /* it is sent only once it is complete, and events wait for it */

#define SAFE_RUNDOWN (RUNDOWN_KEYWORD_MODULES | RUNDOWN_KEYWORD_PRECOMPILED_METHODS | RUNDOWN_KEYWORD_END)

struct guarded {
    const struct session_context *context;
    struct session_facts facts;
    struct session_request request;
    struct side_job *look; /* at the headroom, while one is under way */
    int64_t look_ns;
    struct side_job *watch; /* the same, while counters are listened to */
    int64_t watch_due_ns;
    struct session *session;
    struct ipc_request *follow_up; /* whose answer shows that the events are on, while that is awaited */
    struct stream *stream;
    struct stream_guard guard;
    uint64_t events_lost;
    bool has_bytes;
    bool is_stop_sent;
    int64_t give_up_ns;
};

const struct session_facts *guarded_facts(const struct guarded *session) {
    return &session->facts;
}

const struct stream *guarded_stream(const struct guarded *session) {
    return session->stream;
}

static void fail(struct guarded *session, const struct error *failure) {
    if (failure != NULL && session->facts.failure.code == 0)
        session->facts.failure = *failure;
}

static void stop_listening(struct guarded *session, int64_t now_ns) {
    if (session->facts.state == SESSION_LISTENING)
        pipeline_unlisten(session->context->pipeline, now_ns, stream_source_id(session->stream));
}

static void end(void *context, const struct error *failure) {
    struct guarded *session = context;
    fail(session, failure);
    side_job_abandon(session->look);
    side_job_abandon(session->watch);
    session->look = session->watch = NULL;
    ipc_request_cancel(session->follow_up);
    session->follow_up = NULL;
    if (session->facts.failure.code != 0) /* at an exit, the feeds stay with it to the end of the last window */
        stop_listening(session, clock_monotonic());
    session->facts.state = SESSION_ENDED;
    if (session->stream != NULL)
        stream_end(session->stream);
    session_free(session->session);
    session->session = NULL;
    session->context->wake(session->context->context);
}

/* Stopping */

static void send_stop(struct guarded *session, int64_t now_ns) {
    session->is_stop_sent = true;
    session_stop(session->session, MAX(session->give_up_ns - now_ns, 0));
}

static void on_look_before_stop(void *context, int code, const struct headroom *headroom) {
    struct guarded *session = context;
    session->look = NULL;
    if (code < 0 || !headroom->is_known || headroom->descriptors.free > 0) {
        send_stop(session, clock_monotonic());
        return;
    }
    session->is_stop_sent = true;
    session_abandon(session->session);
}

static bool stops_at_once(const struct guarded *session) {
    return session->facts.spec.role == ROLE_RUNDOWN || session->facts.spec.role == ROLE_RESET ||
           session->request.direct.stops_at_once;
}

/* A request to stop a session whose thread never started would hang the runtime, so the stream must have begun. */
static void go_on_stopping(struct guarded *session, int64_t now_ns) {
    if (session->facts.state != SESSION_STOPPING || !session->facts.is_confirmed || session->look != NULL)
        return;
    if (!session->is_stop_sent && !stops_at_once(session)) {
        session->look_ns = now_ns;
        session->look = headroom_job_start(session->context->loop, session->context->candidate->proc_pid, false,
                                           on_look_before_stop, session);
    }
    if (session->look == NULL)
        send_stop(session, now_ns);
}

void guarded_stop(struct guarded *session, int64_t now_ns, int64_t give_up_ns) {
    give_up_ns = MIN(give_up_ns, now_ns + STOP_TIMEOUT_NS + session->request.direct.stall_ns);
    if (session->facts.state == SESSION_ENDED || give_up_ns >= session->give_up_ns)
        return;
    session->give_up_ns = give_up_ns;
    session->facts.was_stopped = true;
    stop_listening(session, now_ns);
    session->facts.state = SESSION_STOPPING;
    if (session->session == NULL)
        end(session, NULL);
    else
        go_on_stopping(session, now_ns);
}

/* Listening */

static void confirm(struct guarded *session, int64_t now_ns) {
    session->facts.is_confirmed = true;
    if (stops_at_once(session) && session->facts.state == SESSION_LISTENING)
        guarded_stop(session, now_ns, NEVER);
    else
        go_on_stopping(session, now_ns);
    session->context->wake(session->context->context);
}

static bool may_precede_start_up(const struct guarded *session) {
    return session->context->candidate->suspended && session->facts.spec.role < ROLE_BURST;
}

static void begin_listening(struct guarded *session) {
    int64_t now_ns = session->facts.started_ns = clock_monotonic();
    if (session->facts.state == SESSION_STARTING) {
        session->facts.state = SESSION_LISTENING;
        pipeline_listen(session->context->pipeline, now_ns, stream_source_id(session->stream),
                        session->facts.spec.feeds);
    }
    if (may_precede_start_up(session) || session->has_bytes)
        confirm(session, now_ns);
}

static void on_follow_up(void *context, const struct ipc_reply *reply) {
    (void)reply;
    struct guarded *session = context;
    session->follow_up = NULL;
    begin_listening(session);
    session->context->wake(session->context->context);
}

/* A runtime serves one request at a time, so it answers the next only once the session's events are on. */
static void on_started(void *context) {
    struct guarded *session = context;
    const struct candidate *candidate = session->context->candidate;
    struct ipc_call call = {session->context->loop, candidate->endpoint, HEADER_TIMEOUT_NS / NS_PER_MS, on_follow_up,
                            session};
    if (runtime_traits(candidate->version.major)->enables_after_reply && !may_precede_start_up(session) &&
        !stops_at_once(session) && session->facts.spec.role != ROLE_DIRECT)
        session->follow_up = ipc_request_process(&call, IPC_PROCESS_INFO, &(struct error){0});
    if (session->follow_up == NULL)
        begin_listening(session);
}

/* Counters run managed code in a process that is otherwise idle. In time the JIT wants a thread to compile that code
 * again, and a runtime that cannot start it aborts. So they stop while the last thread is still free. Once their code
 * is warm, it is safer to leave them on: stopping runs new code. */
static void on_watch(void *context, int code, const struct headroom *headroom) {
    struct guarded *session = context;
    int64_t now_ns = clock_monotonic();
    session->watch = NULL;
    session->watch_due_ns = now_ns + (headroom_has_few_threads(headroom) ? CLOSE_WATCH_NS : LOOSE_WATCH_NS);
    struct error err;
    if (code < 0 || session->facts.state != SESSION_LISTENING || headroom_check_counters(headroom, &err) == 0)
        return;
    fail(session, &err);
    guarded_stop(session, now_ns, NEVER);
}

static void watch_threads(struct guarded *session, int64_t now_ns) {
    const struct session_context *context = session->context;
    bool is_warming_up = session->facts.spec.role == ROLE_COUNTERS && session->facts.state == SESSION_LISTENING &&
                         now_ns - session->facts.started_ns < COUNTERS_WARM_UP_NS;
    if (is_warming_up && context->candidate->proc_pid != 0 && session->watch == NULL && now_ns >= session->watch_due_ns)
        session->watch = headroom_job_start(context->loop, context->candidate->proc_pid, false, on_watch, session);
}

static int take_bytes(struct guarded *session, const uint8_t *bytes, size_t size, int64_t now_ns, struct error *err) {
    int code = stream_feed(session->stream, bytes, size, now_ns, err);
    struct nettrace_totals totals = stream_totals(session->stream);
    if (totals.events_lost > session->events_lost)
        session->facts.lost_ns = now_ns;
    session->events_lost = totals.events_lost;
    bool is_unbudgeted = session->context->settings->overhead >= 1 || session->facts.spec.role == ROLE_SLICES ||
                         session->facts.spec.role == ROLE_DIRECT;
    struct stream_read read = {now_ns, size, totals.events, is_unbudgeted};
    return code < 0 ? code : stream_guard_check(&session->guard, &read, err);
}

/* After a failure, the rest of the stream is read and dropped. */
static void on_bytes(void *context, const uint8_t *bytes, size_t size) {
    struct guarded *session = context;
    int64_t now_ns = clock_monotonic();
    session->has_bytes = true;
    if (!session->facts.is_confirmed && session->follow_up == NULL)
        confirm(session, now_ns);
    if (session->facts.failure.code == 0 && take_bytes(session, bytes, size, now_ns, &session->facts.failure) < 0) {
        bool was_stopped = session->facts.was_stopped;
        guarded_stop(session, now_ns, now_ns + FAILED_STOP_TIMEOUT_NS);
        session->facts.was_stopped = was_stopped;
    }
}

/* Starting */

static bool wants(void *context, const struct nettrace_metadata *metadata) {
    return pipeline_wants(((struct guarded *)context)->context->pipeline, metadata);
}

static void on_header(void *context, const struct nettrace_header *header) {
    const struct guarded *session = context;
    struct nettrace_header shifted = *header; /* as the stream shifts its events */
    shifted.start_ns = CLAMP(header->start_ns, session->facts.requested_ns, clock_monotonic());
    session->context->tap->on_header(session->context->tap->context, &shifted);
}

static int open_stream(struct guarded *session, struct error *err) {
    const struct session_context *context = session->context;
    bool is_tapped = session->facts.spec.role == ROLE_EVENTS;
    struct stream_options options = {
        /* A runtime sends up to 10 MiB between two sequence points. */
        .limits = {context->settings->max_block_size,
                   .stack_bytes = CLAMP(context->settings->memory_limit / 4, 16 * MIB, 256 * MIB)},
        .feeds = session->facts.spec.feeds,
        .buffer_bytes = session->facts.admission.buffer_bytes,
        .requested_ns = session->facts.requested_ns,
        .wants = is_tapped ? NULL : wants,
        .on_header = is_tapped ? on_header : NULL,
        .context = session,
        .bypass = session->facts.spec.role == ROLE_DIRECT ? &session->request.direct.sink : NULL,
    };
    session->stream = stream_new(pipeline_merger(context->pipeline), &options);
    if (session->stream == NULL)
        return error_out_of_memory(err);
    pipeline_expect_runtime(context->pipeline, context->candidate->version.major);
    if (is_tapped)
        pipeline_tap(context->pipeline, stream_source_id(session->stream), context->tap);
    return 0;
}

static uint64_t rundown_keywords(const struct guarded *session) {
    const struct runtime_traits *traits = runtime_traits(session->context->candidate->version.major);
    if (session->facts.spec.role == ROLE_RUNDOWN)
        return SAFE_RUNDOWN | (session->facts.admission.lists_jitted ? RUNDOWN_KEYWORD_JIT_METHODS : 0) |
               (session->facts.admission.has_il_maps ? RUNDOWN_KEYWORD_IL_MAPS : 0) |
               (traits->numbers_lock_owners ? RUNDOWN_KEYWORD_THREADS : 0);
    bool can_be_safe = traits->chooses_rundown;
    return session->facts.spec.role == ROLE_MAIN && session->context->lists_code_at_exit && can_be_safe ? SAFE_RUNDOWN
                                                                                                        : 0;
}

static int connect_session(struct guarded *session, struct error *err) {
    const struct session_context *context = session->context;
    enum session_role role = session->facts.spec.role;
    struct session_providers planned;
    plan_providers(session->facts.spec, context->candidate->version.major, &planned);
    for (size_t i = 0; i < planned.count && !session->facts.admission.has_il_maps; i++)
        if (strcmp(planned.providers[i].name, NETTRACE_RUNTIME_PROVIDER) == 0)
            planned.providers[i].keywords &= ~RUNTIME_KEYWORD_IL_MAPS;
    if (role == ROLE_DIRECT)
        planned.providers[planned.count++] = session->request.direct.provider;
    bool has_own = (role == ROLE_ACTIVITIES || role == ROLE_EVENTS) && context->own_providers != NULL;
    struct provider_list list = has_own ? *context->own_providers : (struct provider_list){0};
    for (size_t i = 0; i < planned.count; i++)
        if (provider_list_add(&list, &planned.providers[i], err) < 0)
            return err->code;
    struct ipc_session_config config = {
        .providers = list.providers,
        .provider_count = list.count,
        .buffer_mb = (uint32_t)howmany(session->facts.admission.buffer_bytes, MIB),
        .rundown_keywords = rundown_keywords(session),
        .omit_stacks = (role >= ROLE_COUNTERS && role <= ROLE_ACTIVITIES) || role == ROLE_DIRECT ||
                       (role == ROLE_EVENTS && context->tap->frames == NULL),
        .runtime_major = context->candidate->version.major,
    };
    struct session_listener listener = {on_started, on_bytes, end, session};
    session->session = session_start(context->loop, context->candidate->endpoint, &config,
                                     session->request.direct.stall_ns, &listener, err);
    return session->session != NULL ? 0 : err->code;
}

static void on_look_before_start(void *state, int code, const struct headroom *headroom) {
    struct guarded *session = state;
    const struct session_context *context = session->context;
    session->look = NULL;
    session->facts.requested_ns = clock_monotonic();
    struct error err;
    if (code < 0)
        error_system(&err, code, "cannot read the process's limits");
    if (code < 0 ||
        admit_session(session->facts.spec, &session->request, context->settings, context->candidate->version.major,
                      headroom, &session->facts.admission, &err) < 0 ||
        open_stream(session, &err) < 0 || connect_session(session, &err) < 0)
        end(session, &err);
}

struct guarded *guarded_start(const struct session_context *context, struct session_spec spec,
                              const struct session_request *request, int64_t now_ns) {
    struct guarded *session = malloc(sizeof *session);
    if (session == NULL)
        return NULL;
    *session = (struct guarded){context, {spec, .requested_ns = now_ns}, .look_ns = now_ns, .give_up_ns = NEVER};
    if (request != NULL)
        session->request = *request;
    session->look = headroom_job_start(context->loop, context->candidate->proc_pid, spec.role == ROLE_RUNDOWN,
                                       on_look_before_start, session);
    if (session->look != NULL)
        return session;
    free(session);
    return NULL;
}

static void mind_deadlines(struct guarded *session, int64_t now_ns) {
    const struct session_facts *facts = &session->facts;
    struct error err;
    if (session->session == NULL && now_ns - session->look_ns >= LOOK_TIMEOUT_NS) {
        error_set(&err, -EBUSY, "the process's limits cannot be read, perhaps for a file system that hangs");
        end(session, &err);
    } else if (session->session != NULL && session->look != NULL && now_ns - session->look_ns >= LOOK_BEFORE_STOP_NS) {
        side_job_abandon(session->look);
        session->look = NULL;
        send_stop(session, now_ns);
    } else if (session->session != NULL && !facts->is_confirmed && !session_has_unread_bytes(session->session) &&
               (now_ns >= session->give_up_ns ||
                (facts->started_ns != 0 &&
                 now_ns - facts->started_ns >= HEADER_TIMEOUT_NS + session->request.direct.stall_ns))) {
        error_set(&err, -ETIMEDOUT,
                  "the runtime sends nothing on its session: the process is stopped, or could not "
                  "start a thread for it");
        end(session, &err);
    }
}

void guarded_step(struct guarded *session, int64_t now_ns) {
    if (session->facts.state != SESSION_ENDED)
        mind_deadlines(session, now_ns);
    if (session->session == NULL)
        return;
    watch_threads(session, now_ns);
    bool is_waited_for = !merger_is_empty(pipeline_merger(session->context->pipeline));
    bool may_be_preparing =
        session->facts.spec.role == ROLE_RUNDOWN && now_ns - session->facts.requested_ns < RUNDOWN_SILENCE_NS;
    if (!may_be_preparing && !(is_waited_for && session_has_unread_bytes(session->session)))
        stream_note_silence(session->stream, now_ns);
}

void guarded_free(struct guarded *session) {
    stream_free(session->stream);
    free(session);
}
