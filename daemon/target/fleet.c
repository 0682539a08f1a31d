#include "daemon/target/fleet.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/discover/discovery.h"
#include "daemon/symbols/native_loader.h"

#include <stdlib.h>
#include <string.h>

#define RETRY_CHECK_MS 500
#define FIRST_BACK_OFF_NS (2 * NS_PER_SECOND)
#define LONGEST_BACK_OFF_NS (10 * NS_PER_MINUTE)
#define SMALLEST_ALLOWANCE_BYTES (4 * MIB)
#define NEW_TARGET_BYTES (512 * KIB)
#define SHORT_LIFE_NS (10 * NS_PER_SECOND)
#define LEAVING_PATIENCE_NS (4 * NS_PER_SECOND)

struct member {
    struct member *next;
    struct fleet *fleet;
    struct candidate candidate; /* with no endpoint if the process is unreachable */
    struct target *target;      /* NULL while it waits */
    struct life *life;          /* or NULL */
    bool is_gone;
    struct error problem; /* why it has no target; code 0 while it merely waits for a place */
    struct backoff retry;
    uint64_t allowance_bytes;  /* its part of the memory */
    bool is_evicted;           /* its target has been stopped to free memory */
    uint64_t earlier_sessions; /* of the targets that it has had before */
    uint64_t earlier_windows;
    struct setting_list *assignments; /* from `set`, the latest for each key; or NULL */
    int64_t standstill_end_ns;
    uint64_t standstill_key;
};

struct fleet {
    struct fleet_options options;
    struct settings settings;
    struct target_group *group;
    struct discovery *discovery;
    struct lives *lives;
    struct member *members;
    size_t followed;
    uint64_t memory_limit_bytes;
    uint64_t memory_bytes; /* at the last count */
    uv_timer_t retry;
    void (*on_closed)(void *context); /* set once it is closing */
};

static int settings_for(const struct member *member, const struct setting_list *assignments, struct settings *settings,
                        struct error *err) {
    *settings = member->fleet->settings;
    settings->memory_limit = member->allowance_bytes;
    for (size_t i = 0; assignments != NULL && i < assignments->count; i++) {
        char key[SETTINGS_ITEM_SIZE];
        char *value = strchr(memcpy(key, assignments->items[i], sizeof key), '=');
        if (value == NULL)
            return error_set(err, -EINVAL, "\"%s\" is not KEY=VALUE", key);
        *value++ = '\0';
        if (settings_set_for_process(settings, key, value, err) < 0)
            return err->code;
    }
    return 0;
}

static void remove_member(struct member *member) {
    struct member **link = &member->fleet->members;
    while (*link != member)
        link = &(*link)->next;
    *link = member->next;
    life_release(member->life, member->life != NULL && ipc_endpoint_is_gone(member->candidate.endpoint));
    ipc_endpoint_unref(member->candidate.endpoint);
    free(member->assignments);
    free(member);
}

static void on_retry_closed(uv_handle_t *handle) {
    struct fleet *fleet = handle->data;
    while (fleet->members != NULL)
        remove_member(fleet->members);
    lives_close(fleet->lives);
    discovery_close(fleet->discovery);
    target_group_close(fleet->group);
    if (fleet->on_closed != NULL)
        fleet->on_closed(fleet->options.context);
    free(fleet);
}

static void close_if_done(struct fleet *fleet) {
    if (fleet->on_closed != NULL && fleet->followed == 0 && !uv_is_closing((uv_handle_t *)&fleet->retry))
        uv_close((uv_handle_t *)&fleet->retry, on_retry_closed);
}

static void back_off(struct member *member, int64_t followed_ns) {
    if (followed_ns > LONGEST_BACK_OFF_NS)
        member->retry = (struct backoff){0};
    backoff_extend(&member->retry, clock_monotonic(), FIRST_BACK_OFF_NS, LONGEST_BACK_OFF_NS);
}

static void on_listening(void *context) {
    const struct process_identity *process = &((const struct member *)context)->candidate.identity;
    log_info("following %s (pid %d)", process->service, process->pid);
}

static void on_window(void *context, struct window_result *result) {
    const struct fleet *fleet = ((const struct member *)context)->fleet;
    fleet->options.on_window(fleet->options.context, result);
}

