/* What a target tells of itself. */
#include "base/units.h"
#include "daemon/collect/gc_stats.h"
#include "daemon/target/target_internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool target_describe_cpu_source(const struct target *target, struct error *note) {
    const char *start = "CPU samples come from the runtime, which can blame a method's caller.";
    if (target->settings.cpu_source == CPU_SOURCE_RUNTIME)
        error_set(note, -1, "%s With --cpu-source auto they come from the kernel, where it allows.", start);
    else if (target->cpu.refusal.code != 0)
        error_set(note, -1, "%s The kernel's are better, but %s.", start, target->cpu.refusal.text);
    else
        return false;
    return true;
}

static enum process_state state_of(const struct target *target) {
    if (target->stopped_ns != 0)
        return PROCESS_STOPPING;
    if (!target->has_listened)
        return PROCESS_ATTACHING;
    return target->settings.types != 0 ? PROCESS_PROFILING : PROCESS_IDLE;
}

static const char *reason_for(const struct target *target, enum process_state state) {
    if (state == PROCESS_STOPPING)
        return target->process_exited ? "the process has ended" : target->failure.text;
    if (state == PROCESS_ATTACHING)
        return "waiting for the runtime to start a session";
    return state == PROCESS_IDLE ? "no profile type is on" : "";
}

static void describe_costs(const struct target *target, struct process_status *status) {
    const struct budget *budget = &target->costs.budget;
    struct budget_input input = target_budget_input(target);
    double burst_share = (double)budget_burst_ns(budget, &input) / (double)input.burst_interval_ns;
    unsigned limited_types = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        unsigned wanted = status->types & PROFILE_BIT(type);
        bool is_limited = (plan_feeds(wanted, target->cpu.subscription != NULL) & budget->limited) != 0;
        limited_types |= is_limited ? wanted : 0;
        status->observed[type] = is_limited ? burst_share : wanted != 0;
    }
    status->overhead_percent = 100 * budget_cost(budget, &input);
    status->budget_percent = 100 * input.limit;
    if ((input.forced_feeds & budget->limited) != 0)
        process_status_note(
            status,
            "Over %" PRIu32 " threads have written events, and the runtime leaks 650 bytes for each that "
            "ends. To stop that, listening is limited from now on. Raise `max_traced_threads` to go on.",
            target->settings.max_traced_threads);
    if (limited_types != 0 && burst_share > 0)
        process_status_note(status, "To stay within the budget, %s is observed in bursts, %.1f%% of the time.",
                            profile_type_list(limited_types).text, 100 * burst_share);
    else if (limited_types != 0)
        process_status_note(status,
                            "%s is off: it does not fit the budget, and bursts are not safe before .NET 8. "
                            "Raise `overhead` to have it.",
                            profile_type_list(limited_types).text);
}

static void describe_runtime_faults(struct process_status *status) {
    const char *version = status->identity.runtime;
    if (text_starts_with(version, "3.1.") && strtol(version + strlen("3.1."), NULL, 10) < 5)
        process_status_note(status, "Before 3.1.5 this runtime leaks native memory while it is traced. "
                                    "Update it, or start the process with MALLOC_ARENA_MAX=2.");
}

static void describe_types(const struct target *target, struct process_status *status) {
    bool has_cpu = (status->types & PROFILE_BIT(PROFILE_CPU)) != 0;
    bool from_runtime = target->cpu.refusal.code != 0 || target->settings.cpu_source == CPU_SOURCE_RUNTIME;
    status->cpu_source = !has_cpu ? "none" : from_runtime ? "runtime" : "kernel";
    struct error note;
    if (has_cpu && target_describe_cpu_source(target, &note))
        process_status_note(status, "%s", note.text);
    if ((status->types & PROFILE_BIT(PROFILE_HEAP)) != 0)
        process_status_note(status,
                            "heap adds a pause to each background collection, of about 100 ms per GB of small objects. "
                            "The longest pause so far is %s.",
                            units_duration(status->gc.longest_pause_ns).text);
}

static void count_sessions(const struct target *target, struct process_status *status) {
    status->sessions_started = target->sessions.started;
    status->sessions_open = target_sessions_count_open(target);
    status->events = target->sessions.retired_events + target->cpu.samples;
    status->events_lost = target->sessions.events_lost;
    status->memory_bytes = sizeof *target + pipeline_bytes(target->pipeline);
    for (const struct held_session *held = target->sessions.list; held != NULL; held = held->next) {
        status->events += stream_totals(held->stream).events;
        status->memory_bytes += stream_totals(held->stream).memory_bytes;
    }
}

void target_read_status(const struct target *target, struct process_status *status) {
    *status = (struct process_status){
        .identity = target->candidate.identity,
        .state = state_of(target),
        .types = target->settings.types,
        .followed_ns = clock_monotonic() - target->started_ns,
        .windows = target->windows.finished,
        .stacks_overflowed = target->windows.stacks_overflowed,
        .gc = *gc_stats_totals(pipeline_context(target->pipeline)->gc),
        .allocated_bytes_per_second = target->windows.allocated_bytes_per_second,
    };
    text_copy(status->assembly, sizeof status->assembly, target->candidate.names.assembly);
    text_copy(status->program, sizeof status->program, target->candidate.names.program);
    text_copy(status->reason, sizeof status->reason, reason_for(target, status->state));
    memcpy(status->counts, target->windows.counts, sizeof status->counts);
    memcpy(status->values, target->windows.values, sizeof status->values);
    count_sessions(target, status);
    describe_types(target, status);
    describe_costs(target, status);
    describe_runtime_faults(status);
}
