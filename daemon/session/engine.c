#include "daemon/session/engine.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/runtime_traits.h"

#include <stdlib.h>

#define HANDOVER_NS (100 * NS_PER_MS) /* for each feed to find a pause in which to change its source */
#define FIRST_RETRY_NS NS_PER_SECOND
#define LONGEST_LOOK_RETRY_NS (4 * NS_PER_SECOND) /* looking costs the process nothing */
#define LONGEST_RETRY_NS (5 * NS_PER_MINUTE)
#define LOSS_PATIENCE_NS NS_PER_SECOND

struct held {
    struct held *next;
    struct guarded *session;
    int64_t duration_ns; /* of a burst; else NEVER */
    int64_t stop_ns;     /* when to stop it, or NEVER */
    bool has_begun;      /* and has been counted */
    bool is_judged;      /* its end */
    bool is_overtaken;   /* another session has taken some of its feeds */
    bool is_to_be_replaced;
};

struct attempt {
    struct session_spec spec;
    struct backoff retry;
    struct error failure; /* of the latest; code 0 once one has succeeded */
};

struct engine {
    struct session_context context;
    struct engine_state state;
    struct held *list;
    struct attempt attempts[ROLE_RESET + 1];
    bool owes_reset;
    int64_t standstill_end_ns;
    struct engine_totals retired;
};

struct engine *engine_new(const struct session_context *context) {
    struct engine *engine = malloc(sizeof *engine);
    if (engine != NULL)
        *engine = (struct engine){.context = *context};
    return engine;
}

void engine_free(struct engine *engine) {
    free(engine);
}

const struct engine_state *engine_state(const struct engine *engine) {
    return &engine->state;
}

static const struct session_facts *facts_of(const struct held *held) {
    return guarded_facts(held->session);
}

static bool is_planned_role(enum session_role role) {
    return (int)role < PLAN_MAX_SESSIONS;
}

static bool is_listening(const struct engine *engine, enum session_role role, const struct held *except) {
    for (const struct held *held = engine->list; held != NULL; held = held->next)
        if (held != except && facts_of(held)->spec.role == role && facts_of(held)->state == SESSION_LISTENING &&
            facts_of(held)->is_confirmed)
            return true;
    return false;
}

static void note_attempt(struct engine *engine, struct session_spec spec, const struct error *failure, int64_t now_ns) {
    struct attempt *attempt = &engine->attempts[spec.role];
    attempt->spec = spec;
    attempt->failure = *failure;
    backoff_extend(&attempt->retry, now_ns, FIRST_RETRY_NS,
                   failure->code == -EBUSY ? LONGEST_LOOK_RETRY_NS : LONGEST_RETRY_NS);
    if (spec.role == ROLE_RUNDOWN)
        engine->state.rundown.failure = *failure;
    if (spec.role == ROLE_DIRECT)
        engine->state.direct.failure = *failure;
}

static bool open_session(struct engine *engine, struct session_spec spec, const struct session_request *request,
                         int64_t duration_ns, int64_t now_ns) {
    struct held *held = malloc(sizeof *held);
    struct guarded *session = held != NULL ? guarded_start(&engine->context, spec, request, now_ns) : NULL;
    if (session == NULL) {
        struct error err;
        error_set(&err, -EBUSY, "dotprof itself is out of memory or threads");
        note_attempt(engine, spec, &err, now_ns);
        free(held);
        return false;
    }
    *held = (struct held){engine->list, session, duration_ns, .stop_ns = NEVER};
    engine->list = held;
    return true;
}

/* What has happened to the sessions */

static void note_feeds_taken(struct engine *engine, struct held *taker) {
    for (struct held *other = engine->list; other != NULL; other = other->next)
        other->is_overtaken |= (facts_of(other)->spec.feeds & facts_of(taker)->spec.feeds) != 0;
    taker->is_overtaken = false;
}

static void note_start(struct engine *engine, struct held *held) {
    const struct session_facts *facts = facts_of(held);
    bool is_from_start_up = engine->context.candidate->suspended && engine->retired.sessions_started == 0;
    held->has_begun = true;
    engine->retired.sessions_started++;
    note_feeds_taken(engine, held);
    if (held->duration_ns != NEVER)
        held->stop_ns = MIN(held->stop_ns, facts->started_ns + held->duration_ns);
    if (facts->spec.role != ROLE_MAIN)
        return;
    engine->state.cut_buffer_bytes = facts->admission.is_buffer_cut ? facts->admission.buffer_bytes : 0;
    if (!is_from_start_up && !is_listening(engine, ROLE_MAIN, held))
        engine->state.names_lost_ns = MAX(engine->state.names_lost_ns, facts->started_ns);
}

