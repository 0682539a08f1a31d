/* A target's life cycle, and the order in which its parts are stepped. */
#include "daemon/target/target.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/runtime_traits.h"
#include "daemon/target/allowance.h"
#include "daemon/target/limits.h"
#include "daemon/target/status.h"
#include "daemon/target/unwinding.h"

#include <stdlib.h>
#include <string.h>

#define PATIENCE_AFTER_FAILURE_NS (3 * NS_PER_SECOND)
#define PATIENCE_AFTER_EXIT_NS (30 * NS_PER_SECOND)
#define PAUSE_PATIENCE_NS (3 * NS_PER_SECOND)
#define TAP_PATIENCE_NS (4 * NS_PER_SECOND)

struct target {
    struct target_parts parts;
    struct unwinding *unwinding;
    struct allowance allowance;
    struct target_listener listener;
    const struct target_tap *tap;
    bool has_activities;
    struct target_group *group;
    struct group_member member;
    uv_timer_t alarm;
    void (*on_paused)(void *context); /* until it has been called */
    int64_t paused_ns;
    struct error logged_problem;
    unsigned purpose_types; /* without any of which one window is pointless */
    bool insists_on_kernel; /* by the user's choice, and not for want of another source of CPU samples */
    bool ties_awaits;       /* see defer_awaits */
};

static struct windows_moment this_moment(void) {
    return (struct windows_moment){clock_monotonic(), clock_unix()};
}

static void step(void *state);

static void on_alarm(uv_timer_t *alarm) {
    step(alarm->data);
}

static void wake_at(struct target *target, int64_t time_ns) {
    if (time_ns == NEVER)
        return;
    /* Never 0: libuv would run a timer that restarts itself before it polls again. */
    uint64_t delay_ms = (uint64_t)MAX(howmany(time_ns - clock_monotonic(), NS_PER_MS), 1);
    if (!uv_is_active((uv_handle_t *)&target->alarm) || uv_timer_get_due_in(&target->alarm) > delay_ms)
        uv_timer_start(&target->alarm, on_alarm, delay_ms, 0);
}

static void wake(void *target) {
    wake_at(target, 0);
}

/* What the windows ask */

static void on_edge(void *state, int64_t time_ns) {
    (void)cpu_feed_covers(((struct target *)state)->parts.cpu, time_ns);
}

/* A stopped target first hears its sessions out: a command's main session ends with a rundown. */
static bool has_heard_all(struct target_parts *parts, int64_t now_ns) {
    return parts->context.phase.stopped_ns == 0 ||
           (engine_has_drained(parts->engine) &&
            (!engine_state(parts->engine)->has_broken_off || ending_is_known(&parts->ending, now_ns)));
}

static bool is_complete(void *state, const struct window *window, bool is_regular, int64_t now_ns) {
    struct target_parts *parts = &((struct target *)state)->parts;
    const struct target_context *context = &parts->context;
    if (is_regular && target_is_running(context) && pipeline_awaits_count(context->pipeline, window))
        return false;
    if (is_regular && !captures_cover(parts->captures, window))
        return false;
    return native_feed_covers(parts->native, window) && has_heard_all(parts, now_ns) &&
           engine_has_told_losses(parts->engine, window->end_ns, context->phase.merged_ns) &&
           cpu_feed_covers(parts->cpu, window->end_ns) && names_are_ready(parts->names, window->end_ns, now_ns) &&
           unwinding_is_done(((struct target *)state)->unwinding, window->end_ns, now_ns);
}

static void annotate(void *state, struct window_result *result) {
    status_annotate(&((struct target *)state)->parts, result);
}

static void on_window(void *state, struct window_result *result) {
    const struct target_listener *listener = &((struct target *)state)->listener;
    request_totals_add(&((struct target *)state)->parts.requests, &result->series);
    captures_exchange(((struct target *)state)->parts.captures, result);
    if (listener->on_window != NULL)
        listener->on_window(listener->context, result);
    else
        window_result_free(result);
}

/* Steps */

