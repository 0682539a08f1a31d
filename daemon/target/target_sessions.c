/* Keeps a target's sessions as the plan has them: a successor starts before the old session stops. */
#include "daemon/session/session.h"
#include "daemon/target/target_internal.h"

#include <stdlib.h>

#define HANDOVER_NS (100 * NS_PER_MS) /* for each feed to find a pause in which to change its source */
#define STOP_TIMEOUT_NS (30 * NS_PER_SECOND)
#define PAUSE_TIMEOUT_NS (2 * NS_PER_SECOND)
/* A rundown is sent only once it is complete, and events wait for it. */
#define RUNDOWN_SILENCE_NS (5 * NS_PER_SECOND)

static bool is_planned_role(enum session_role role) {
    return (int)role < PLAN_MAX_SESSIONS;
}

static const struct held_session *find_in_state(const struct target *target, enum session_role role,
                                                enum held_state state) {
    const struct held_session *held = target->sessions.list;
    while (held != NULL && (held->spec.role != role || held->state != state))
        held = held->next;
    return held;
}

const struct held_session *target_sessions_find(const struct target *target, enum session_role role) {
    const struct held_session *held = target->sessions.list;
    while (held != NULL && held->spec.role != role)
        held = held->next;
    return held;
}

uint64_t target_sessions_count_open(const struct target *target) {
    uint64_t count = 0;
    for (const struct held_session *held = target->sessions.list; held != NULL; held = held->next)
        count += held->state != HELD_ENDED;
    return count;
}

static void take_feeds(struct held_session *held, int64_t now_ns) {
    pipeline_listen(held->target->pipeline, now_ns, stream_source_id(held->stream), held->spec.feeds);
    for (struct held_session *other = held->target->sessions.list; other != NULL; other = other->next)
        other->is_overtaken |= (other->spec.feeds & held->spec.feeds) != 0;
    held->is_overtaken = false;
}

static void on_started(void *context) {
    struct held_session *held = context;
    struct target *target = held->target;
    int64_t now_ns = clock_monotonic();
    target->sessions.started++;
    if (held->state != HELD_STARTING)
        return;
    if (held->spec.role == ROLE_MAIN && find_in_state(target, ROLE_MAIN, HELD_LISTENING) == NULL)
        rundown_policy_lose_names(&target->names.policy, now_ns);
    held->state = HELD_LISTENING;
    held->stop_ns = held->lifetime_ns != NEVER ? now_ns + held->lifetime_ns : NEVER;
    take_feeds(held, now_ns);
    target_wake_at(target, 0);
}

static int on_bytes(void *context, const uint8_t *bytes, size_t size, struct error *err) {
    struct held_session *held = context;
    struct target *target = held->target;
    int64_t now_ns = clock_monotonic();
    int code = stream_feed(held->stream, bytes, size, now_ns, err);
    struct nettrace_totals totals = stream_totals(held->stream);
    uint64_t lost = totals.events_lost - held->events_lost;
    held->events_lost += lost;
    if (held->spec.role != ROLE_RUNDOWN)
        target->sessions.events_lost += lost;
    if (lost > 0 && held->spec.role == ROLE_MAIN)
        rundown_policy_lose_names(&target->names.policy, now_ns);
    bool is_unbudgeted = target->settings.overhead >= 1 || held->spec.role == ROLE_SLICES;
    struct stream_read read = {now_ns, size, totals.events, is_unbudgeted};
    return code < 0 ? code : stream_guard_check(&held->guard, &read, err);
}

/* A burst or a rundown that fails is merely missed, and so is the end of a session that has a successor. */
static void judge_end(struct held_session *held, const struct error *failure) {
    struct target *target = held->target;
    bool is_needed = is_planned_role(held->spec.role) && (held->state != HELD_STOPPING || target->stopped_ns != 0);
    if (!is_needed)
        return;
    bool is_gone = (failure != NULL && failure->code == -ESRCH) || ipc_endpoint_is_gone(target->candidate.endpoint);
    if (failure != NULL && !is_gone) {
        target_fail(target, failure);
    } else if (is_gone || held->state != HELD_STOPPING) { /* at an orderly exit, the streams end first */
        target->process_exited = true;
        target_stop(target, STOP_TIMEOUT_NS);
    }
}

static void on_ended(void *context, const struct error *failure) {
    struct held_session *held = context;
    judge_end(held, failure);
    if (held->state == HELD_LISTENING && !is_planned_role(held->spec.role))
        pipeline_unlisten(held->target->pipeline, clock_monotonic(), stream_source_id(held->stream));
    held->state = HELD_ENDED;
    stream_end(held->stream);
    session_free(held->session);
    held->session = NULL;
    target_wake_at(held->target, 0);
}

/* A command may end before any rundown of ours. The one that its main session gets as it exits names everything. */
static uint64_t rundown_keywords(const struct target *target, enum session_role role) {
    if (role != ROLE_RUNDOWN && !(role == ROLE_MAIN && target->candidate.suspended && target->options.one_window))
        return 0;
    return RUNDOWN_KEYWORD_MODULES | RUNDOWN_KEYWORD_JIT_METHODS | RUNDOWN_KEYWORD_PRECOMPILED_METHODS |
           RUNDOWN_KEYWORD_END;
}