static bool is_first_of_plan(const struct engine *engine, enum session_role role) {
    return role == (engine->context.tap != NULL ? ROLE_EVENTS : ROLE_MAIN);
}

static bool leaves_keywords(struct session_spec spec) {
    const unsigned others = FEED_BIT(FEED_SAMPLER) | FEED_BIT(FEED_COUNTERS) | FEED_BIT(FEED_REQUEST_COUNTERS) |
                            FEED_BIT(FEED_REQUESTS) | FEED_BIT(FEED_REQUEST_DETAILS) | FEED_BIT(FEED_ACTIVITY_IDS);
    return spec.role == ROLE_MAIN || spec.role == ROLE_EVENTS || spec.role == ROLE_DIRECT ||
           (spec.feeds & ~others) != 0;
}

/* Any session but the plan's first is merely missed, and so is a successor while the old one goes on. */
static void judge_end(struct engine *engine, struct held *held, int64_t now_ns) {
    const struct session_facts *facts = facts_of(held);
    struct engine_state *state = &engine->state;
    held->is_judged = true;
    engine->owes_reset |= facts->started_ns != 0 && leaves_keywords(facts->spec);
    bool ended_by_itself =
        facts->failure.code == 0 && !facts->was_stopped; /* at an orderly exit, the streams end first */
    if (ended_by_itself || facts->failure.code == -ESRCH || ipc_endpoint_is_gone(engine->context.candidate->endpoint)) {
        state->has_process_ended = true;
        state->has_broken_off |=
            facts->spec.role == ROLE_MAIN && facts->is_confirmed && !stream_totals(guarded_stream(held->session)).ended;
    } else if (facts->failure.code != 0) {
        note_attempt(engine, facts->spec, &facts->failure, now_ns);
        engine->owes_reset |= facts->spec.role == ROLE_RESET;
        bool is_needed = is_first_of_plan(engine, facts->spec.role) && !is_listening(engine, facts->spec.role, NULL);
        if (is_needed && facts->failure.code != -EBUSY && state->failure.code == 0)
            state->failure = facts->failure;
    }
}

static void add_totals(struct engine_totals *totals, const struct held *held) {
    const struct stream *stream = guarded_stream(held->session);
    struct nettrace_totals own = stream != NULL ? stream_totals(stream) : (struct nettrace_totals){0};
    totals->events += own.events;
    totals->events_lost += facts_of(held)->spec.role != ROLE_RUNDOWN ? own.events_lost : 0;
    totals->sessions_open += facts_of(held)->state != SESSION_ENDED && stream != NULL;
    totals->memory_bytes += own.memory_bytes;
}

static void retire(struct engine *engine, struct held *held) {
    const struct session_facts *facts = facts_of(held);
    const struct stream *stream = guarded_stream(held->session);
    struct session_outcome outcome = {false, facts->requested_ns, facts->admission, facts->failure,
                                      stream != NULL && stream_totals(stream).ended};
    if (facts->spec.role == ROLE_RUNDOWN)
        engine->state.rundown = outcome;
    if (facts->spec.role == ROLE_DIRECT)
        engine->state.direct = outcome;
    add_totals(&engine->retired, held);
    engine->retired.memory_bytes = 0;
    guarded_free(held->session);
    free(held);
}

static void take_news(struct engine *engine, int64_t now_ns) {
    for (struct held **link = &engine->list; *link != NULL;) {
        struct held *held = *link;
        const struct session_facts *facts = facts_of(held);
        if (facts->started_ns != 0 && !held->has_begun)
            note_start(engine, held);
        if (facts->is_confirmed && facts->failure.code == 0 && !held->is_judged &&
            session_spec_equals(facts->spec, engine->attempts[facts->spec.role].spec))
            engine->attempts[facts->spec.role].failure.code = 0;
        if (facts->spec.role == ROLE_MAIN)
            engine->state.names_lost_ns = MAX(engine->state.names_lost_ns, facts->lost_ns);
        if (facts->state == SESSION_ENDED && !held->is_judged)
            judge_end(engine, held, now_ns);
        if (held->is_judged &&
            (guarded_stream(held->session) == NULL || stream_is_drained(guarded_stream(held->session)))) {
            *link = held->next;
            retire(engine, held);
        } else {
            link = &held->next;
        }
    }
}

