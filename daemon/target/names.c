#include "daemon/target/names.h"

#include "base/clock.h"
#include "base/runtime_traits.h"
#include "daemon/session/rundown_policy.h"
#include "daemon/symbols/symbols_map.h"
#include "daemon/target/lines.h"

#include <stdlib.h>
#include <string.h>

#define SURVEY_INTERVAL_NS (NS_PER_SECOND / 2)
#define REFRESH_INTERVAL_NS (NS_PER_SECOND / 4)
#define COMMAND_START_UP_NS (2 * NS_PER_SECOND)
#define START_UP_REFRESH_INTERVAL_NS (15 * NS_PER_MS)
#define ROOM_RETRY_NS (2 * NS_PER_SECOND) /* a look that finds no room costs the process nothing */
#define LAST_RUNDOWN_PATIENCE_NS (5 * NS_PER_SECOND)

/* How many a window waits for. One refresh finds a library in the map, and the next reads it. But samples that wait to
 * be unwound come later, and may be the first in their library. */
enum { REFRESHES_FOR_MAP = 2, REFRESHES_FOR_FILES = 5 };

static const char COLLECTIBLE_PROBLEM[] =
    "Some methods have no name. The process has collectible assemblies, and a runtime can crash if it lists its "
    "methods while it unloads one. Set unsafe_rundown to accept that risk.";
static const char ROOM_PROBLEM[] = "Some methods have no name. The process is too near a limit on its memory, threads "
                                   "or descriptors to list them, so that is put off.";
static const char BUFFER_PROBLEM[] = "Some methods have no name, because the runtime's list of them did not fit its "
                                     "buffer. Raise max_rundown_buffer_size, or the process's memory limit.";
static const char ENDED_PROBLEM[] = "Some methods have no name, because the process ended before it could list them.";
static const char OVERLONG_PROBLEM[] =
    "Some methods have no name, because the runtime cannot send one of more than 32,000 characters.";

struct names {
    const struct target_context *context;
    struct engine *engine;
    struct native_loader *loader;
    struct lines *lines;
    struct rundown_policy policy;
    struct rundown_request request; /* the latest */
    bool is_rundown_pending;
    bool is_map_silent; /* at the latest look */
    bool has_hurried;   /* the latest rundown came without a pause */
    bool accepted_risk; /* the setting, as last seen */
    bool has_had_last_rundown;
    bool has_given_up_maps; /* to make the rundown fit its buffer */
    bool lacks_maps;        /* of the methods that a rundown listed */
    const char *problem;
    int64_t surveyed_ns;
    struct native_refresh *refresh;
    int64_t refreshed_ns[REFRESHES_FOR_FILES]; /* the latest first */
};

struct names *names_new(const struct target_context *context, struct engine *engine, struct native_loader *loader) {
    struct names *names = malloc(sizeof *names);
    if (names == NULL)
        return NULL;
    *names = (struct names){context, engine, .loader = loader,
                            .lines = lines_new(context, native_loader_debug_cache(loader))};
    const struct settings *settings = &context->settings;
    native_loader_use_server(loader, &(struct symbol_server_options){settings->symbol_server, settings->state_dir,
                                                                     settings->symbol_cache_size});
    struct debug_folders folders = {.count = settings->pdb_dirs.count};
    _Static_assert(sizeof folders.items == sizeof settings->pdb_dirs.items, "they are copied whole");
    memcpy(folders.items, settings->pdb_dirs.items, sizeof folders.items);
    native_loader_use_folders(loader, &folders);
    if (names->lines != NULL)
        return names;
    free(names);
    return NULL;
}

void names_free(struct names *names) {
    if (names == NULL)
        return;
    native_refresh_cancel(names->refresh);
    lines_free(names->lines);
    rundown_policy_free(&names->policy);
    free(names);
}

void names_describe(const struct names *names, struct process_status *status) {
    lines_describe(names->lines, status);
    if (names->lacks_maps)
        process_status_note(status, "Methods compiled before attaching show all their lines as one range. The process "
                                    "has too little memory left to list more.");
}

static const struct code_events *code_of(const struct names *names) {
    return &pipeline_context(names->context->pipeline)->code;
}

/* A Native AOT program has its names in its file, and is asked for none. */
static bool has_rundowns(const struct names *names) {
    return names->context->candidate.aot == NULL;
}

const char *names_problem(const struct names *names) {
    if (!has_rundowns(names))
        return NULL;
    if (rundown_policy_would_help(&names->policy) && names->problem != NULL)
        return names->problem;
    if (names->context->phase.process_exited && !names->context->candidate.suspended &&
        rundown_policy_lacks_jitted(&names->policy))
        return ENDED_PROBLEM;
    return code_of(names)->lacks_overlong ? OVERLONG_PROBLEM : NULL;
}

static const struct runtime_traits *traits_of(const struct names *names) {
    return runtime_traits(names->context->candidate.version.major);
}

static bool is_starting_up(const struct names *names, int64_t now_ns) {
    return names->context->candidate.suspended && now_ns - names->context->phase.started_ns < COMMAND_START_UP_NS;
}

