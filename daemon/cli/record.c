/* `dotprof record`: one window over a process, taken by ourselves or as a slice of the daemon's session. */
#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "daemon/api/client.h"
#include "daemon/cli/result_output.h"
#include "daemon/format/json_get.h"
#include "daemon/launch/follow.h"
#include "daemon/profile/profile.h"

#include <signal.h>
#include <stdio.h>

struct record {
    const struct invocation *invocation;
    int64_t started_ns;
    struct window_result *result;
    bool was_paused;
    int exit_status;
};

static void announce(struct record *record, const char *process) {
    const struct invocation *invocation = record->invocation;
    char end[64] = "until Ctrl-C";
    if (invocation->duration_ns > 0)
        snprintf(end, sizeof end, "for %s", units_duration(invocation->duration_ns).text);
    log_info("Recording %s of %s %s", profile_type_list(invocation->settings.types).text, process,
             invocation->command != NULL && invocation->duration_ns == 0 ? "until it ends" : end);
    record->started_ns = clock_monotonic();
}

static void on_listening(void *context, const struct process_status *status) {
    char process[256];
    snprintf(process, sizeof process, "%s (pid %d)", status->identity.service, status->identity.pid);
    announce(context, process);
}

static bool on_tick(void *context, const struct process_status *status) {
    const struct record *record = context;
    if (record->invocation->command != NULL)
        return true; /* the terminal is the command's */
    if (status->state == PROCESS_STOPPING)
        log_progress("Finishing...");
    else
        log_progress("%.1f s, %s events, %s lost", clock_seconds(clock_monotonic() - record->started_ns),
                     units_count((int64_t)status->events).text, units_count((int64_t)status->events_lost).text);
    return true;
}

static void on_window(void *context, struct window_result *result) {
    ((struct record *)context)->result = result;
}

static void before_suspend(void *context) {
    ((struct record *)context)->was_paused = true;
}

static void summarise(const struct window_result *result, uint64_t events_lost) {
    struct buffer seen = {0};
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (result->profiles[type] != NULL && !profile_is_unheard(result->profiles[type]))
            buffer_printf(&seen, "%s %s (%s), ", units_count(profile_total_count(result->profiles[type])).text,
                          profile_type_info(type)->counted, profile_type_info(type)->name);
    log_info("Recorded %s%s: %s%s events lost", units_duration(result->duration_ns).text,
             result->process_exited ? ", until the process ended" : "", buffer_text(&seen),
             units_count((int64_t)events_lost).text);
    buffer_free(&seen);
}

static bool is_unheard(const struct window_result *result) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (result->profiles[type] != NULL && !profile_is_unheard(result->profiles[type]))
            return false;
    return true;
}

static void write_result(struct record *record, uint64_t events_lost) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (record->result->profiles[type] != NULL)
            profile_edit_info(record->result->profiles[type])->is_whole_run =
                record->invocation->command != NULL && record->result->process_exited;
    summarise(record->result, events_lost);
    record->exit_status = result_output_write(record->invocation, record->result);
    if (is_unheard(record->result)) {
        log_error("nothing was recorded: dotprof could not listen to the process");
        record->exit_status = EXIT_STATUS_FAILED;
    }
}

static void on_ended(void *context, const struct process_status *status, const struct error *failure) {
    struct record *record = context;
    log_progress_clear();
    if (record->result == NULL) {
        if (failure == NULL)
            log_error("nothing was recorded: it was over before the session had started");
        return;
    }
    write_result(record, status->events_lost);
    if (record->invocation->every_allocation && (status->events_lost > 0 || record->was_paused)) {
        log_error("not every allocation was seen: %s", record->was_paused
                                                           ? "dotprof was suspended"
                                                           : "events were lost; raise --every-allocation-buffer-size");
        record->exit_status = EXIT_STATUS_FAILED;
    }
}

static int record_process(struct record *record, struct error *err) {
    struct provider_list providers = {0};
    if (record->invocation->providers != NULL &&
        provider_list_parse(&providers, record->invocation->providers, err) < 0)
        return err->code;
    struct follow_observer observer = {
        .on_listening = on_listening,
        .on_tick = on_tick,
        .on_window = on_window,
        .before_suspend = before_suspend,
        .on_ended = on_ended,
        .context = record,
        .providers = &providers,
        .with_children = !record->invocation->no_children,
    };
    struct follow_outcome outcome;
    int code = follow_run(record->invocation, &observer, &outcome, err);
    if (outcome.command_status != 0)
        record->exit_status = outcome.command_status;
    else if (code < 0)
        record->exit_status = code == -EINVAL ? EXIT_STATUS_USAGE : EXIT_STATUS_FAILED;
    return code;
}

static sigset_t interruptions(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

static enum control_wait on_slice_tick(void *context) {
    const struct record *record = context;
    log_progress("%.1f s", clock_seconds(clock_monotonic() - record->started_ns));
    sigset_t signals = interruptions();
    if (sigtimedwait(&signals, NULL, &(struct timespec){0}) < 0)
        return CONTROL_WAIT;
    sigprocmask(SIG_UNBLOCK, &signals, NULL); /* the next one ends us */
    return CONTROL_FINISH;
}

static int request_slice(struct record *record, struct control_client *client, struct error *err) {
    const struct invocation *invocation = record->invocation;
    struct control_slice slice = {invocation->arguments[0], invocation->settings.types, invocation->duration_ns,
                                  on_slice_tick, record};
    json_t *process = NULL;
    if (control_client_process(client, slice.target, &process, err) < 0)
        return err->code;
    sigset_t signals = interruptions();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    char name[256];
    snprintf(name, sizeof name, "%s (pid %lld) through the daemon", get_text(process, "service"),
             get_count(process, "pid"));
    json_decref(process);
    announce(record, name);
    int code = control_client_slice(client, &slice, &record->result, err);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    log_progress_clear();
    return code;
}

static int record_through_daemon(struct record *record, struct error *err) {
    struct control_client *client = NULL;
    int code = control_client_open(&record->invocation->settings, &client, err);
    if (code == 0)
        code = request_slice(record, client, err);
    control_client_close(client);
    if (record->result == NULL)
        return code;
    uint64_t events_lost = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        const struct profile *profile = record->result->profiles[type];
        if (profile != NULL && profile_get_info(profile)->events_lost > events_lost)
            events_lost = profile_get_info(profile)->events_lost;
    }
    write_result(record, events_lost);
    return 0;
}

int command_record(const struct invocation *invocation) {
    int status = result_output_check(invocation);
    if (status != EXIT_STATUS_DONE)
        return status;
    struct record record = {invocation, .exit_status = EXIT_STATUS_FAILED};
    struct error err;
    if ((invocation->use_daemon ? record_through_daemon(&record, &err) : record_process(&record, &err)) < 0)
        log_error("%s", err.text);
    window_result_free(record.result);
    return record.exit_status;
}
