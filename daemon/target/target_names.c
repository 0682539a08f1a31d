/* Gets a target's code named: rundowns for managed code, and the memory map and libraries for the rest. */
#include "daemon/symbols/native_loader.h"
#include "daemon/target/target_internal.h"

#define SURVEY_INTERVAL_NS (NS_PER_SECOND / 2)
#define REFRESH_INTERVAL_NS (NS_PER_SECOND / 4)
#define COMMAND_START_UP_NS (2 * NS_PER_SECOND)
#define LAST_RUNDOWN_PATIENCE_NS (5 * NS_PER_SECOND)

static const struct code_events *code_of(const struct target *target) {
    return &pipeline_context(target->pipeline)->code;
}

static void survey(struct target *target, int64_t now_ns) {
    target->names.surveyed_ns = now_ns;
    rundown_policy_begin_survey(&target->names.policy, code_of(target)->complete_rundown_ns,
                                symbols_has_map(code_of(target)->symbols));
    pipeline_name_pending(target->pipeline, rundown_policy_see, &target->names.policy);
}

static void start_rundown(struct target *target, int64_t now_ns) {
    struct target_names *names = &target->names;
    names->buffer_size = MAX(names->buffer_size, target->settings.rundown_buffer_size);
    names->requested_ns = now_ns;
    struct error ignored; /* it counts as an incomplete one */
    (void)target_sessions_open(target, (struct session_spec){.role = ROLE_RUNDOWN}, names->buffer_size, 0, &ignored);
}

/* The runtime cuts a rundown that outgrows its buffer, and does not say so. */
static void judge_rundown(struct target *target, int64_t now_ns) {
    struct target_names *names = &target->names;
    bool is_complete = code_of(target)->complete_rundown_ns >= names->requested_ns;
    names->requested_ns = 0;
    survey(target, now_ns);
    if (target->candidate.identity.runtime[0] == '\0')
        text_copy(target->candidate.identity.runtime, sizeof target->candidate.identity.runtime,
                  code_of(target)->runtime_version);
    if (!is_complete && names->buffer_size < target->settings.max_rundown_buffer_size) {
        names->buffer_size = MIN(2 * names->buffer_size, target->settings.max_rundown_buffer_size);
        names->has_had_last_rundown = false;
    } else {
        rundown_policy_back_off(&names->policy, target->candidate.version.major, now_ns);
    }
}

static bool wants_rundown(const struct target *target, int64_t now_ns) {
    bool is_starting_up = target->candidate.suspended && now_ns - target->started_ns < COMMAND_START_UP_NS;
    return target_is_running(target) && target->sessions.as_planned &&
           target_sessions_find(target, ROLE_MAIN) != NULL && !is_starting_up &&
           rundown_policy_is_due(&target->names.policy, now_ns);
}

static bool wants_last_rundown(const struct target *target, int64_t now_ns) {
    return target->stopped_ns != 0 && !target->process_exited && target->failure.code == 0 &&
           target->give_up_ns - now_ns >= LAST_RUNDOWN_PATIENCE_NS && !target->names.has_had_last_rundown &&
           rundown_policy_would_help(&target->names.policy);
}

static void on_refreshed(void *context) {
    struct target *target = context;
    target->names.refresh = NULL;
    survey(target, clock_monotonic());
    target_wake_at(target, 0);
}

static bool wants_refresh(const struct target *target, bool is_last_chance) {
    return target->candidate.proc_pid != 0 && !target->process_exited &&
           native_loader_is_wanted(code_of(target)->symbols, is_last_chance);
}

static void refresh(struct target *target, int64_t now_ns) {
    target->names.refreshed_before_ns = target->names.refreshed_ns;
    target->names.refreshed_ns = now_ns;
    target->names.refresh = native_loader_refresh(target->group->loader, target->candidate.proc_pid,
                                                  code_of(target)->symbols, on_refreshed, target);
}

void target_names_step(struct target *target, int64_t now_ns) {
    struct target_names *names = &target->names;
    if (names->requested_ns != 0 && target_sessions_find(target, ROLE_RUNDOWN) == NULL)
        judge_rundown(target, now_ns);
    else if (now_ns - names->surveyed_ns >= SURVEY_INTERVAL_NS)
        survey(target, now_ns);
    if (names->requested_ns == 0 && wants_rundown(target, now_ns))
        start_rundown(target, now_ns);
    if (names->refresh == NULL && now_ns - names->refreshed_ns >= REFRESH_INTERVAL_NS && wants_refresh(target, false))
        refresh(target, now_ns);
}

bool target_names_are_ready(struct target *target, int64_t closed_ns) {
    struct target_names *names = &target->names;
    if (names->requested_ns != 0 || names->refresh != NULL)
        return false;
    int64_t now_ns = clock_monotonic();
    survey(target, now_ns);
    /* One refresh finds a library in the map, and the next reads it. More are not worth a wait. */
    if (wants_refresh(target, true) && names->refreshed_before_ns < closed_ns) {
        refresh(target, now_ns);
    } else if (wants_rundown(target, now_ns) || wants_last_rundown(target, now_ns)) {
        names->has_had_last_rundown = target->stopped_ns != 0;
        start_rundown(target, now_ns);
        target_wake_at(target, 0);
    }
    return names->requested_ns == 0 && names->refresh == NULL;
}

void target_names_free(struct target *target) {
    native_refresh_cancel(target->names.refresh);
    rundown_policy_free(&target->names.policy);
}