static struct plan_input plan_input_of(const struct target *target) {
    const struct target_parts *parts = &target->parts;
    const struct settings *settings = &parts->context.settings;
    bool is_running = target_is_running(&parts->context);
    bool has_vitals = is_running && target_wants_vitals_session(&parts->context);
    return (struct plan_input){
        .runtime_major = parts->context.candidate.version.major,
        .types = is_running ? settings->types : 0,
        .slice_types = is_running ? windows_slice_types(parts->windows) : 0,
        .limited_feeds = costs_limited_feeds(&parts->costs),
        .cpu_from_kernel = cpu_feed_state(parts->cpu)->is_from_kernel,
        .prefers_ticks = settings->alloc_source == ALLOC_SOURCE_TICKS,
        .wait_handles = settings->wait_handles,
        .every_allocation = parts->context.every_allocation,
        .counters = costs_need_counters(&parts->costs),
        .request_feeds = costs_request_feeds(&parts->costs),
        .vitals = has_vitals,
        .pool_events =
            has_vitals && vitals_meter_wants_pool_events(parts->vitals) && costs_allow_pool_events(&parts->costs),
        .takes_stacks = is_running && windows_take_stacks(parts->windows),
        .activities = target->has_activities,
        .events = is_running && target->tap != NULL,
        .events_have_stacks = target->tap != NULL && target->tap->events.frames != NULL,
    };
}

static void turn_windows(struct target *target, bool may_begin, struct windows_moment moment) {
    struct error err;
    if (windows_turn(target->parts.windows, may_begin, moment, &err) < 0)
        target_fail(target, &err);
}

static void settle_types(struct target *target) {
    struct target_context *context = &target->parts.context;
    unsigned types =
        (context->chosen_types | captures_types(target->parts.captures)) & form_possible_types(&target->parts.form);
    if (types != context->settings.types)
        windows_rotate(target->parts.windows);
    context->settings.types = types;
}

static void settle_cpu_source(struct target *target) {
    if (!form_has_sampler(&target->parts.form))
        target->parts.context.settings.cpu_source = CPU_SOURCE_KERNEL;
}

static void step_form(struct target *target) {
    struct target_parts *parts = &target->parts;
    struct error failure;
    if (!form_take_news(&parts->form))
        return;
    settle_cpu_source(target);
    settle_types(target);
    if (parts->context.one_window && form_check_types(&parts->form, target->purpose_types, &failure) < 0)
        target_fail(target, &failure);
}

/* A process without a socket has no stream whose end would tell. */
static void notice_silent_exit(struct target *target) {
    const struct target_context *context = &target->parts.context;
    if (ipc_endpoint_is_silent(context->candidate.endpoint) && context->phase.stopped_ns == 0 &&
        ipc_endpoint_is_gone(context->candidate.endpoint))
        target_stop(target, PATIENCE_AFTER_EXIT_NS);
}

static void step_captures(struct target *target, struct windows_moment moment) {
    struct target_parts *parts = &target->parts;
    if (!captures_are_due(parts->captures, moment.now_ns))
        return;
    const struct engine_state *sessions = engine_state(parts->engine);
    bool is_priced = parts->context.candidate.aot == NULL; /* the budget does not know what its sampler costs */
    struct capture_conditions conditions = {
        .vitals = vitals_meter_latest(parts->vitals, moment.now_ns),
        .has_room = is_priced && sessions->hears_names && !sessions->is_halting && !sessions->stands_still &&
                    target_memory_bytes(target) <= parts->context.settings.memory_limit,
        .sampler_cost = costs_of_sampler(&parts->costs),
        .native_refusal = &native_feed_state(parts->native)->refusal,
    };
    wake_at(target, captures_step(parts->captures, &conditions, moment));
    settle_types(target);
}

static void step_allowance(struct target *target, int64_t now_ns) {
    struct target_parts *parts = &target->parts;
    const struct cpu_feed_state *cpu = cpu_feed_state(parts->cpu);
    if (cpu->load_read_ns > target->allowance.seen_ns) {
        struct vitals vitals = vitals_meter_latest(parts->vitals, now_ns);
        allowance_see(&target->allowance, cpu->busy_cores, vitals.values[VITAL_CPU_LIMIT], cpu->load_read_ns);
    }
    parts->context.overhead = allowance_overhead(&target->allowance, &parts->context.settings);
}