static void on_ended(void *context, const struct error *failure) {
    struct member *member = context;
    struct fleet *fleet = member->fleet;
    struct process_status status;
    target_read_status(member->target, &status);
    life_hear_end(member->life, target_stream_end(member->target));
    member->target = NULL;
    member->earlier_sessions += status.sessions_started;
    member->earlier_windows += status.windows;
    fleet->followed--;
    back_off(member, status.followed_ns);
    if (failure != NULL) {
        member->problem = *failure;
        log_warn("%s (pid %d): %s", status.identity.service, status.identity.pid, failure->text);
    } else {
        error_set(&member->problem, -ECONNRESET, "its session has ended");
        log_info("left %s (pid %d)", status.identity.service, status.identity.pid);
    }
    if (member->is_gone)
        remove_member(member);
    close_if_done(fleet);
}

/* An equal part, or more while the others leave it free. */
static uint64_t allowance_for(const struct fleet *fleet, uint64_t used_bytes) {
    uint64_t free_bytes = fleet->memory_limit_bytes - MIN(fleet->memory_limit_bytes, fleet->memory_bytes);
    uint64_t equal_bytes = fleet->memory_limit_bytes / MAX(fleet->followed, 1);
    return MAX(MAX(equal_bytes, (used_bytes + free_bytes) / 2), SMALLEST_ALLOWANCE_BYTES);
}

static bool has_memory_for_another(const struct fleet *fleet) {
    return fleet->memory_bytes + NEW_TARGET_BYTES <= fleet->memory_limit_bytes / 4 * 3;
}

static void follow_if_due(struct member *member) {
    struct fleet *fleet = member->fleet;
    if (member->target != NULL || member->candidate.endpoint == NULL || fleet->on_closed != NULL ||
        !backoff_is_over(&member->retry, clock_monotonic()) || clock_monotonic() < member->standstill_end_ns)
        return;
    member->problem.code = 0;
    if (fleet->followed >= fleet->settings.max_processes || !has_memory_for_another(fleet))
        return;
    member->allowance_bytes = allowance_for(fleet, 0);
    member->is_evicted = false;
    fleet->memory_bytes += NEW_TARGET_BYTES;
    struct settings settings;
    struct target_options options = {.settings = &settings, .candidate = &member->candidate};
    struct target_listener listener = {on_listening, on_window, on_ended, member};
    if (settings_for(member, member->assignments, &settings, &member->problem) == 0)
        member->target = target_start(fleet->group, &options, &listener, &member->problem);
    if (member->target != NULL)
        fleet->followed++;
    else
        back_off(member, 0);
}

static void configure_member(struct member *member) {
    struct settings own;
    struct error ignored; /* fleet_set has accepted the assignments */
    if (member->target != NULL && settings_for(member, member->assignments, &own, &ignored) == 0)
        target_configure(member->target, &own);
}

/* Returns the one that uses most, of those that are not leaving already. */
static struct member *count_memory(struct fleet *fleet) {
    struct member *largest = NULL;
    size_t largest_bytes = 0;
    fleet->memory_bytes = 0;
    for (struct member *member = fleet->members; member != NULL; member = member->next) {
        size_t bytes = member->target != NULL && !member->is_evicted ? target_memory_bytes(member->target) : 0;
        fleet->memory_bytes += bytes;
        largest = bytes > largest_bytes ? member : largest;
        largest_bytes = MAX(largest_bytes, bytes);
    }
    return largest;
}

static void share_memory(struct fleet *fleet) {
    struct error failure;
    for (struct member *largest;
         (largest = count_memory(fleet)) != NULL && fleet->memory_bytes > fleet->memory_limit_bytes;) {
        error_set(&failure, -ENOMEM, "it takes most of the daemon's memory, which is used up; raise memory_limit");
        largest->is_evicted = true;
        target_fail(largest->target, &failure);
    }
    for (struct member *member = fleet->members; member != NULL; member = member->next) {
        uint64_t bytes = member->target != NULL ? allowance_for(fleet, target_memory_bytes(member->target)) : 0;
        if (bytes > member->allowance_bytes / 4 * 5 || bytes < member->allowance_bytes / 4 * 3) {
            member->allowance_bytes = bytes;
            configure_member(member);
        }
    }
}

static void on_retry(uv_timer_t *timer) {
    struct fleet *fleet = timer->data;
    lives_step(fleet->lives);
    share_memory(fleet);
    for (struct member *member = fleet->members; member != NULL; member = member->next)
        follow_if_due(member);
}

static struct member *find_member(const struct fleet *fleet, uint64_t id) {
    struct member *member = fleet->members;
    while (member != NULL && member->candidate.id != id)
        member = member->next;
    return member;
}

