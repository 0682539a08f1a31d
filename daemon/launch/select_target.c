#include "daemon/launch/select_target.h"

#include "base/buffer.h"
#include "base/log.h"
#include "daemon/discover/survey.h"
#include "daemon/launch/arrivals.h"
#include "daemon/launch/launch.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_CHOICES_SHOWN 8
#define FIRST_LOOK_MS 20        /* a program that cannot be held back is running meanwhile */
#define OLD_RUNTIME_WAIT_MS 500 /* a runtime that knows of ports has connected long before */

struct target_search {
    struct target_query query;
    bool answered;
    bool closed;
    struct survey survey;

    struct launch *launch;
    char command_pid[16];
    struct arrivals arrivals;
    struct ipc_endpoint *endpoint; /* of the runtime that was selected, if it came to the port */
    uv_timer_t timer;
};

static void answer(struct target_search *search, const struct candidate *candidate, const struct error *failure) {
    if (search->answered)
        return;
    search->answered = true;
    uv_timer_stop(&search->timer);
    if (candidate != NULL)
        search->query.on_selected(search->query.context, candidate);
    else
        search->query.on_failed(search->query.context, failure);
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
    struct target_search *search = context;
    struct survey survey = search->survey; /* the callbacks may close the search */
    search->survey = (struct survey){0};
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
        explain_none(search->query.target, &err);
    else if (reachable == 0)
        explain_unreachable(&survey.rows[0], &err);
    else if (reachable > 1)
        explain_several(&survey, reachable, &err);
    answer(search, err.code == 0 ? choice : NULL, &err);
    survey_clear(&survey);
}

static void look_for_old_runtime(uv_timer_t *timer);

/* .NET Core 3 has no ports, nor has Native AOT by default. They run at once, and are found as any other process is. */
static void on_command_surveyed(void *context) {
    struct target_search *search = context;
    const struct survey *survey = &search->survey;
    int code = survey->count == 1 ? survey->rows[0].problem.code : -ESRCH;
    bool is_silent = code == 0 && ipc_endpoint_is_silent(survey->rows[0].candidate.endpoint);
    if (is_silent)
        log_warn("a Native AOT program without a diagnostic socket cannot be held at its start, so its first moments "
                 "are missing");
    if (code == -ENOTSUP || is_silent || (code == 0 && survey->rows[0].candidate.version.major == 0)) {
        on_surveyed(search);
        return;
    }
    survey_clear(&search->survey);
    uv_timer_start(&search->timer, look_for_old_runtime, OLD_RUNTIME_WAIT_MS, 0);
}

static void look_for_old_runtime(uv_timer_t *timer) {
    struct target_search *search = timer->data;
    struct error err;
    if (survey_start(&search->survey, timer->loop, search->query.settings, search->command_pid, on_command_surveyed,
                     search, &err) < 0)
        answer(search, NULL, &err);
}

static void on_command_started(void *context, pid_t pid) {
    struct target_search *search = context;
    (void)snprintf(search->command_pid, sizeof search->command_pid, "%d", pid);
    if (search->arrivals.count == 0)
        uv_timer_start(&search->timer, look_for_old_runtime, FIRST_LOOK_MS, 0);
}

static void on_command_identified(void *context, struct ipc_endpoint *endpoint, const struct candidate *candidate,
                                  const struct error *failure) {
    struct target_search *search = context;
    if (candidate != NULL && !search->answered) {
        search->endpoint = ipc_endpoint_ref(candidate->endpoint);
        answer(search, candidate, NULL);
    } else if (candidate != NULL && search->query.on_child != NULL) {
        search->query.on_child(search->query.context, candidate);
    } else {
        launch_resume(search->launch, endpoint);
        if (failure != NULL && search->answered && !ipc_endpoint_is_gone(endpoint))
            log_warn("a process of the command is missing from the profile: %s", failure->text);
        answer(search, NULL, failure);
    }
}

static bool on_command_runtime(void *context, const struct ipc_port_runtime *runtime) {
    struct target_search *search = context;
    if ((search->answered || search->arrivals.count > 0) && search->query.on_child == NULL)
        return false;
    survey_clear(&search->survey);
    uv_timer_stop(&search->timer);
    struct error err;
    if (arrivals_add(&search->arrivals, runtime->endpoint, &err) == 0)
        return true;
    log_warn("a process of the command is missing from the profile: %s", err.text);
    return false;
}

static void on_command_exit(void *context, int status, const struct error *failure) {
    struct target_search *search = context;
    survey_clear(&search->survey);
    struct error err;
    if (failure == NULL)
        error_set(&err, -ESRCH,
                  "%s ended with status %d before any .NET runtime reported to us: it is not a .NET program, failed to "
                  "start, has diagnostics switched off (DOTNET_EnableDiagnostics=0), or is Native AOT and too brief",
                  search->query.command[0], status);
    answer(search, NULL, failure != NULL ? failure : &err);
    if (!search->closed && search->query.on_exit != NULL)
        search->query.on_exit(search->query.context, status);
}

static int start_command(struct target_search *search, struct error *err) {
    struct launch_listener listener = {.on_started = on_command_started,
                                       .on_runtime = on_command_runtime,
                                       .on_exit = on_command_exit,
                                       .context = search};
    search->arrivals = (struct arrivals){search->timer.loop, &search->query.settings->labels, on_command_identified,
                                         .context = search};
    search->launch = launch_start(search->timer.loop, search->query.command, &listener, err);
    return search->launch != NULL ? 0 : err->code;
}

struct target_search *select_target_start(uv_loop_t *loop, const struct target_query *query, struct error *err) {
    struct target_search *search = calloc(1, sizeof *search);
    if (search == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    search->query = *query;
    uv_timer_init(loop, &search->timer);
    search->timer.data = search;
    int code = query->command != NULL
                   ? start_command(search, err)
                   : survey_start(&search->survey, loop, query->settings, query->target, on_surveyed, search, err);
    if (code == 0)
        return search;
    select_target_close(search);
    return NULL;
}

void select_target_resume(struct target_search *search) {
    if (search != NULL && search->endpoint != NULL)
        launch_resume(search->launch, search->endpoint);
}

void select_target_release(struct target_search *search, const struct ipc_endpoint *child) {
    launch_resume(search->launch, child);
}

void select_target_signal(struct target_search *search, int signal_number) {
    if (search != NULL && search->launch != NULL)
        launch_signal(search->launch, signal_number);
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

void select_target_close(struct target_search *search) {
    if (search == NULL || search->closed)
        return;
    search->closed = true;
    survey_clear(&search->survey);
    arrivals_clear(&search->arrivals);
    launch_close(search->launch);
    ipc_endpoint_unref(search->endpoint);
    uv_close((uv_handle_t *)&search->timer, on_closed);
}