static void step_cpu(struct target *target, int64_t now_ns) {
    struct target_parts *parts = &target->parts;
    const struct cpu_feed_state *cpu = cpu_feed_state(parts->cpu);
    struct plan_input input = plan_input_of(target);
    bool wants_cpu = ((input.types | input.slice_types) & PROFILE_BIT(PROFILE_CPU)) != 0;
    wake_at(target, cpu_feed_step(parts->cpu, wants_cpu, now_ns));
    if (cpu->is_from_kernel != input.cpu_from_kernel && (input.types & PROFILE_BIT(PROFILE_CPU)) != 0 &&
        !parts->context.one_window)
        windows_rotate(parts->windows);
    bool is_lasting = parts->context.one_window || !error_is_shortage(cpu->refusal.code);
    bool is_all =
        parts->context.one_window && input.types == PROFILE_BIT(PROFILE_CPU) && !form_has_sampler(&parts->form);
    if ((target->insists_on_kernel || is_all) && cpu->refusal.code != 0 && is_lasting) {
        struct error failure = cpu->refusal;
        error_prefix(&failure, "cannot take CPU samples from the kernel");
        target_fail(target, &failure);
    }
}

static void step_native(struct target *target, int64_t now_ns) {
    struct target_parts *parts = &target->parts;
    const struct native_feed_state *native = native_feed_state(parts->native);
    struct plan_input input = plan_input_of(target);
    native_feed_step(parts->native, ((input.types | input.slice_types) & PROFILE_BIT(PROFILE_NATIVE)) != 0,
                     cpu_feed_state(parts->cpu), now_ns);
    costs_set_fault_cost(&parts->costs, native->cost);
    if (parts->context.one_window && input.types == PROFILE_BIT(PROFILE_NATIVE) && native->refusal.code != 0) {
        struct error failure = native->refusal;
        error_prefix(&failure, "native cannot be had");
        target_fail(target, &failure);
    }
}

static void step_sessions(struct target *target, int64_t now_ns) {
    struct target_parts *parts = &target->parts;
    struct target_phase *phase = &parts->context.phase;
    struct plan_input input = plan_input_of(target);
    bool may_ask = form_is_known(&parts->form, now_ns) && !ipc_endpoint_is_silent(parts->context.candidate.endpoint);
    struct plan plan = may_ask ? plan_sessions(&input) : (struct plan){0};
    int64_t give_up_ns = MIN(phase->give_up_ns, phase->is_paused ? target->paused_ns + PAUSE_PATIENCE_NS : NEVER);
    wake_at(target, engine_step(parts->engine, &plan, give_up_ns, now_ns));
    const struct engine_state *sessions = engine_state(parts->engine);
    phase->process_exited |= sessions->has_process_ended;
    if (sessions->failure.code != 0 && phase->failure.code == 0)
        target_fail(target, &sessions->failure);
    if (sessions->has_process_ended && phase->stopped_ns == 0)
        target_stop(target, PATIENCE_AFTER_EXIT_NS);
}

static void step_names(struct target *target, int64_t now_ns) {
    struct target_context *context = &target->parts.context;
    wake_at(target, names_step(target->parts.names, now_ns));
    struct process_identity *process = &context->candidate.identity;
    if (process->runtime[0] == '\0')
        text_copy(process->runtime, sizeof process->runtime, pipeline_context(context->pipeline)->code.runtime_version);
}

static void step_bursts(struct target *target, int64_t now_ns) {
    struct target_parts *parts = &target->parts;
    if (!target_is_running(&parts->context) || !parts->context.phase.has_begun || !engine_is_quiet(parts->engine))
        return;
    int64_t burst_ns = costs_take_burst(&parts->costs, now_ns);
    struct plan_input input = plan_input_of(target);
    if (burst_ns > 0)
        engine_start_burst(parts->engine, plan_burst(&input), burst_ns, now_ns);
}

static void tell_problem(struct target *target) {
    const struct error *problem = &engine_state(target->parts.engine)->problem;
    const struct process_identity *process = &target->parts.context.candidate.identity;
    if (problem->code != 0)
        windows_note(target->parts.windows, status_troubled_types(&target->parts), problem->text);
    if (problem->code != 0 &&
        (target->logged_problem.code == 0 || strcmp(problem->text, target->logged_problem.text) != 0))
        log_warn("%s (pid %d): %s", process->service, process->pid, problem->text);
    target->logged_problem = *problem;
}