static struct member *add_member(struct fleet *fleet, const struct candidate *candidate) {
    struct member *member = malloc(sizeof *member);
    if (member == NULL) {
        log_warn("pid %d is not followed: out of memory", candidate->identity.pid);
        return NULL;
    }
    *member = (struct member){.fleet = fleet, .candidate = *candidate};
    struct member **link = &fleet->members;
    while (*link != NULL)
        link = &(*link)->next;
    return *link = member;
}

static void on_found(void *context, const struct candidate *candidate) {
    struct member *member = add_member(context, candidate);
    if (member == NULL)
        return;
    ipc_endpoint_ref(candidate->endpoint);
    member->life = lives_add_found(member->fleet->lives, candidate);
    follow_if_due(member);
}

static void on_newcomer(void *context, const struct candidate *candidate, struct exit_watch *watch) {
    lives_add_newcomer(((struct fleet *)context)->lives, candidate, watch);
}

static void label_with_version(const struct fleet *fleet, const struct process_identity *known) {
    const char *version = process_get_label(known, PROCESS_LABEL_VERSION);
    for (struct member *member = fleet->members; member != NULL && version != NULL; member = member->next) {
        struct process_identity *process = &member->candidate.identity;
        if (process->instance != known->instance || process->pid != known->pid ||
            process_get_label(process, PROCESS_LABEL_VERSION) != NULL)
            continue;
        (void)process_set_label(process, PROCESS_LABEL_VERSION, version);
        if (member->target != NULL)
            target_set_label(member->target, PROCESS_LABEL_VERSION, version);
    }
}

static void on_life(void *context, const struct process_life *life) {
    const struct fleet *fleet = context;
    label_with_version(fleet, &life->process);
    if (process_exit_is_failure(&life->exit) && life->exit.at_unix_ns - life->started_unix_ns < SHORT_LIFE_NS)
        discovery_expect_restart(fleet->discovery);
    if (fleet->options.on_life != NULL)
        fleet->options.on_life(fleet->options.context, life);
}

static void on_unreachable(void *context, const struct unreachable *process) {
    struct candidate candidate = {.id = process->id, .identity.pid = process->pid, .names = process->names};
    text_copy_distinct(candidate.identity.service, sizeof candidate.identity.service, process->names.service,
                       strlen(process->names.service));
    log_warn("cannot follow %s (pid %d): %s", *process->names.service != '\0' ? process->names.service : "a process",
             process->pid, process->reason.text);
    struct member *member = find_member(context, process->id);
    if (member == NULL)
        member = add_member(context, &candidate);
    if (member != NULL)
        member->problem = process->reason;
}

static void on_gone(void *context, uint64_t id) {
    struct member *member = find_member(context, id);
    if (member == NULL)
        return;
    member->is_gone = true;
    if (member->target != NULL)
        target_stop(member->target, LEAVING_PATIENCE_NS);
    else
        remove_member(member);
}