static void survey(struct names *names, int64_t now_ns) {
    const struct code_events *code = code_of(names);
    names->surveyed_ns = now_ns;
    rundown_policy_begin_survey(&names->policy, code->complete_rundown_ns, code->jitted_rundown_ns,
                                symbols_has_map(code->symbols));
    bool has_heard_all = names->context->candidate.suspended && names->policy.names_lost_ns == 0;
    bool lacks_jitted =
        code->lacks_overlong || (!has_heard_all && code->jitted_rundown_ns <= names->policy.names_lost_ns);
    symbols_lack_jitted(code->symbols, lacks_jitted && has_rundowns(names));
    pipeline_name_pending(names->context->pipeline, rundown_policy_see, &names->policy);
}

/* Rundowns */

static struct rundown_request request_of(const struct names *names, bool is_urgent, int64_t now_ns) {
    const struct target_context *context = names->context;
    const struct target_phase *phase = &context->phase;
    struct collectible_watch watch = {
        .runtime_major = context->candidate.version.major,
        .accepts_risk = context->settings.unsafe_rundown,
        .seen_ns = code_of(names)->collectible_ns,
        .watched_ns = MIN(phase->merged_ns, phase->stopped_ns != 0 ? phase->stopped_ns : NEVER) -
                      MAX(names->policy.names_lost_ns, phase->started_ns),
        .is_urgent = is_urgent,
    };
    struct rundown_request request = rundown_policy_request(&names->policy, &watch, now_ns);
    request.buffer_bytes = MAX(names->request.buffer_bytes, context->settings.rundown_buffer_size);
    request.wants_il_maps = !names->has_given_up_maps;
    return request;
}

/* Returns false if it is worth waiting a moment for the events to show that it is safe. */
static bool try_rundown(struct names *names, bool is_urgent, int64_t now_ns) {
    struct rundown_request request = request_of(names, is_urgent, now_ns);
    bool needs_proof = request.jitted == JITTED_IF_MAP_IS_CLEAR && names->is_map_silent;
    bool has_seen_collectible = code_of(names)->collectible_ns != 0;
    if (traits_of(names)->chooses_rundown) {
        request.wants_precompiled |= needs_proof;
    } else if (needs_proof && !has_seen_collectible) {
        return false;
    } else {
        request.wants_precompiled = false;
    }
    if (!request.wants_precompiled && (request.jitted == JITTED_NOT_LISTED || needs_proof)) {
        names->problem = COLLECTIBLE_PROBLEM;
        return true;
    }
    names->request = request;
    names->is_rundown_pending = true;
    engine_start_rundown(names->engine, &request, now_ns);
    return true;
}

/* The runtime cuts a rundown that outgrows its buffer, and does not say so. Returns whether to try again at once. */
static bool judge_outcome(struct names *names, const struct session_outcome *outcome) {
    const struct admission *admission = &outcome->admission;
    bool was_cut = outcome->failure.code == 0 && code_of(names)->complete_rundown_ns < outcome->requested_ns;
    uint64_t largest = names->context->settings.max_rundown_buffer_size;
    if (was_cut && !admission->is_buffer_cut && names->request.buffer_bytes < largest) {
        names->request.buffer_bytes = MIN(2 * names->request.buffer_bytes, largest);
        return true;
    }
    if (was_cut && admission->has_il_maps) {
        names->has_given_up_maps = true;
        return true;
    }
    if (was_cut || outcome->failure.code == -EBUSY) {
        names->problem = was_cut ? BUFFER_PROBLEM : ROOM_PROBLEM;
        return false;
    }
    bool lacks_jitted =
        !admission->lists_jitted && (rundown_policy_lacks_jitted(&names->policy) || !traits_of(names)->chooses_rundown);
    if (admission->lists_jitted && outcome->failure.code == 0)
        names->lacks_maps = traits_of(names)->chooses_rundown && !admission->has_il_maps;
    bool is_unsafe = admission->map_warns || code_of(names)->collectible_ns != 0;
    names->problem = lacks_jitted && is_unsafe ? COLLECTIBLE_PROBLEM : NULL;
    names->is_map_silent = admission->map_is_silent;
    names->has_hurried = lacks_jitted && names->is_map_silent && !names->has_hurried;
    return names->has_hurried;
}

static void judge_rundown(struct names *names, int64_t now_ns) {
    names->is_rundown_pending = false;
    survey(names, now_ns);
    if (judge_outcome(names, &engine_state(names->engine)->rundown))
        names->has_had_last_rundown = false;
    else if (engine_state(names->engine)->rundown.failure.code == -EBUSY)
        names->policy.backoff.until_ns = now_ns + ROOM_RETRY_NS;
    else
        rundown_policy_back_off(&names->policy, names->context->candidate.version.major, now_ns);
}

static bool may_run_down(const struct names *names) {
    const struct engine_state *sessions = engine_state(names->engine);
    return has_rundowns(names) && target_is_running(names->context) && sessions->is_settled && sessions->hears_names &&
           !sessions->is_halting;
}

