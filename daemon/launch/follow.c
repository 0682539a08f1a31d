#include "daemon/launch/follow.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "daemon/collect/activities.h"
#include "daemon/launch/foreground.h"

#define TICK_MS 100

struct follower {
    const struct invocation *invocation;
    const struct follow_observer *observer;
    struct process_status *status;
    struct settings settings;
    int64_t stopped_ns;
    struct process_exit exit;
    struct foreground *foreground;
    struct target_group *group;
    struct target *target;
    uv_timer_t tick;
};

static void on_tick(uv_timer_t *timer) {
    struct follower *follower = timer->data;
    const struct follow_observer *observer = follower->observer;
    target_read_status(follower->target, follower->status);
    if (observer->on_tick != NULL && !observer->on_tick(observer->context, follower->status))
        foreground_stop(follower->foreground);
    unsigned types =
        observer->wanted_types != NULL ? observer->wanted_types(observer->context) : follower->settings.types;
    if (types != follower->settings.types) {
        follower->settings.types = types;
        target_configure(follower->target, &follower->settings);
    }
}

static void take_stacks(struct target *target, const struct slice_options *options) {
    struct error err;
    struct slice *slice = target_start_slice(target, options, &err);
    if (slice != NULL)
        slice_take_stacks(slice);
    else
        target_fail(target, &err);
}

static void on_listening(void *context) {
    struct follower *follower = context;
    if (follower->observer->stacks != NULL)
        take_stacks(follower->target, follower->observer->stacks);
    if (follower->observer->capture_ns != 0)
        target_capture(follower->target, follower->observer->capture_ns);
    target_read_status(follower->target, follower->status);
    if (follower->observer->on_listening != NULL)
        follower->observer->on_listening(follower->observer->context, follower->status);
    uv_timer_start(&follower->tick, on_tick, TICK_MS, TICK_MS);
    foreground_listening(follower->foreground);
}

static void on_window(void *context, struct window_result *result) {
    const struct follow_observer *observer = ((const struct follower *)context)->observer;
    if (observer->on_window != NULL)
        observer->on_window(observer->context, result);
    else
        window_result_free(result);
}

/* By then the target has let go of the group. */
static void on_tick_closed(uv_handle_t *tick) {
    target_group_close(((struct follower *)tick->data)->group);
}

static void on_ended(void *context, const struct error *failure) {
    struct follower *follower = context;
    target_read_status(follower->target, follower->status);
    follower->exit = target_process_exit(follower->target);
    uv_close((uv_handle_t *)&follower->tick, on_tick_closed);
    foreground_ended(follower->foreground, failure);
    if (follower->observer->on_ended != NULL)
        follower->observer->on_ended(follower->observer->context, follower->status, failure);
}

static int start(void *context, struct foreground *foreground, uv_loop_t *loop, const struct candidate *candidate,
                 struct error *err) {
    struct follower *follower = context;
    if (follower->invocation->every_allocation && !candidate->suspended)
        return error_set(err, -ENOTSUP, "the command was already running, so not every allocation can be seen");
    if (follower->invocation->activities)
        log_warn("%s", activity_cost_warning);
    follower->foreground = foreground;
    follower->group = target_group_new(loop);
    if (follower->group == NULL)
        return error_out_of_memory(err);
    struct target_options options = {
        .settings = &follower->settings,
        .candidate = candidate,
        .one_window = follower->observer->window_ns == 0,
        .every_allocation = follower->invocation->every_allocation,
        .activities = follower->invocation->activities,
        .providers = follower->observer->providers,
        .tap = follower->observer->tap,
    };
    struct target_listener listener = {on_listening, on_window, on_ended, follower};
    follower->target = target_start(follower->group, &options, &listener, err);
    if (follower->target == NULL) {
        target_group_close(follower->group);
        return err->code;
    }
    uv_timer_init(loop, &follower->tick);
    follower->tick.data = follower;
    return 0;
}

static void stop(void *context, int64_t patience_ns) {
    struct follower *follower = context;
    follower->stopped_ns = clock_monotonic();
    target_stop(follower->target, patience_ns);
}

static void on_paused(void *context) {
    struct follower *follower = context;
    if (follower->observer->before_suspend != NULL)
        follower->observer->before_suspend(follower->observer->context);
    foreground_paused(follower->foreground);
}

static void pause_sessions(void *context) {
    target_pause(((struct follower *)context)->target, on_paused);
}

static void resume_sessions(void *context) {
    struct follower *follower = context;
    if (follower->observer->after_suspend != NULL)
        follower->observer->after_suspend(follower->observer->context);
    target_resume(follower->target);
}

int follow_run(const struct invocation *invocation, const struct follow_observer *observer,
               struct follow_outcome *outcome, struct error *err) {
    *outcome = (struct follow_outcome){0};
    struct follower follower = {invocation, observer, &outcome->status, .settings = invocation->settings};
    if (observer->window_ns != 0)
        follower.settings.window_ns = observer->window_ns;
    if (observer->tap != NULL)
        follower.settings.types = 0;
    struct foreground_job job = {start, stop, pause_sessions, resume_sessions, &follower};
    int code = foreground_run(invocation, &job, &outcome->command_status, err);
    outcome->stopped_ns = follower.stopped_ns;
    outcome->exit = follower.exit;
    return code;
}