struct fleet *fleet_start(uv_loop_t *loop, const struct fleet_options *options, struct error *err) {
    struct fleet *fleet = calloc(1, sizeof *fleet);
    if (fleet == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    fleet->options = *options;
    fleet->settings = *options->settings;
    fleet->memory_limit_bytes = options->settings->memory_limit;
    uv_timer_init(loop, &fleet->retry);
    fleet->retry.data = fleet;
    fleet->group = target_group_new(loop);
    fleet->lives = lives_new(loop, on_life, fleet);
    struct discovery_options search = {&fleet->settings, options->targets, options->target_count, .survey = false};
    struct discovery_listener listener = {on_found, on_unreachable, on_gone, .context = fleet,
                                          .on_newcomer = on_newcomer};
    if (fleet->group == NULL || fleet->lives == NULL)
        error_out_of_memory(err);
    else
        fleet->discovery = discovery_start(loop, &search, &listener, err);
    if (fleet->discovery == NULL) {
        uv_close((uv_handle_t *)&fleet->retry, on_retry_closed);
        return NULL;
    }
    uv_timer_start(&fleet->retry, on_retry, RETRY_CHECK_MS, RETRY_CHECK_MS);
    return fleet;
}

void fleet_close(struct fleet *fleet, int64_t patience_ns, void (*on_closed)(void *context)) {
    fleet->on_closed = on_closed;
    for (struct member *member = fleet->members; member != NULL; member = member->next)
        if (member->target != NULL)
            target_stop(member->target, patience_ns);
    close_if_done(fleet);
}

void fleet_configure(struct fleet *fleet, const struct settings *settings) {
    fleet->settings = *settings;
    discovery_configure(fleet->discovery, settings);
    for (struct member *member = fleet->members; member != NULL; member = member->next)
        configure_member(member);
}

void fleet_set_memory_limit(struct fleet *fleet, size_t bytes) {
    native_loader_set_limit(target_group_loader(fleet->group), bytes / 5);
    fleet->memory_limit_bytes = bytes - bytes / 5 - bytes / 10; /* the libraries, and the PDBs */
}

/* Later assignments win, so the one that it replaces goes, and it is put last. */
static int add_assignment(struct setting_list *list, const char *assignment, struct error *err) {
    size_t key_size = strcspn(assignment, "=") + 1;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (strncmp(list->items[i], assignment, key_size) != 0)
            memmove(list->items[kept++], list->items[i], sizeof list->items[i]);
    if (kept == SETTINGS_MAX_ITEMS || strlen(assignment) >= sizeof list->items[0])
        return error_set(err, -EINVAL, "too many settings for one process, or one that is too long");
    text_copy(list->items[kept], sizeof list->items[0], assignment);
    list->count = kept + 1;
    return 0;
}

static struct member *expect_member(const struct fleet *fleet, uint64_t id, struct error *err) {
    struct member *member = find_member(fleet, id);
    if (member == NULL)
        error_set(err, -ESRCH, "the process is no longer followed");
    return member;
}

int fleet_set(struct fleet *fleet, uint64_t id, const char *const *assignments, size_t count, struct error *err) {
    struct member *member = expect_member(fleet, id, err);
    if (member == NULL)
        return err->code;
    if (member->assignments == NULL && (member->assignments = calloc(1, sizeof *member->assignments)) == NULL)
        return error_out_of_memory(err);
    struct setting_list all = *member->assignments;
    for (size_t i = 0; i < count; i++)
        if (add_assignment(&all, assignments[i], err) < 0)
            return err->code;
    struct settings settings;
    if (settings_for(member, &all, &settings, err) < 0)
        return err->code;
    *member->assignments = all;
    member->retry.until_ns = 0;
    if (member->target != NULL)
        target_configure(member->target, &settings);
    return 0;
}

int fleet_stand_still(struct fleet *fleet, uint64_t id, uint64_t key, int64_t duration_ns, struct error *err) {
    struct member *member = expect_member(fleet, id, err);
    if (member == NULL)
        return err->code;
    int64_t now_ns = clock_monotonic();
    if (now_ns < member->standstill_end_ns && key != member->standstill_key)
        return error_set(err, -EBUSY, "another snapshot of pid %d is being taken; try again in at most %s",
                         member->candidate.identity.pid, units_duration(member->standstill_end_ns - now_ns).text);
    member->standstill_key = key;
    member->standstill_end_ns = now_ns + duration_ns;
    return member->target == NULL || target_stand_still(member->target, member->standstill_end_ns);
}

static void describe_waiting(const struct member *member, struct process_status *status) {
    bool has_problem = member->problem.code != 0;
    *status = (struct process_status){
        .identity = member->candidate.identity,
        .state = has_problem && member->problem.code != -EBUSY ? PROCESS_RETRYING : PROCESS_WAITING,
        .cpu_source = "none",
    };
    text_copy(status->assembly, sizeof status->assembly, member->candidate.names.assembly);
    text_copy(status->program, sizeof status->program, member->candidate.names.program);
    text_copy(status->reason, sizeof status->reason,
              has_problem                             ? member->problem.text
              : has_memory_for_another(member->fleet) ? "as many processes are followed as max_processes allows"
                                                      : "as many processes are followed as memory_limit allows");
}

void fleet_visit(const struct fleet *fleet, void (*visit)(void *context, const struct process_status *status),
                 void *context) {
    for (const struct member *member = fleet->members; member != NULL; member = member->next) {
        struct process_status status;
        if (member->target != NULL)
            target_read_status(member->target, &status);
        else
            describe_waiting(member, &status);
        status.id = member->candidate.id;
        status.sessions_started += member->earlier_sessions;
        status.windows += member->earlier_windows;
        visit(context, &status);
    }
}

struct target *fleet_target(const struct fleet *fleet, uint64_t id, struct error *err) {
    const struct member *member = expect_member(fleet, id, err);
    if (member != NULL && member->target == NULL)
        error_set(err, -EAGAIN, "pid %d has no session at the moment; `dotprof status` tells why",
                  member->candidate.identity.pid);
    return member != NULL ? member->target : NULL;
}
