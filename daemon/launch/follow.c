#include "daemon/launch/follow.h"

#include "base/log.h"
#include "base/macros.h"
#include "daemon/collect/activities.h"
#include "daemon/launch/foreground.h"
#include "daemon/session/provider_list.h"
#include "daemon/target/target.h"

#define TICK_MS 100

struct recording {
    const struct invocation *invocation;
    const struct recording_observer *observer;
    struct process_status *status;
    struct settings settings;
    struct provider_list activity_providers;
    struct foreground *foreground;
    struct target_group *group;
    struct target *target;
    uv_timer_t tick;
};

static void on_tick(uv_timer_t *timer) {
    struct recording *recording = timer->data;
    const struct recording_observer *observer = recording->observer;
    target_read_status(recording->target, recording->status);
    if (observer->on_tick != NULL && !observer->on_tick(observer->context, recording->status))
        foreground_stop(recording->foreground);
    unsigned types =
        observer->wanted_types != NULL ? observer->wanted_types(observer->context) : recording->settings.types;
    if (types != recording->settings.types) {
        recording->settings.types = types;
        target_configure(recording->target, &recording->settings);
    }
}

static void on_listening(void *context) {
    struct recording *recording = context;
    target_read_status(recording->target, recording->status);
    if (recording->observer->on_listening != NULL)
        recording->observer->on_listening(recording->observer->context, recording->status);
    uv_timer_start(&recording->tick, on_tick, TICK_MS, TICK_MS);
    foreground_listening(recording->foreground);
}

static void on_window(void *context, struct window_result *result) {
    const struct recording_observer *observer = ((const struct recording *)context)->observer;
    if (observer->on_window != NULL)
        observer->on_window(observer->context, result);
    else
        window_result_free(result);
}

static void on_ended(void *context, const struct error *failure) {
    struct recording *recording = context;
    target_read_status(recording->target, recording->status);
    uv_close((uv_handle_t *)&recording->tick, NULL);
    target_group_close(recording->group);
    foreground_ended(recording->foreground, failure);
    if (recording->observer->on_ended != NULL)
        recording->observer->on_ended(recording->observer->context, recording->status, failure);
}

static int start(void *context, struct foreground *foreground, uv_loop_t *loop, const struct candidate *candidate,
                 struct error *err) {
    struct recording *recording = context;
    if (recording->invocation->every_allocation && !candidate->suspended)
        return error_set(err, -ENOTSUP, "the command was already running, so not every allocation can be seen");
    if (recording->invocation->activities)
        log_warn("%s", activity_cost_warning);
    recording->foreground = foreground;
    recording->group = target_group_new(loop);
    if (recording->group == NULL)
        return error_out_of_memory(err);
    struct target_options options = {
        .settings = &recording->settings,
        .candidate = candidate,
        .one_window = recording->observer->window_ns == 0,
        .every_allocation = recording->invocation->every_allocation,
        .activity_providers = recording->activity_providers.providers,
        .activity_provider_count = recording->activity_providers.count,
    };
    struct target_listener listener = {on_listening, on_window, on_ended, recording};
    recording->target = target_start(recording->group, &options, &listener, err);
    if (recording->target == NULL) {
        target_group_close(recording->group);
        return err->code;
    }
    uv_timer_init(loop, &recording->tick);
    recording->tick.data = recording;
    return 0;
}

static void stop(void *context, int64_t patience_ns) {
    target_stop(((struct recording *)context)->target, patience_ns);
}

static void on_paused(void *context) {
    struct recording *recording = context;
    if (recording->observer->before_suspend != NULL)
        recording->observer->before_suspend(recording->observer->context);
    foreground_paused(recording->foreground);
}

static void pause_sessions(void *context) {
    target_pause(((struct recording *)context)->target, on_paused);
}

static void resume_sessions(void *context) {
    struct recording *recording = context;
    if (recording->observer->after_suspend != NULL)
        recording->observer->after_suspend(recording->observer->context);
    target_resume(recording->target);
}

static int list_activity_providers(const struct invocation *invocation, struct provider_list *list, struct error *err) {
    int code = invocation->providers != NULL ? provider_list_parse(list, invocation->providers, err) : 0;
    for (size_t i = 0; i < ACTIVITY_PROVIDER_COUNT && code == 0; i++)
        code = provider_list_add(list, &activity_providers[i], err);
    return code;
}

int recording_run(const struct invocation *invocation, const struct recording_observer *observer,
                  struct recording_outcome *outcome, struct error *err) {
    *outcome = (struct recording_outcome){0};
    struct recording recording = {invocation, observer, &outcome->status, .settings = invocation->settings};
    if (observer->window_ns != 0)
        recording.settings.window_ns = observer->window_ns;
    if (invocation->activities && list_activity_providers(invocation, &recording.activity_providers, err) < 0)
        return err->code;
    struct foreground_job job = {start, stop, pause_sessions, resume_sessions, &recording};
    return foreground_run(invocation, &job, &outcome->command_status, err);
}
