#include "daemon/launch/foreground.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "daemon/launch/select_target.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define HURRY_NS NS_PER_SECOND /* after a second signal */
#define EXITING_MS 1000        /* for a command that is ending anyway */

static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGTSTP};

enum job_state { JOB_AWAITED, JOB_RUNNING, JOB_PAUSING, JOB_STOPPING, JOB_OVER };

struct foreground {
    const struct invocation *invocation;
    const struct foreground_job *job;
    enum job_state state;
    struct target_search *search;
    bool command_runs;
    int command_status;
    int signals_seen;
    int signal_to_forward; /* once the sessions have stopped; 0 if none */
    struct error failure;
    uv_loop_t loop;
    uv_timer_t duration; /* of the job, and then of the wait for the command */
    uv_signal_t signals[ARRAY_LENGTH(SIGNALS)];
};

static void close_if_done(struct foreground *foreground) {
    if (foreground->state != JOB_OVER || foreground->command_runs ||
        uv_is_closing((uv_handle_t *)&foreground->duration))
        return;
    select_target_close(foreground->search);
    uv_close((uv_handle_t *)&foreground->duration, NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(SIGNALS); i++)
        uv_close((uv_handle_t *)&foreground->signals[i], NULL);
}

static void tell_of_waiting(uv_timer_t *timer) {
    const struct foreground *foreground = timer->data;
    if (foreground->failure.code != 0 && foreground->failure.code != -EINTR)
        log_warn("%s", foreground->failure.text);
    log_info("Waiting for %s to end, to pass on its exit status; Ctrl-C stops it", foreground->invocation->command[0]);
}

/* Counted from a later turn of the loop, since the job writes its result in this one. */
static void await_command(uv_timer_t *timer) {
    uv_update_time(timer->loop);
    uv_timer_start(timer, tell_of_waiting, EXITING_MS, 0);
}

void foreground_ended(struct foreground *foreground, const struct error *failure) {
    foreground->state = JOB_OVER;
    if (failure != NULL)
        foreground->failure = *failure;
    if (foreground->command_runs) {
        uv_timer_start(&foreground->duration, await_command, 1, 0);
        select_target_resume(foreground->search);
        if (foreground->signal_to_forward != 0)
            select_target_signal(foreground->search, foreground->signal_to_forward);
    }
    close_if_done(foreground);
}

static void stop_within(struct foreground *foreground, int64_t patience_ns) {
    if (foreground->state == JOB_AWAITED) {
        struct error interrupted;
        error_set(&interrupted, -EINTR, "interrupted before attaching");
        foreground_ended(foreground, &interrupted);
    } else if (foreground->state != JOB_OVER) {
        foreground->state = JOB_STOPPING;
        foreground->job->stop(foreground->job->context, patience_ns);
    }
}

void foreground_stop(struct foreground *foreground) {
    stop_within(foreground, FOREGROUND_PATIENCE_NS);
}

static void on_duration_over(uv_timer_t *timer) {
    foreground_stop(timer->data);
}

void foreground_listening(struct foreground *foreground) {
    select_target_resume(foreground->search);
    uv_update_time(&foreground->loop);
    if (foreground->invocation->duration_ns > 0)
        uv_timer_start(&foreground->duration, on_duration_over,
                       (uint64_t)howmany(foreground->invocation->duration_ns, NS_PER_MS), 0);
}

void foreground_release(struct foreground *foreground, const struct ipc_endpoint *child) {
    select_target_release(foreground->search, child);
}

void foreground_paused(struct foreground *foreground) {
    if (foreground->state != JOB_PAUSING)
        return;
    log_progress_clear();
    raise(SIGSTOP);
    uv_update_time(&foreground->loop);
    foreground->state = JOB_RUNNING;
    foreground->job->resume(foreground->job->context);
}

static void suspend(struct foreground *foreground) {
    if (foreground->state == JOB_RUNNING) {
        foreground->state = JOB_PAUSING;
        foreground->job->pause(foreground->job->context);
    } else if (foreground->state == JOB_AWAITED || foreground->state == JOB_OVER) {
        raise(SIGSTOP);
    }
}