/* Following the plan */

static bool fulfils(const struct held *held, struct session_spec spec) {
    return facts_of(held)->state <= SESSION_LISTENING && held->stop_ns == NEVER && !held->is_to_be_replaced &&
           session_spec_equals(facts_of(held)->spec, spec);
}

static bool has_role(const struct engine *engine, enum session_role role) {
    const struct held *held = engine->list;
    while (held != NULL && facts_of(held)->spec.role != role)
        held = held->next;
    return held != NULL;
}

static void describe_problem(struct engine *engine, const struct attempt *attempt) {
    struct engine_state *state = &engine->state;
    state->problem_feeds |= attempt->spec.feeds;
    if (state->problem.code != 0)
        return;
    error_set(&state->problem, attempt->failure.code,
              attempt->failure.code == -EBUSY ? "dotprof holds back from opening a session, because %s."
                                              : "A session failed: %s.",
              attempt->failure.text);
}

enum progress { PLANNED_LISTENS, PLANNED_STARTS, PLANNED_FAILS };

static enum progress pursue(struct engine *engine, struct session_spec spec, int64_t now_ns) {
    struct attempt *attempt = &engine->attempts[spec.role];
    if (!session_spec_equals(attempt->spec, spec))
        *attempt = (struct attempt){.spec = spec};
    const struct held *held = engine->list;
    while (held != NULL && !fulfils(held, spec))
        held = held->next;
    if (held != NULL && facts_of(held)->is_confirmed)
        return PLANNED_LISTENS;
    bool is_tap_taken = spec.role == ROLE_EVENTS && has_role(engine, ROLE_EVENTS);
    if (held == NULL && !is_tap_taken && !engine->state.stands_still && backoff_is_over(&attempt->retry, now_ns))
        open_session(engine, spec, NULL, NEVER, now_ns);
    return attempt->failure.code != 0 ? PLANNED_FAILS : PLANNED_STARTS;
}

/* Sessions start one at a time, as the runtime serves them. Without the first, none is worth opening. */
static void pursue_plan(struct engine *engine, const struct plan *plan, int64_t now_ns) {
    struct engine_state *state = &engine->state;
    state->is_as_planned = state->is_settled = true;
    state->is_held_back = false;
    state->problem.code = 0;
    state->problem_feeds = 0;
    for (size_t i = 0; i < plan->count && state->is_settled && !state->is_held_back; i++) {
        enum session_role role = plan->sessions[i].role;
        enum progress progress = pursue(engine, plan->sessions[i], now_ns);
        state->is_as_planned &= progress == PLANNED_LISTENS;
        state->is_settled = progress != PLANNED_STARTS;
        if (progress != PLANNED_FAILS)
            continue;
        describe_problem(engine, &engine->attempts[role]);
        state->is_held_back = i == 0 && !is_listening(engine, role, NULL);
    }
    state->problem_feeds |= state->is_held_back ? FEED_ALL : 0;
    if (plan->count > 0 && engine->attempts[ROLE_BURST].failure.code != 0)
        describe_problem(engine, &engine->attempts[ROLE_BURST]);
    state->hears_names = is_listening(engine, ROLE_MAIN, NULL);
}

static bool is_in_plan(const struct held *held, const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        if (fulfils(held, plan->sessions[i]))
            return true;
    return !is_planned_role(facts_of(held)->spec.role) && (plan->count > 0 || facts_of(held)->spec.role != ROLE_BURST);
}

/* An old session outlasts a successor that fails. But one that costs what is no longer wanted goes after a second try,
 * which also frees its thread for the third. */