static struct session *request_session(struct held_session *held, uint64_t buffer_size, struct error *err) {
    struct target *target = held->target;
    struct session_providers providers;
    plan_providers(held->spec, target->candidate.version.major, &providers);
    bool is_activities = held->spec.role == ROLE_ACTIVITIES;
    struct ipc_session_config config = {
        .providers = is_activities ? target->options.activity_providers : providers.providers,
        .provider_count = is_activities ? target->options.activity_provider_count : providers.count,
        .buffer_mb = (uint32_t)howmany(buffer_size, MIB),
        .rundown_keywords = rundown_keywords(target, held->spec.role),
        .omit_stacks = is_activities,
        .runtime_major = target->candidate.version.major,
    };
    struct session_listener listener = {on_started, on_bytes, on_ended, held};
    return session_start(target->group->loop, target->candidate.endpoint, &config, &listener, err);
}

int target_sessions_open(struct target *target, struct session_spec spec, uint64_t buffer_size, int64_t lifetime_ns,
                         struct error *err) {
    struct held_session *held = malloc(sizeof *held);
    if (held == NULL)
        return error_out_of_memory(err);
    *held = (struct held_session){target->sessions.list,      target,          spec, .requested_ns = clock_monotonic(),
                                  .lifetime_ns = lifetime_ns, .stop_ns = NEVER};
    struct stream_options options = {target->settings.max_block_size, held->requested_ns, pipeline_wants,
                                     .context = target->pipeline};
    held->stream = stream_new(pipeline_merger(target->pipeline), &options);
    if (held->stream == NULL)
        error_out_of_memory(err);
    else
        held->session = request_session(held, buffer_size, err);
    if (held->session == NULL) {
        stream_free(held->stream);
        free(held);
        return err->code;
    }
    target->sessions.list = held;
    return 0;
}

void target_sessions_settle(struct target *target, int64_t now_ns) {
    bool is_waited_for = !merger_is_empty(pipeline_merger(target->pipeline));
    for (struct held_session *held = target->sessions.list; held != NULL; held = held->next) {
        bool may_be_preparing = held->spec.role == ROLE_RUNDOWN && now_ns - held->requested_ns < RUNDOWN_SILENCE_NS;
        if (held->session != NULL && !may_be_preparing && !(is_waited_for && session_has_unread_bytes(held->session)))
            stream_note_silence(held->stream, now_ns);
    }
}

static void retire_drained(struct target_sessions *sessions) {
    for (struct held_session **link = &sessions->list; *link != NULL;) {
        struct held_session *held = *link;
        if (held->state != HELD_ENDED || !stream_is_drained(held->stream)) {
            link = &held->next;
            continue;
        }
        *link = held->next;
        sessions->retired_events += stream_totals(held->stream).events;
        stream_free(held->stream);
        free(held);
    }
}

static bool fulfils(const struct held_session *held, struct session_spec spec) {
    return held->state <= HELD_LISTENING && held->stop_ns == NEVER && session_spec_equals(held->spec, spec);
}

/* Returns whether all of the plan's sessions are listening. They start one at a time, as the runtime serves them. */
static bool open_planned(struct target *target, const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        const struct held_session *held = target->sessions.list;
        while (held != NULL && !fulfils(held, plan->sessions[i]))
            held = held->next;
        if (held != NULL && held->state == HELD_LISTENING)
            continue;
        bool is_exact = (plan->sessions[i].variants & VARIANT_EVERY_ALLOCATION) != 0;
        uint64_t buffer_size = is_exact ? target->settings.every_allocation_buffer_size : target->settings.buffer_size;
        struct error err;
        if (held == NULL && target_sessions_open(target, plan->sessions[i], buffer_size, NEVER, &err) < 0)
            target_fail(target, &err);
        return false;
    }
    return true;
}

static bool is_in_plan(const struct held_session *held, const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        if (fulfils(held, plan->sessions[i]))
            return true;
    return !is_planned_role(held->spec.role) && plan->count > 0;
}

/* A session takes its feeds as it starts. By then the plan may have gone back to an older one, or given a burst's
 * feeds to the main session, and they would fall silent when the latecomer stops. */
static void return_feeds_to_plan(struct target *target, const struct plan *plan, int64_t now_ns) {
    for (struct held_session *held = target->sessions.list; held != NULL; held = held->next)
        if (held->is_overtaken && held->state == HELD_LISTENING && is_planned_role(held->spec.role) &&
            is_in_plan(held, plan))
            take_feeds(held, now_ns);
}

static void stop(struct held_session *held, int64_t now_ns) {
    struct target *target = held->target;
    if (held->state == HELD_LISTENING)
        pipeline_unlisten(target->pipeline, now_ns, stream_source_id(held->stream));
    held->state = HELD_STOPPING;
    int64_t timeout_ns = target->is_paused ? PAUSE_TIMEOUT_NS : STOP_TIMEOUT_NS;
    session_stop(held->session, CLAMP(target->give_up_ns - now_ns, 0, timeout_ns));
}

void target_sessions_step(struct target *target, int64_t now_ns) {
    retire_drained(&target->sessions);
    struct plan_input input = target_plan_input(target);
    struct plan plan = plan_sessions(&input);
    target->sessions.as_planned = open_planned(target, &plan);
    return_feeds_to_plan(target, &plan, now_ns);
    for (struct held_session *held = target->sessions.list; held != NULL; held = held->next) {
        if (held->state == HELD_ENDED)
            continue;
        if (target->sessions.as_planned && !is_in_plan(held, &plan))
            held->stop_ns = MIN(held->stop_ns, now_ns + (plan.count > 0 ? HANDOVER_NS : 0));
        if (held->stop_ns <= now_ns)
            stop(held, now_ns);
        else
            target_wake_at(target, held->stop_ns);
    }
}
