#include "daemon/target/status.h"

#include "base/runtime_traits.h"
#include "base/units.h"
#include "daemon/collect/gc_stats.h"

size_t status_memory_bytes(const struct target_parts *parts) {
    return sizeof *parts + pipeline_bytes(parts->context.pipeline) + engine_totals(parts->engine).memory_bytes +
           request_totals_bytes(&parts->requests);
}

static unsigned types_that_need(const struct target_parts *parts, unsigned feeds) {
    unsigned types = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if ((plan_feeds(PROFILE_BIT(type), cpu_feed_state(parts->cpu)->is_from_kernel) & feeds) != 0)
            types |= PROFILE_BIT(type);
    return types;
}

unsigned status_troubled_types(const struct target_parts *parts) {
    return types_that_need(parts, engine_state(parts->engine)->problem_feeds);
}

void status_annotate(const struct target_parts *parts, struct window_result *result) {
    struct error note;
    if (cpu_feed_describe_source(parts->cpu, &note))
        window_result_note(result, PROFILE_BIT(PROFILE_CPU), note.text);
    native_feed_annotate(parts->native, result);
    form_annotate(&parts->form, result);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT && names_problem(parts->names) != NULL; type++)
        if (result->profiles[type] != NULL && profile_stack_count(result->profiles[type]) > 0)
            window_result_note(result, PROFILE_BIT(type), names_problem(parts->names));
    if (result->process_exited && engine_state(parts->engine)->has_broken_off) {
        ending_describe_break(&parts->ending, &note);
        window_result_note(result, PROFILE_ALL_TYPES, note.text);
    }
}

static void describe_state(const struct target_parts *parts, struct process_status *status) {
    const struct target_phase *phase = &parts->context.phase;
    const struct engine_state *sessions = engine_state(parts->engine);
    const char *reason = "";
    if (phase->stopped_ns != 0) {
        status->state = PROCESS_STOPPING;
        reason = phase->process_exited ? "the process has ended" : phase->failure.text;
    } else if (sessions->is_held_back) {
        status->state = PROCESS_HOLDING_BACK;
        reason = sessions->problem.text;
    } else if (!phase->has_begun) {
        status->state = PROCESS_ATTACHING;
        reason = "waiting for the runtime to start a session";
    } else if (status->types == 0) {
        status->state = PROCESS_IDLE;
        reason = "no profile type is on";
    } else {
        status->state = PROCESS_PROFILING;
    }
    text_copy(status->reason, sizeof status->reason, reason);
}

static void describe_sessions(const struct target_parts *parts, struct process_status *status) {
    const struct engine_state *sessions = engine_state(parts->engine);
    struct engine_totals totals = engine_totals(parts->engine);
    status->sessions_started = totals.sessions_started;
    status->sessions_open = totals.sessions_open;
    status->events = totals.events + cpu_feed_state(parts->cpu)->samples + native_feed_state(parts->native)->samples;
    status->events_lost =
        totals.events_lost + cpu_feed_state(parts->cpu)->samples_lost + native_feed_state(parts->native)->faults_lost;
    unsigned unheard = status_troubled_types(parts);
    if (cpu_feed_state(parts->cpu)->is_from_kernel)
        unheard &= ~PROFILE_BIT(PROFILE_CPU);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if ((unheard & PROFILE_BIT(type)) != 0 && pipeline_lacks_type(parts->context.pipeline, type))
            status->observed[type] = 0;
    if (sessions->problem.code != 0 && !sessions->is_held_back)
        process_status_note(status, "%s", sessions->problem.text);
    if (sessions->cut_buffer_bytes != 0)
        process_status_note(status, "The event buffer is only %s, to fit the memory that the process has left.",
                            units_bytes((int64_t)sessions->cut_buffer_bytes).text);
    if (names_problem(parts->names) != NULL)
        process_status_note(status, "%s", names_problem(parts->names));
}

static void describe_types(const struct target_parts *parts, struct process_status *status) {
    bool has_cpu = (status->types & PROFILE_BIT(PROFILE_CPU)) != 0;
    status->cpu_source = !has_cpu ? "none" : cpu_feed_state(parts->cpu)->is_from_kernel ? "kernel" : "runtime";
    struct error note;
    if (has_cpu && cpu_feed_describe_source(parts->cpu, &note))
        process_status_note(status, "%s", note.text);
    if ((status->types & form_possible_types(&parts->form) & PROFILE_BIT(PROFILE_HEAP)) != 0)
        process_status_note(status,
                            "heap adds a pause to each background collection, of about 100 ms per GB of small objects. "
                            "The longest pause so far is %s.",
                            units_duration(status->gc.longest_pause_ns).text);
}

void status_describe(const struct target_parts *parts, int64_t now_ns, struct process_status *status) {
    const struct target_context *context = &parts->context;
    *status = (struct process_status){
        .identity = context->candidate.identity,
        .types = context->chosen_types,
        .followed_ns = now_ns - context->phase.started_ns,
        .memory_bytes = status_memory_bytes(parts),
        .gc = *gc_stats_totals(pipeline_context(context->pipeline)->gc),
        .vitals = vitals_meter_latest(parts->vitals, now_ns),
        .requests = &parts->requests.all,
        .latest_requests = &parts->requests.latest,
    };
    text_copy(status->assembly, sizeof status->assembly, context->candidate.names.assembly);
    text_copy(status->program, sizeof status->program, context->candidate.names.program);
    describe_state(parts, status);
    windows_describe(parts->windows, status);
    describe_types(parts, status);
    costs_describe(&parts->costs, status);
    native_feed_describe(parts->native, status);
    captures_describe(parts->captures, status);
    describe_sessions(parts, status);
    names_describe(parts->names, status);
    form_describe(&parts->form, status);
    const char *fault = runtime_traits_of_version(status->identity.runtime)->known_fault;
    if (fault != NULL)
        process_status_note(status, "%s", fault);
}
