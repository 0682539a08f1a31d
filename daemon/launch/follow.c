#include "daemon/launch/follow.h"

#include "base/clock.h"
#include "base/log.h"
#include "daemon/collect/activities.h"
#include "daemon/launch/family.h"
#include "daemon/profile/process_join.h"

#define TICK_MS 100
#define JOINED_TABLES 4 /* a profile of several processes may be that many times the size of one */

struct follower {
    const struct invocation *invocation;
    const struct follow_observer *observer;
    struct process_status *status;
    struct settings settings;
    int64_t stopped_ns;
    struct process_exit exit;
    struct family family;
    struct error failure;
    bool is_pausing;
    uv_timer_t tick;

    bool has_children;
    bool has_command_ended;
    struct process_join join;
};

static void on_tick(uv_timer_t *timer) {
    struct follower *follower = timer->data;
    const struct follow_observer *observer = follower->observer;
    target_read_status(follower->family.first, follower->status);
    if (observer->on_tick != NULL && !observer->on_tick(observer->context, follower->status))
        foreground_stop(follower->family.foreground);
    unsigned types =
        observer->wanted_types != NULL ? observer->wanted_types(observer->context) : follower->settings.types;
    if (types != follower->settings.types) {
        follower->settings.types = types;
        target_configure(follower->family.first, &follower->settings);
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
        take_stacks(follower->family.first, follower->observer->stacks);
    if (follower->observer->capture_ns != 0)
        target_capture(follower->family.first, follower->observer->capture_ns);
    target_read_status(follower->family.first, follower->status);
    if (follower->observer->on_listening != NULL)
        follower->observer->on_listening(follower->observer->context, follower->status);
    uv_timer_start(&follower->tick, on_tick, TICK_MS, TICK_MS);
    foreground_listening(follower->family.foreground);
}

static void tell_window(const struct follow_observer *observer, struct window_result *result) {
    if (observer->on_window != NULL)
        observer->on_window(observer->context, result);
    else
        window_result_free(result);
}

static void on_window(void *context, struct window_result *result) {
    struct follower *follower = context;
    struct error err;
    if (!follower->has_children)
        tell_window(follower->observer, result);
    else if (process_join_add(&follower->join, result, &err) < 0)
        follower->failure = err;
}

static void tell_joined_window(struct follower *follower) {
    struct window_result *result = process_join_finish(&follower->join, &follower->status->identity);
    if (result == NULL)
        return;
    result->process_exited |= follower->has_command_ended && follower->stopped_ns == 0;
    if (follower->family.left_out > 0)
        window_result_note(result, follower->settings.types,
                           "Some of the command's processes could not be followed, and are missing in whole or part.");
    follower->status->events_lost += follower->family.events_lost;
    tell_window(follower->observer, result);
}

/* By then the targets have let go of the group. */
static void on_tick_closed(uv_handle_t *tick) {
    target_group_close(((struct follower *)tick->data)->family.group);
}

static void end(struct follower *follower) {
    const struct error *failure = follower->failure.code != 0 ? &follower->failure : NULL;
    tell_joined_window(follower);
    uv_close((uv_handle_t *)&follower->tick, on_tick_closed);
    foreground_ended(follower->family.foreground, failure);
    if (follower->observer->on_ended != NULL)
        follower->observer->on_ended(follower->observer->context, follower->status, failure);
}

static void suspend(struct follower *follower) {
    follower->is_pausing = false;
    if (follower->observer->before_suspend != NULL)
        follower->observer->before_suspend(follower->observer->context);
    foreground_paused(follower->family.foreground);
}

/* A build server outlives the command that has started it, so children are not waited for. */
static void settle(void *context) {
    struct follower *follower = context;
    bool is_over = follower->family.first == NULL && (!follower->has_children || follower->has_command_ended ||
                                                      follower->stopped_ns != 0 || follower->failure.code != 0);
    if (is_over)
        family_stop(&follower->family, FOREGROUND_PATIENCE_NS);
    if (is_over && follower->family.child_count == 0)
        end(follower);
    else if (follower->is_pausing && family_is_at_rest(&follower->family))
        suspend(follower);
}

static void on_ended(void *context, const struct error *failure) {
    struct follower *follower = context;
    target_read_status(follower->family.first, follower->status);
    follower->exit = target_process_exit(follower->family.first);
    if (failure != NULL)
        follower->failure = *failure;
    uv_timer_stop(&follower->tick);
}

static void on_child(void *context, const struct candidate *candidate) {
    family_add_child(&((struct follower *)context)->family, candidate);
}

static void on_command_end(void *context) {
    ((struct follower *)context)->has_command_ended = true;
    settle(context);
}

static int start(void *context, struct foreground *foreground, uv_loop_t *loop, const struct candidate *candidate,
                 struct error *err) {
    struct follower *follower = context;
    if (follower->invocation->every_allocation && !candidate->suspended)
        return error_set(err, -ENOTSUP, "the command was already running, so not every allocation can be seen");
    if (follower->invocation->activities)
        log_warn("%s", activity_cost_warning);
    struct target_group *group = target_group_new(loop);
    if (group == NULL)
        return error_out_of_memory(err);
    struct target_options options = {
        .settings = &follower->settings,
        .candidate = candidate,
        .one_window = follower->observer->window_ns == 0,
        .every_allocation = follower->invocation->every_allocation,
        .slice_types = follower->observer->stacks != NULL ? follower->observer->stacks->types : 0,
        .activities = follower->invocation->activities,
        .providers = follower->observer->providers,
        .tap = follower->observer->tap,
    };
    follower->family =
        (struct family){foreground, group, options, {on_listening, on_window, on_ended, follower}, .on_rest = settle};
    if (family_start(&follower->family, err) < 0) {
        target_group_close(group);
        return err->code;
    }
    uv_timer_init(loop, &follower->tick);
    follower->tick.data = follower;
    return 0;
}

static void stop(void *context, int64_t patience_ns) {
    struct follower *follower = context;
    follower->stopped_ns = clock_monotonic();
    family_stop(&follower->family, patience_ns);
    settle(follower);
}

static void pause_sessions(void *context) {
    struct follower *follower = context;
    follower->is_pausing = true;
    family_pause(&follower->family);
    settle(follower);
}

static void resume_sessions(void *context) {
    struct follower *follower = context;
    if (follower->observer->after_suspend != NULL)
        follower->observer->after_suspend(follower->observer->context);
    family_resume(&follower->family);
}

int follow_run(const struct invocation *invocation, const struct follow_observer *observer,
               struct follow_outcome *outcome, struct error *err) {
    *outcome = (struct follow_outcome){0};
    struct follower follower = {invocation, observer, &outcome->status, .settings = invocation->settings};
    if (observer->window_ns != 0)
        follower.settings.window_ns = observer->window_ns;
    if (observer->tap != NULL)
        follower.settings.types = 0;
    follower.has_children = observer->with_children && invocation->command != NULL;
    follower.join.limit_bytes = JOINED_TABLES * follower.settings.stack_table_size;
    struct foreground_job job = {start, stop, pause_sessions, resume_sessions, .context = &follower};
    if (follower.has_children) {
        job.on_child = on_child;
        job.on_command_end = on_command_end;
    }
    int code = foreground_run(invocation, &job, &outcome->command_status, err);
    outcome->stopped_ns = follower.stopped_ns;
    outcome->exit = follower.exit;
    return code;
}