/* Returns whether the tap still waits for names. */
static bool name_tapped(struct target *target, int64_t now_ns) {
    struct target_parts *parts = &target->parts;
    const struct target_tap *tap = target->tap;
    int64_t since_ns = tap != NULL && tap->events.frames != NULL ? tap->unnamed_since(tap->events.context) : 0;
    if (since_ns == 0)
        return false;
    const struct target_phase *phase = &parts->context.phase;
    int64_t until_ns = phase->stopped_ns != 0 ? phase->give_up_ns : since_ns + TAP_PATIENCE_NS;
    if (now_ns < until_ns && (!has_heard_all(parts, now_ns) || !names_are_ready(parts->names, since_ns, now_ns) ||
                              names_next_rundown_ns(parts->names) < until_ns))
        return true;
    tap->on_named(tap->events.context);
    return false;
}

static void tell_listener(struct target *target, bool may_begin) {
    struct target_context *context = &target->parts.context;
    if (!context->phase.has_begun && may_begin && target_is_running(context)) {
        context->phase.has_begun = true;
        if (target->listener.on_listening != NULL)
            target->listener.on_listening(target->listener.context);
    }
    void (*on_paused)(void *context) = target->on_paused;
    if (on_paused != NULL && context->phase.stopped_ns == 0 && engine_is_idle(target->parts.engine)) {
        target->on_paused = NULL;
        on_paused(target->listener.context);
    }
}

static void free_parts(struct target *target) {
    struct target_parts *parts = &target->parts;
    form_close(&parts->form);
    costs_close(&parts->costs);
    unwinding_free(target->unwinding);
    request_totals_free(&parts->requests);
    captures_free(parts->captures);
    vitals_meter_free(parts->vitals);
    windows_free(parts->windows);
    names_free(parts->names);
    native_feed_free(parts->native);
    cpu_feed_free(parts->cpu);
    engine_free(parts->engine);
    pipeline_free(parts->context.pipeline);
}

static void on_alarm_closed(uv_handle_t *alarm) {
    free(alarm->data);
}

static void end(struct target *target) {
    const struct error *failure = &target->parts.context.phase.failure;
    target_group_remove(target->group, &target->member);
    target->listener.on_ended(target->listener.context, failure->code != 0 ? failure : NULL);
    free_parts(target);
    ending_close(&target->parts.ending);
    ipc_endpoint_unref(target->parts.context.candidate.endpoint);
    uv_close((uv_handle_t *)&target->alarm, on_alarm_closed);
}

/* With runtime async, only its callers' names and the request's id tie a handler to its middleware. Until those have
 * first come, a wait would count for both. Returns whether a type that is on is about to be counted. */
static bool defer_awaits(struct target *target) {
    const struct target_parts *parts = &target->parts;
    const struct target_context *context = &parts->context;
    target->ties_awaits |=
        context->candidate.suspended || !runtime_traits(context->candidate.version.major)->has_runtime_async ||
        (engine_is_quiet(parts->engine) && !names_are_coming(parts->names) && !costs_await_requests(&parts->costs));
    unsigned types = target->ties_awaits ? 0 : PROFILE_BIT(PROFILE_AWAIT);
    pipeline_defer_types(context->pipeline, types);
    return (context->settings.types & types) != 0 && engine_state(parts->engine)->hears_names;
}

static void step(void *state) {
    struct target *target = state;
    struct target_parts *parts = &target->parts;
    struct target_phase *phase = &parts->context.phase;
    struct windows_moment moment = this_moment();
    int64_t now_ns = moment.now_ns;
    notice_silent_exit(target);
    step_form(target);
    step_captures(target, moment);
    turn_windows(target, false, moment);
    step_allowance(target, now_ns);
    step_cpu(target, now_ns);
    step_native(target, now_ns);
    engine_note_silence(parts->engine, now_ns);
    int64_t reached_ns = merger_advance(pipeline_merger(parts->context.pipeline), now_ns);
    phase->merged_ns = MAX(phase->merged_ns, reached_ns); /* a stream that was silent can hold it back again */
    costs_review(&parts->costs, now_ns);
    step_sessions(target, now_ns);
    unwinding_step(target->unwinding, now_ns);
    step_names(target, now_ns);
    bool awaits_are_due = defer_awaits(target);
    step_bursts(target, now_ns);
    bool may_begin = form_is_known(&parts->form, now_ns) && engine_state(parts->engine)->is_settled &&
                     !cpu_feed_state(parts->cpu)->is_starting && !native_feed_state(parts->native)->is_starting &&
                     !(parts->context.one_window && costs_await_requests(&parts->costs)) && !awaits_are_due;
    turn_windows(target, may_begin, moment);
    tell_problem(target);
    vitals_meter_step(parts->vitals, now_ns);
    windows_finish(parts->windows, now_ns);
    wake_at(target, windows_due_ns(parts->windows));
    bool tap_waits = name_tapped(target, now_ns);
    tell_listener(target, may_begin);
    if (phase->stopped_ns != 0 && engine_is_idle(parts->engine) && windows_are_empty(parts->windows) && !tap_waits)
        end(target);
}