static bool wants_rundown(const struct names *names, int64_t now_ns) {
    return may_run_down(names) && !is_starting_up(names, now_ns) && rundown_policy_is_due(&names->policy, now_ns);
}

static bool wants_last_rundown(const struct names *names, int64_t now_ns) {
    const struct target_phase *phase = &names->context->phase;
    return has_rundowns(names) && phase->stopped_ns != 0 && !phase->process_exited && phase->failure.code == 0 &&
           engine_totals(names->engine).sessions_started > 0 &&
           phase->give_up_ns - now_ns >= LAST_RUNDOWN_PATIENCE_NS && !names->has_had_last_rundown &&
           rundown_policy_would_help(&names->policy);
}

int64_t names_next_rundown_ns(const struct names *names) {
    if (!may_run_down(names) || !rundown_policy_would_help(&names->policy) || names->problem != NULL)
        return NEVER;
    const struct target_context *context = names->context;
    return MAX(names->policy.backoff.until_ns,
               context->candidate.suspended ? context->phase.started_ns + COMMAND_START_UP_NS : 0);
}

/* The memory map and files */

static void on_refreshed(void *context) {
    struct names *names = context;
    names->refresh = NULL;
    names->surveyed_ns = 0;
    names->context->wake(names->context->target);
}

static bool wants_refresh(const struct names *names, bool is_last_chance) {
    return names->context->candidate.proc_pid != 0 && native_loader_is_wanted(code_of(names)->symbols, is_last_chance);
}

static void refresh(struct names *names, int64_t now_ns) {
    memmove(names->refreshed_ns + 1, names->refreshed_ns, sizeof names->refreshed_ns - sizeof *names->refreshed_ns);
    names->refreshed_ns[0] = now_ns;
    names->refresh = native_loader_refresh(names->loader, names->context->candidate.proc_pid, code_of(names)->symbols,
                                           on_refreshed, names);
}

/* A short command's map must be read in time: to unwind its stacks, and to name it from its files where it can have no
 * safe rundown at its exit. */
static bool races_with_exit(const struct names *names, int64_t now_ns) {
    const struct target_context *context = names->context;
    return is_starting_up(names, now_ns) && (context->one_window || !traits_of(names)->chooses_rundown) &&
           target_is_running(context) && context->candidate.proc_pid != 0;
}

static void step_refresh(struct names *names, int64_t now_ns) {
    bool is_racing = races_with_exit(names, now_ns);
    int64_t interval_ns = is_racing ? START_UP_REFRESH_INTERVAL_NS : REFRESH_INTERVAL_NS;
    if (names->refresh == NULL && now_ns - names->refreshed_ns[0] >= interval_ns &&
        (is_racing || wants_refresh(names, false)))
        refresh(names, now_ns);
}

int64_t names_step(struct names *names, int64_t now_ns) {
    const struct engine_state *sessions = engine_state(names->engine);
    rundown_policy_lose_names(&names->policy, sessions->names_lost_ns);
    if (names->context->settings.unsafe_rundown && !names->accepted_risk)
        names->policy.backoff = (struct backoff){0};
    names->accepted_risk = names->context->settings.unsafe_rundown;
    if (names->is_rundown_pending && !sessions->rundown.is_pending)
        judge_rundown(names, now_ns);
    else if (now_ns - names->surveyed_ns >= SURVEY_INTERVAL_NS)
        survey(names, now_ns);
    if (!names->is_rundown_pending && wants_rundown(names, now_ns))
        (void)try_rundown(names, false, now_ns);
    step_refresh(names, now_ns);
    if (lines_step(names->lines, now_ns))
        survey(names, now_ns);
    return races_with_exit(names, now_ns) ? now_ns + START_UP_REFRESH_INTERVAL_NS : NEVER;
}

bool names_are_coming(const struct names *names) {
    return names->is_rundown_pending;
}

bool names_are_ready(struct names *names, int64_t seen_ns, int64_t now_ns) {
    if (names->is_rundown_pending || names->refresh != NULL)
        return false;
    survey(names, now_ns);
    bool is_waiting = false;
    size_t refreshes = symbols_file_is_wanted(code_of(names)->symbols) ? REFRESHES_FOR_FILES : REFRESHES_FOR_MAP;
    if (wants_refresh(names, true) && names->refreshed_ns[refreshes - 1] < seen_ns) {
        refresh(names, now_ns);
    } else if (wants_rundown(names, now_ns)) {
        is_waiting = !try_rundown(names, true, now_ns);
    } else if (wants_last_rundown(names, now_ns)) {
        names->has_had_last_rundown = true;
        (void)try_rundown(names, true, now_ns);
    }
    is_waiting |= names->context->phase.stopped_ns != 0 && native_loader_is_fetching(names->loader);
    return lines_are_ready(names->lines, now_ns) && !is_waiting && !names->is_rundown_pending && names->refresh == NULL;
}
