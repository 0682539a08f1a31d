#include "daemon/launch/select_target.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "daemon/discover/identify.h"
#include "daemon/discover/survey.h"
#include "daemon/launch/launch.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_CHOICES_SHOWN 8
#define IDENTIFY_TIMEOUT_MS 10000
#define OLD_RUNTIME_WAIT_MS 500 /* a runtime that knows of ports has connected long before */

struct target_selection {
    struct target_query query;
    bool answered;
    bool closed;
    struct survey survey;

    struct launch *launch;
    char command_pid[16];
    struct ipc_endpoint *endpoint;
    struct identification *identification;
    uv_timer_t timer;
};

static void answer(struct target_selection *selection, const struct candidate *candidate, const struct error *failure) {
    if (selection->answered)
        return;
    selection->answered = true;
    uv_timer_stop(&selection->timer);
    if (candidate != NULL)
        selection->query.on_selected(selection->query.context, candidate);
    else
        selection->query.on_failed(selection->query.context, failure);
}

static void explain_none(const char *target, struct error *err) {
    pid_t pid = target != NULL ? candidate_parse_pid(target) : 0;
    if (target == NULL)
        error_set(err, -ESRCH, "no .NET process is running: start one, or let dotprof start it with `-- COMMAND`");
    else if (pid == 0)
        error_set(err, -ESRCH, "no .NET process is named \"%s\": `dotprof ps` lists those that run", target);
    else if (getpgid(pid) >= 0)
        error_set(err, -ESRCH,
                  "%d is a thread, a process that has ended, or one that /proc hides from us: `dotprof ps` lists the "
                  ".NET processes",
                  pid);
    else
        error_set(err, -ESRCH, "no process has the pid %d: `dotprof ps` lists the .NET processes", pid);
}

static void explain_unreachable(const struct survey_row *row, struct error *err) {
    const struct candidate *process = &row->candidate;
    if (*process->names.service != '\0')
        error_set(err, row->problem.code, "cannot profile pid %d (%s): %s", process->identity.pid,
                  process->names.service, row->problem.text);
    else
        error_set(err, row->problem.code, "cannot profile pid %d: %s", process->identity.pid, row->problem.text);
}

static void explain_several(const struct survey *survey, size_t reachable, struct error *err) {
    struct buffer choices = {0};
    for (size_t i = 0, shown = 0; i < survey->count && shown < MAX_CHOICES_SHOWN; i++)
        if (survey->rows[i].problem.code == 0)
            buffer_printf(&choices, "%s%d (%.32s)", shown++ > 0 ? ", " : "", survey->rows[i].candidate.identity.pid,
                          survey->rows[i].candidate.identity.service);
    error_set(err, -EINVAL, "%zu .NET processes fit: %s%s; give the pid or the name of one", reachable,
              buffer_text(&choices), reachable > MAX_CHOICES_SHOWN ? " and more" : "");
    buffer_free(&choices);
}

static void on_surveyed(void *context) {
    struct target_selection *selection = context;
    struct survey survey = selection->survey; /* the callbacks may close the selection */
    selection->survey = (struct survey){0};
    const struct candidate *choice = NULL;
    size_t reachable = 0;
    for (size_t i = 0; i < survey.count; i++) {
        if (survey.rows[i].problem.code == 0) {
            choice = &survey.rows[i].candidate;
            reachable++;
        }
    }
    struct error err = {0};
    if (survey.incomplete)
        error_out_of_memory(&err);
    else if (survey.count == 0)
        explain_none(selection->query.target, &err);
    else if (reachable == 0)
        explain_unreachable(&survey.rows[0], &err);
    else if (reachable > 1)
        explain_several(&survey, reachable, &err);
    answer(selection, err.code == 0 ? choice : NULL, &err);
    survey_clear(&survey);
}

static void look_for_old_runtime(uv_timer_t *timer);

/* .NET Core 3 has no ports, so it runs at once, and is found as any other process is. */
static void on_command_surveyed(void *context) {
    struct target_selection *selection = context;
    const struct survey *survey = &selection->survey;
    int code = survey->count == 1 ? survey->rows[0].problem.code : -ESRCH;
    if (code == -ENOTSUP || (code == 0 && survey->rows[0].candidate.version.major == 0)) {
        on_surveyed(selection);
        return;
    }
    survey_clear(&selection->survey);
    uv_timer_start(&selection->timer, look_for_old_runtime, OLD_RUNTIME_WAIT_MS, 0);
}