static bool is_idle(void *state) {
    const struct target_parts *parts = &((struct target *)state)->parts;
    return target_is_running(&parts->context) && parts->context.phase.has_begun &&
           merger_is_empty(pipeline_merger(parts->context.pipeline));
}

/* Requests */

static bool make_parts(struct target *target, const struct target_options *options) {
    struct target_parts *parts = &target->parts;
    struct target_context *context = &parts->context;
    struct session_context sessions = {
        .loop = context->loop,
        .candidate = &context->candidate,
        .settings = &context->settings,
        .pipeline = context->pipeline,
        .own_providers = options->providers,
        .tap = options->tap != NULL ? &options->tap->events : NULL,
        .lists_code_at_exit = options->candidate->suspended && options->one_window,
        .wake = wake,
        .context = target,
    };
    form_open(&parts->form, context);
    parts->engine = engine_new(&sessions);
    parts->cpu = cpu_feed_new(context, target->group);
    parts->native = native_feed_new(context, target->group);
    parts->names = names_new(context, parts->engine, target_group_loader(target->group));
    parts->windows = windows_new(context, &(struct windows_owner){on_edge, is_complete, annotate, on_window, target});
    parts->vitals = vitals_meter_new(context);
    parts->captures = captures_new(context, parts->windows);
    target->unwinding = unwinding_new(context);
    if (target->unwinding == NULL || parts->engine == NULL || parts->cpu == NULL || parts->native == NULL ||
        parts->names == NULL || parts->windows == NULL || parts->vitals == NULL || parts->captures == NULL)
        return false;
    costs_init(&parts->costs, context, cpu_feed_state(parts->cpu));
    costs_watch_sessions(&parts->costs, parts->engine);
    parts->ending = ending_watch(context->candidate.proc_pid, context->candidate.start_ticks);
    return true;
}

