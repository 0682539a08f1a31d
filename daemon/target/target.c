/* A target's life cycle. */
#include "daemon/target/target_internal.h"

#include <stdlib.h>

#define PATIENCE_AFTER_FAILURE_NS (3 * NS_PER_SECOND)

bool target_is_running(const struct target *target) {
    return target->stopped_ns == 0 && !target->is_paused;
}

struct plan_input target_plan_input(const struct target *target) {
    bool is_running = target_is_running(target);
    return (struct plan_input){
        .runtime_major = target->candidate.version.major,
        .types = is_running ? target->settings.types : 0,
        .slice_types = is_running ? target_slice_types(target) : 0,
        .limited_feeds = target->costs.budget.limited,
        .cpu_from_kernel = target->cpu.subscription != NULL,
        .prefers_ticks = target->settings.alloc_source == ALLOC_SOURCE_TICKS,
        .wait_handles = target->settings.wait_handles,
        .every_allocation = target->options.every_allocation,
        .activities = target->options.activity_provider_count > 0,
    };
}

static void on_alarm(uv_timer_t *alarm) {
    target_step(alarm->data);
}

void target_wake_at(struct target *target, int64_t time_ns) {
    if (time_ns == NEVER)
        return;
    /* Never 0: libuv would run a timer that restarts itself before it polls again. */
    uint64_t delay_ms = (uint64_t)MAX(howmany(time_ns - clock_monotonic(), NS_PER_MS), 1);
    if (!uv_is_active((uv_handle_t *)&target->alarm) || uv_timer_get_due_in(&target->alarm) > delay_ms)
        uv_timer_start(&target->alarm, on_alarm, delay_ms, 0);
}

static void on_alarm_closed(uv_handle_t *alarm) {
    free(alarm->data);
}

static void end(struct target *target) {
    target_group_remove(target->group, target);
    target_cpu_free(target);
    target_names_free(target);
    target->listener.on_ended(target->listener.context, target->failure.code != 0 ? &target->failure : NULL);
    pipeline_free(target->pipeline);
    ipc_endpoint_unref(target->candidate.endpoint);
    uv_close((uv_handle_t *)&target->alarm, on_alarm_closed);
}

static void tell_listener(struct target *target) {
    if (!target->has_listened && target_is_running(target) && target->sessions.as_planned) {
        target->has_listened = true;
        if (target->listener.on_listening != NULL)
            target->listener.on_listening(target->listener.context);
    }
    void (*on_paused)(void *context) = target->on_paused;
    if (on_paused != NULL && target->stopped_ns == 0 && target_sessions_count_open(target) == 0) {
        target->on_paused = NULL;
        on_paused(target->listener.context);
    }
}

void target_step(struct target *target) {
    int64_t now_ns = clock_monotonic();
    target_cpu_step(target, now_ns);
    target_sessions_settle(target, now_ns);
    int64_t reached_ns = merger_advance(pipeline_merger(target->pipeline), now_ns);
    target->merged_ns = MAX(target->merged_ns, reached_ns); /* a stream that was silent can hold it back again */
    target_costs_review(target, now_ns);
    target_sessions_step(target, now_ns);
    target_names_step(target, now_ns);
    target_costs_burst(target, now_ns);
    target_windows_step(target, now_ns);
    tell_listener(target);
    if (target->stopped_ns != 0 && target->sessions.list == NULL && target->windows.list == NULL)
        end(target);
}

struct target *target_start(struct target_group *group, const struct target_options *options,
                            const struct target_listener *listener, struct error *err) {
    struct target *target = calloc(1, sizeof *target);
    if (target == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    target->pipeline = pipeline_new(options->settings, options->activity_provider_count > 0, err);
    if (target->pipeline == NULL) {
        free(target);
        return NULL;
    }
    target->group = group;
    target->listener = *listener;
    target->settings = *options->settings;
    target->candidate = *options->candidate;
    target->options = *options;
    target->options.settings = &target->settings;
    target->options.candidate = &target->candidate;
    target->started_ns = clock_monotonic();
    target->give_up_ns = NEVER;
    target->costs.random.state = (uint64_t)target->started_ns;
    ipc_endpoint_ref(target->candidate.endpoint);
    uv_timer_init(group->loop, &target->alarm);
    target->alarm.data = target;
    target_cpu_init(target);
    target_group_add(group, target);
    target_wake_at(target, 0);
    return target;
}

void target_stop(struct target *target, int64_t patience_ns) {
    int64_t now_ns = clock_monotonic();
    if (target->stopped_ns == 0)
        target->stopped_ns = now_ns;
    target->process_exited |= ipc_endpoint_is_gone(target->candidate.endpoint); /* before its streams have said so */
    target->give_up_ns = MIN(target->give_up_ns, now_ns + patience_ns);
    target_wake_at(target, 0);
}

void target_fail(struct target *target, const struct error *failure) {
    if (target->failure.code == 0)
        target->failure = *failure;
    target_stop(target, PATIENCE_AFTER_FAILURE_NS);
}

void target_configure(struct target *target, const struct settings *settings) {
    const struct settings *old = &target->settings;
    target->windows.must_rotate |= settings->types != old->types || settings->cpu_source != old->cpu_source ||
                                   settings->window_ns != old->window_ns;
    if (settings->cpu_source != old->cpu_source)
        target->cpu.refusal.code = 0;
    target->costs.reviewed_ns = 0;
    target->settings = *settings;
    pipeline_configure(target->pipeline, settings);
    target_wake_at(target, 0);
}

void target_pause(struct target *target, void (*on_paused)(void *context)) {
    target->is_paused = true;
    target->on_paused = on_paused;
    target_wake_at(target, 0);
}

void target_resume(struct target *target) {
    target->is_paused = false;
    target->on_paused = NULL;
    target_wake_at(target, 0);
}