static bool stands_in(const struct engine *engine, const struct held *held, const struct plan *plan) {
    unsigned wanted = 0;
    bool is_failing = false;
    for (size_t i = 0; i < plan->count; i++) {
        const struct attempt *attempt = &engine->attempts[plan->sessions[i].role];
        wanted |= plan->sessions[i].feeds;
        is_failing |= attempt->failure.code != 0 && (attempt->spec.role == facts_of(held)->spec.role ||
                                                     (attempt->spec.feeds & facts_of(held)->spec.feeds) != 0);
    }
    bool has_tried_twice = engine->attempts[facts_of(held)->spec.role].retry.pause_ns > FIRST_RETRY_NS;
    return is_failing && ((facts_of(held)->spec.feeds & ~wanted) == 0 || !has_tried_twice);
}

/* A session takes its feeds as it starts. By then the plan may have gone back to an older one, or given a burst's
 * feeds to the main session, and they would fall silent when the latecomer stops. */
static void return_feeds(struct engine *engine, struct held *held, int64_t now_ns) {
    const struct session_facts *facts = facts_of(held);
    if (!held->is_overtaken || facts->state != SESSION_LISTENING || !is_planned_role(facts->spec.role))
        return;
    pipeline_listen(engine->context.pipeline, now_ns, stream_source_id(guarded_stream(held->session)),
                    facts->spec.feeds);
    note_feeds_taken(engine, held);
}

/* Requests cost much, and no other session takes them over. */
static bool needs_handover(const struct held *held, const struct plan *plan) {
    bool is_needed = facts_of(held)->spec.role != ROLE_REQUESTS && plan->count > 0;
    for (size_t i = 0; i < plan->count; i++)
        is_needed |= plan->sessions[i].role == facts_of(held)->spec.role;
    return is_needed;
}

static int64_t stop_unwanted(struct engine *engine, const struct plan *plan, int64_t give_up_ns, int64_t now_ns) {
    int64_t next_ns = NEVER;
    for (struct held *held = engine->list; held != NULL; held = held->next) {
        if (is_in_plan(held, plan))
            return_feeds(engine, held, now_ns);
        else if (engine->state.is_settled && !stands_in(engine, held, plan))
            held->stop_ns = MIN(held->stop_ns, now_ns + (needs_handover(held, plan) ? HANDOVER_NS : 0));
        if (engine->state.is_halting && facts_of(held)->spec.role == ROLE_BURST)
            held->stop_ns = now_ns;
        /* It may hold feeds for which the plan's own session has yet to start. */
        bool must_wait = !engine->state.is_settled && is_planned_role(facts_of(held)->spec.role);
        int64_t stop_ns = must_wait ? NEVER : held->stop_ns;
        if (stop_ns <= now_ns || now_ns >= give_up_ns || facts_of(held)->state == SESSION_STOPPING)
            guarded_stop(held->session, now_ns, give_up_ns);
        else
            next_ns = MIN(next_ns, stop_ns);
    }
    return next_ns;
}

static bool is_changing(const struct engine *engine) {
    for (const struct held *held = engine->list; held != NULL; held = held->next)
        if (!held->is_judged && (facts_of(held)->state != SESSION_LISTENING || held->stop_ns != NEVER))
            return true;
    return false;
}

static void reset_keywords(struct engine *engine, const struct plan *plan, int64_t give_up_ns, int64_t now_ns) {
    const struct attempt *attempt = &engine->attempts[ROLE_RESET];
    bool is_leaving = plan->count == 0 && give_up_ns != NEVER;
    if (engine->state.has_process_ended || engine->state.failure.code != 0 || now_ns >= give_up_ns ||
        (is_leaving && !backoff_is_over(&attempt->retry, now_ns)))
        engine->owes_reset = false;
    if (engine->owes_reset && !is_changing(engine) && backoff_is_over(&attempt->retry, now_ns))
        engine->owes_reset = !open_session(engine, (struct session_spec){.role = ROLE_RESET}, NULL, NEVER, now_ns);
}

static bool has_come_to_rest(const struct engine *engine) {
    for (const struct held *held = engine->list; held != NULL; held = held->next)
        if (!held->is_judged && !is_planned_role(facts_of(held)->spec.role))
            return false;
    return engine->state.is_settled && !is_changing(engine);
}

void engine_note_silence(struct engine *engine, int64_t now_ns) {
    for (struct held *held = engine->list; held != NULL; held = held->next)
        guarded_step(held->session, now_ns);
}