static void look_for_old_runtime(uv_timer_t *timer) {
    struct target_selection *selection = timer->data;
    struct error err;
    if (survey_start(&selection->survey, timer->loop, selection->query.settings, selection->command_pid,
                     on_command_surveyed, selection, &err) < 0)
        answer(selection, NULL, &err);
}

static void on_command_started(void *context, pid_t pid) {
    struct target_selection *selection = context;
    (void)snprintf(selection->command_pid, sizeof selection->command_pid, "%d", pid);
    if (selection->endpoint == NULL)
        uv_timer_start(&selection->timer, look_for_old_runtime, OLD_RUNTIME_WAIT_MS, 0);
}

static void on_command_identified(void *context, const struct identified *process, const struct error *failure) {
    struct target_selection *selection = context;
    selection->identification = NULL;
    if (process == NULL || selection->answered) {
        launch_resume(selection->launch);
        answer(selection, NULL, failure);
        return;
    }
    struct candidate candidate;
    identify_make_candidate(process, selection->endpoint, &selection->query.settings->labels, &candidate);
    candidate.id = 1;
    candidate.suspended = true;
    answer(selection, &candidate, NULL);
}

static void identify_command(uv_timer_t *timer) {
    struct target_selection *selection = timer->data;
    struct identify_call call = {.loop = timer->loop,
                                 .endpoint = selection->endpoint,
                                 .timeout_ms = IDENTIFY_TIMEOUT_MS,
                                 .on_done = on_command_identified,
                                 .context = selection};
    struct error err;
    selection->identification = identify_start(&call, &(struct process_facts){0}, &err);
    if (selection->identification == NULL)
        on_command_identified(selection, NULL, &err);
}

static void on_command_runtime(void *context, const struct ipc_port_runtime *runtime) {
    struct target_selection *selection = context;
    survey_clear(&selection->survey);
    selection->endpoint = ipc_endpoint_ref(runtime->endpoint);
    uv_timer_start(&selection->timer, identify_command, 0, 0); /* a failure must not be told from inside the port */
}

static void on_command_exit(void *context, int status, const struct error *failure) {
    struct target_selection *selection = context;
    survey_clear(&selection->survey);
    struct error err;
    if (failure == NULL)
        error_set(&err, -ESRCH,
                  "%s ended with status %d before any .NET runtime reported to us: it is not a .NET program, failed to "
                  "start, or has diagnostics switched off (DOTNET_EnableDiagnostics=0)",
                  selection->query.command[0], status);
    answer(selection, NULL, failure != NULL ? failure : &err);
    if (!selection->closed && selection->query.on_exit != NULL)
        selection->query.on_exit(selection->query.context, status);
}

static int start_command(struct target_selection *selection, struct error *err) {
    struct launch_listener listener = {.on_started = on_command_started,
                                       .on_runtime = on_command_runtime,
                                       .on_exit = on_command_exit,
                                       .context = selection};
    selection->launch = launch_start(selection->timer.loop, selection->query.command, &listener, err);
    return selection->launch != NULL ? 0 : err->code;
}

struct target_selection *select_target_start(uv_loop_t *loop, const struct target_query *query, struct error *err) {
    struct target_selection *selection = calloc(1, sizeof *selection);
    if (selection == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    selection->query = *query;
    uv_timer_init(loop, &selection->timer);
    selection->timer.data = selection;
    int code = query->command != NULL ? start_command(selection, err)
                                      : survey_start(&selection->survey, loop, query->settings, query->target,
                                                     on_surveyed, selection, err);
    if (code == 0)
        return selection;
    select_target_close(selection);
    return NULL;
}

void select_target_resume(struct target_selection *selection) {
    if (selection != NULL && selection->launch != NULL)
        launch_resume(selection->launch);
}

void select_target_signal(struct target_selection *selection, int signal_number) {
    if (selection != NULL && selection->launch != NULL)
        launch_signal(selection->launch, signal_number);
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

void select_target_close(struct target_selection *selection) {
    if (selection == NULL || selection->closed)
        return;
    selection->closed = true;
    survey_clear(&selection->survey);
    identify_cancel(selection->identification);
    launch_close(selection->launch);
    ipc_endpoint_unref(selection->endpoint);
    uv_close((uv_handle_t *)&selection->timer, on_closed);
}