struct target *target_start(struct target_group *group, const struct target_options *options,
                            const struct target_listener *listener, struct error *err) {
    if (options->tap != NULL && ipc_endpoint_is_silent(options->candidate->endpoint)) {
        error_set(err, -ENOTSUP,
                  "events cannot be had: this Native AOT program has no diagnostic socket, so publish it with "
                  "EventSourceSupport=true");
        return NULL;
    }
    struct target *target = malloc(sizeof *target);
    if (target == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    struct collect_limits limits = collect_limits_of(options->settings);
    *target = (struct target){
        .parts.context = {target_group_loop(group), *options->candidate, *options->settings, options->one_window,
                          options->every_allocation, .phase = {clock_monotonic(), .give_up_ns = NEVER},
                          .pipeline = pipeline_new(&limits, options->activities, err), .wake = wake, .target = target,
                          .chosen_types = options->settings->types, .overhead = options->settings->overhead},
        .listener = *listener,
        .tap = options->tap,
        .has_activities = options->activities,
        .purpose_types =
            options->slice_types != 0 ? options->slice_types & ~options->settings->types : options->settings->types,
        .insists_on_kernel = options->settings->cpu_source == CPU_SOURCE_KERNEL,
        .group = group,
        .member = {step, is_idle, target},
    };
    if (target->parts.context.pipeline == NULL || (!make_parts(target, options) && error_out_of_memory(err) < 0)) {
        free_parts(target);
        free(target);
        return NULL;
    }
    ipc_endpoint_ref(options->candidate->endpoint);
    uv_timer_init(target_group_loop(group), &target->alarm);
    target->alarm.data = target;
    target_group_add(group, &target->member);
    wake(target);
    return target;
}

void target_stop(struct target *target, int64_t patience_ns) {
    struct target_context *context = &target->parts.context;
    int64_t now_ns = clock_monotonic();
    if (context->phase.stopped_ns == 0)
        context->phase.stopped_ns = now_ns;
    context->phase.process_exited |= ipc_endpoint_is_gone(context->candidate.endpoint); /* before its streams say so */
    context->phase.give_up_ns = MIN(context->phase.give_up_ns, now_ns + patience_ns);
    wake(target);
}

void target_fail(struct target *target, const struct error *failure) {
    if (target->parts.context.phase.failure.code != 0)
        return;
    target->parts.context.phase.failure = *failure;
    target_stop(target, PATIENCE_AFTER_FAILURE_NS);
}

void target_configure(struct target *target, const struct settings *settings) {
    struct target_context *context = &target->parts.context;
    const struct settings *old = &context->settings;
    unsigned old_types = old->types;
    enum cpu_source old_source = old->cpu_source;
    if (settings->window_ns != old->window_ns || settings->vitals != old->vitals)
        windows_rotate(target->parts.windows);
    context->settings = *settings;
    target->insists_on_kernel = settings->cpu_source == CPU_SOURCE_KERNEL;
    settle_cpu_source(target);
    if (context->settings.cpu_source != old_source)
        windows_rotate(target->parts.windows);
    context->settings.types = old_types;
    context->chosen_types = settings->types;
    settle_types(target);
    context->overhead = allowance_overhead(&target->allowance, &context->settings);
    struct collect_limits limits = collect_limits_of(settings);
    pipeline_configure(context->pipeline, &limits);
    wake(target);
}

void target_pause(struct target *target, void (*on_paused)(void *context)) {
    target->parts.context.phase.is_paused = true;
    target->paused_ns = clock_monotonic();
    target->on_paused = on_paused;
    wake(target);
}

void target_resume(struct target *target) {
    target->parts.context.phase.is_paused = false;
    target->on_paused = NULL;
    wake(target);
}

bool target_stand_still(struct target *target, int64_t until_ns) {
    engine_stand_still(target->parts.engine, until_ns);
    wake(target);
    return engine_state(target->parts.engine)->stands_still;
}

void target_set_label(struct target *target, const char *name, const char *value) {
    (void)process_set_label(&target->parts.context.candidate.identity, name, value);
}

void target_capture(struct target *target, int64_t duration_ns) {
    captures_request(target->parts.captures, duration_ns, clock_monotonic());
    wake(target);
}

void target_read_status(const struct target *target, struct process_status *status) {
    status_describe(&target->parts, clock_monotonic(), status);
}

enum stream_end target_stream_end(const struct target *target) {
    const struct engine_state *sessions = engine_state(target->parts.engine);
    if (!target->parts.context.phase.process_exited)
        return STREAM_END_UNSEEN;
    if (sessions->has_broken_off)
        return STREAM_END_BROKEN;
    const struct target_context *context = &target->parts.context;
    bool had_main_session = context->settings.types != 0 && sessions->problem.code == 0 && !sessions->is_held_back &&
                            context->phase.has_begun; /* only that one's end is looked at */
    return sessions->has_process_ended && had_main_session ? STREAM_END_ORDERLY : STREAM_END_UNSEEN;
}

struct process_exit target_process_exit(const struct target *target) {
    const struct ending *ending = &target->parts.ending;
    struct exit_signs signs = {ending->news == EXIT_TOLD, ending->wait_status, target_stream_end(target), OOM_NONE};
    return target->parts.context.phase.process_exited ? process_exit_judge(&signs, clock_unix())
                                                      : (struct process_exit){.code = -1};
}

size_t target_memory_bytes(const struct target *target) {
    return status_memory_bytes(&target->parts);
}

struct slice *target_start_slice(struct target *target, const struct slice_options *request, struct error *err) {
    const struct target_context *context = &target->parts.context;
    int pid = context->candidate.identity.pid;
    struct slice_options possible = *request;
    possible.types &= form_possible_types(&target->parts.form);
    if (!context->phase.has_begun || !target_is_running(context))
        error_set(err, -EAGAIN, "pid %d has no session at the moment; try again", pid);
    else if (target_memory_bytes(target) > context->settings.memory_limit)
        error_set(err, -EAGAIN, "pid %d has used its part of the daemon's memory; try again, or raise memory_limit",
                  pid);
    else if (form_check_types(&target->parts.form, request->types, err) == 0)
        return windows_start_slice(target->parts.windows, &possible, this_moment(), err);
    return NULL;
}