int64_t engine_step(struct engine *engine, const struct plan *plan, int64_t give_up_ns, int64_t now_ns) {
    take_news(engine, now_ns);
    static const struct plan nothing;
    if (engine->state.has_process_ended || engine->state.failure.code != 0)
        plan = &nothing;
    struct engine_state *state = &engine->state;
    state->is_halting = now_ns < engine->standstill_end_ns && give_up_ns == NEVER;
    state->stands_still &= state->is_halting;
    pursue_plan(engine, plan, now_ns);
    if (state->stands_still)
        return engine->standstill_end_ns;
    int64_t next_ns = stop_unwanted(engine, plan, give_up_ns, now_ns);
    reset_keywords(engine, plan, give_up_ns, now_ns);
    state->stands_still = state->is_halting && has_come_to_rest(engine);
    return next_ns;
}

bool engine_is_quiet(const struct engine *engine) {
    return engine->state.is_settled && engine->state.hears_names && !engine->state.is_halting && !is_changing(engine);
}

bool engine_carries(const struct engine *engine, unsigned feeds) {
    const struct held *held = engine->list;
    while (held != NULL && (facts_of(held)->state == SESSION_ENDED || (facts_of(held)->spec.feeds & feeds) == 0))
        held = held->next;
    return held != NULL;
}

int engine_steady_sessions(const struct engine *engine) {
    int count = 0;
    for (const struct held *held = engine->list; held != NULL; held = held->next) {
        if (facts_of(held)->state == SESSION_ENDED)
            continue;
        if (facts_of(held)->state != SESSION_LISTENING || !facts_of(held)->is_confirmed)
            return -1;
        count++;
    }
    return count;
}

void engine_start_burst(struct engine *engine, struct session_spec spec, int64_t duration_ns, int64_t now_ns) {
    engine->attempts[ROLE_BURST].spec = spec;
    open_session(engine, spec, NULL, duration_ns, now_ns);
}

void engine_start_rundown(struct engine *engine, const struct rundown_request *request, int64_t now_ns) {
    engine->state.rundown = (struct session_outcome){.requested_ns = now_ns};
    engine->state.rundown.is_pending = open_session(engine, (struct session_spec){.role = ROLE_RUNDOWN},
                                                    &(struct session_request){.rundown = *request}, NEVER, now_ns);
}

void engine_start_direct(struct engine *engine, const struct direct_request *request, int64_t now_ns) {
    engine->state.direct = (struct session_outcome){.requested_ns = now_ns};
    engine->state.direct.is_pending = open_session(engine, (struct session_spec){.role = ROLE_DIRECT},
                                                   &(struct session_request){.direct = *request}, NEVER, now_ns);
}

void engine_stop_direct(struct engine *engine) {
    for (struct held *held = engine->list; held != NULL; held = held->next)
        if (facts_of(held)->spec.role == ROLE_DIRECT)
            held->stop_ns = 0;
}

void engine_request_reset(struct engine *engine) {
    engine->owes_reset = true;
}

void engine_stand_still(struct engine *engine, int64_t until_ns) {
    engine->standstill_end_ns = until_ns;
}

bool engine_has_told_losses(struct engine *engine, int64_t time_ns, int64_t merged_ns) {
    bool may_replace = merged_ns - time_ns >= LOSS_PATIENCE_NS &&
                       runtime_traits(engine->context.candidate->version.major)->survives_session_churn;
    bool has_told = true;
    for (struct held *held = engine->list; held != NULL; held = held->next) {
        const struct stream *stream = guarded_stream(held->session);
        if (stream == NULL || facts_of(held)->spec.feeds == 0 || !stream_hides_loss(stream, time_ns, merged_ns))
            continue;
        has_told = false;
        held->is_to_be_replaced |= may_replace && is_planned_role(facts_of(held)->spec.role);
    }
    return has_told;
}

bool engine_has_drained(const struct engine *engine) {
    const struct held *held = engine->list;
    while (held != NULL && facts_of(held)->spec.role == ROLE_RESET)
        held = held->next;
    return held == NULL;
}

bool engine_is_idle(const struct engine *engine) {
    return engine->list == NULL && !engine->owes_reset;
}

struct engine_totals engine_totals(const struct engine *engine) {
    struct engine_totals totals = engine->retired;
    for (const struct held *held = engine->list; held != NULL; held = held->next)
        add_totals(&totals, held);
    return totals;
}