/* Then Ctrl-C has reached the command too. */
static bool is_terminal_foreground(void) {
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (terminal < 0)
        return false;
    bool is_foreground = tcgetpgrp(terminal) == getpgrp();
    close(terminal);
    return is_foreground;
}

static void on_signal(uv_signal_t *handle, int signal_number) {
    struct foreground *foreground = handle->data;
    if (signal_number == SIGTSTP) {
        suspend(foreground);
        return;
    }
    if (signal_number != SIGINT || !is_terminal_foreground())
        foreground->signal_to_forward = signal_number;
    if (foreground->state == JOB_OVER)
        foreground_ended(foreground, NULL);
    else
        stop_within(foreground, foreground->signals_seen++ == 0 ? FOREGROUND_PATIENCE_NS : HURRY_NS);
}

static void on_selected(void *context, const struct candidate *candidate) {
    struct foreground *foreground = context;
    if (foreground->state != JOB_AWAITED) {
        select_target_resume(foreground->search);
        return;
    }
    foreground->state = JOB_RUNNING;
    struct error err;
    if (foreground->job->start(foreground->job->context, foreground, &foreground->loop, candidate, &err) < 0)
        foreground_ended(foreground, &err);
}

static void on_child(void *context, const struct candidate *candidate) {
    struct foreground *foreground = context;
    if (foreground->state == JOB_RUNNING || foreground->state == JOB_PAUSING)
        foreground->job->on_child(foreground->job->context, candidate);
    else
        foreground_release(foreground, candidate->endpoint);
}

static void on_not_found(void *context, const struct error *reason) {
    foreground_ended(context, reason);
}

static void on_command_exit(void *context, int status) {
    struct foreground *foreground = context;
    foreground->command_runs = false;
    foreground->command_status = status;
    if (foreground->state != JOB_OVER && foreground->job->on_command_end != NULL)
        foreground->job->on_command_end(foreground->job->context);
    close_if_done(foreground);
}

static void start_handles(struct foreground *foreground) {
    uv_timer_init(&foreground->loop, &foreground->duration);
    foreground->duration.data = foreground;
    for (size_t i = 0; i < ARRAY_LENGTH(SIGNALS); i++) {
        uv_signal_init(&foreground->loop, &foreground->signals[i]);
        foreground->signals[i].data = foreground;
        struct sigaction current;
        bool under_nohup =
            SIGNALS[i] == SIGHUP && sigaction(SIGHUP, NULL, &current) == 0 && current.sa_handler == SIG_IGN;
        if (!under_nohup)
            uv_signal_start(&foreground->signals[i], on_signal, SIGNALS[i]);
    }
}

int foreground_run(const struct invocation *invocation, const struct foreground_job *job, int *command_status,
                   struct error *err) {
    struct foreground foreground = {.invocation = invocation, .job = job};
    *command_status = 0;
    int code = uv_loop_init(&foreground.loop);
    if (code < 0)
        return error_system(err, code, "cannot start the event loop");
    start_handles(&foreground);
    struct target_query query = {
        .settings = &invocation->settings,
        .target = invocation->argument_count > 0 ? invocation->arguments[0] : NULL,
        .command = invocation->command,
        .on_selected = on_selected,
        .on_failed = on_not_found,
        .on_child = job->on_child != NULL ? on_child : NULL,
        .on_exit = on_command_exit,
        .context = &foreground,
    };
    foreground.search = select_target_start(&foreground.loop, &query, err);
    if (foreground.search == NULL)
        foreground_ended(&foreground, err);
    else
        foreground.command_runs = invocation->command != NULL;
    uv_run(&foreground.loop, UV_RUN_DEFAULT);
    uv_loop_close(&foreground.loop);
    *command_status = foreground.command_status;
    *err = foreground.failure;
    return err->code;
}
