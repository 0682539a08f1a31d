#include "daemon/api/process_choice.h"

#include "base/buffer.h"
#include "base/text.h"
#include "daemon/discover/candidate.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CHOICES_SHOWN = 6 };

struct instance_text instance_text(uint64_t instance) {
    struct instance_text result;
    snprintf(result.text, sizeof result.text, "%016" PRIx64, instance);
    return result;
}

static bool consists_of(const char *text, const char *characters) {
    return text[0] != '\0' && text[strspn(text, characters)] == '\0';
}

static int parse_pid(const char *text, int *pid, struct error *err) {
    unsigned long long number = consists_of(text, "0123456789") ? strtoull(text, NULL, 10) : 0;
    if (number == 0 || number > INT_MAX)
        return error_set(err, -EINVAL, "\"%s\" is not a pid", text);
    *pid = (int)number;
    return 0;
}

int selector_parse(const struct http_request *request, struct selector *selector, struct error *err) {
    *selector = (struct selector){.service = http_query(request, "service")};
    const char *pid = http_query(request, "pid");
    const char *target = http_query(request, "target");
    const char *instance = http_query(request, "instance");
    if (target != NULL && consists_of(target, "0123456789"))
        pid = target;
    else
        selector->name = target;
    if (instance != NULL) {
        if (!consists_of(instance, "0123456789abcdefABCDEF") || strlen(instance) >= sizeof(struct instance_text))
            return error_set(err, -EINVAL, "\"%s\" is not an instance; /api/status lists them", instance);
        selector->has_instance = true;
        selector->instance = strtoull(instance, NULL, 16);
    }
    return pid != NULL ? parse_pid(pid, &selector->pid, err) : 0;
}

bool selector_is_empty(const struct selector *selector) {
    return selector->pid == 0 && !selector->has_instance && selector->service == NULL && selector->name == NULL;
}

static bool name_fits(const char *pattern, const struct process_status *status) {
    struct candidate_names names;
    text_copy(names.service, sizeof names.service, status->identity.service);
    text_copy(names.assembly, sizeof names.assembly, status->assembly);
    text_copy(names.program, sizeof names.program, status->program);
    return candidate_matches(pattern, status->identity.pid, &names);
}

bool selector_fits(const struct selector *selector, const struct process_status *status) {
    const struct process_identity *process = &status->identity;
    return (selector->pid == 0 || selector->pid == process->pid) &&
           (!selector->has_instance || selector->instance == process->instance) &&
           (selector->service == NULL || strcmp(selector->service, process->service) == 0) &&
           (selector->name == NULL || name_fits(selector->name, status));
}

bool process_is_followed(const struct process_status *status) {
    return status->state == PROCESS_ATTACHING || status->state == PROCESS_PROFILING || status->state == PROCESS_IDLE ||
           status->state == PROCESS_HOLDING_BACK;
}

struct search {
    const struct selector *selector;
    struct process_choice *choice;
    size_t capacity;
    bool failed;
};

static void consider_process(void *user, const struct process_status *status) {
    struct search *search = user;
    struct process_choice *choice = search->choice;
    if (!selector_fits(search->selector, status))
        return;
    bool is_followed = process_is_followed(status);
    if (choice->count > 0 && choice->items[0].is_followed != is_followed) {
        if (!is_followed)
            return;
        choice->count = 0;
    }
    if (!ARRAY_RESERVE(choice->items, search->capacity, choice->count + 1)) {
        search->failed = true;
        return;
    }
    struct chosen_process *item = &choice->items[choice->count++];
    *item = (struct chosen_process){.id = status->id,
                                    .instance = status->identity.instance,
                                    .pid = status->identity.pid,
                                    .types = status->types,
                                    .is_followed = is_followed};
    text_copy(item->service, sizeof item->service, status->identity.service);
}

static bool collect(const struct api_backend *backend, const struct selector *selector, struct process_choice *choice) {
    *choice = (struct process_choice){0};
    struct search search = {.selector = selector, .choice = choice};
    backend->visit_processes(backend->context, consider_process, &search);
    return !search.failed;
}

static int fail_with_choices(struct error *err, int code, struct buffer *text, const struct process_choice *choices) {
    for (size_t i = 0; i < choices->count && i < MAX_CHOICES_SHOWN; i++)
        buffer_printf(text, "%s%s (pid %d)", i > 0 ? ", " : "", choices->items[i].service, choices->items[i].pid);
    if (choices->count > MAX_CHOICES_SHOWN)
        buffer_printf(text, " and %zu more", choices->count - MAX_CHOICES_SHOWN);
    error_set(err, code, "%s", buffer_text(text));
    buffer_free(text);
    return code;
}

static int fail_as_unknown(const struct api_backend *backend, const struct selector *selector, struct error *err) {
    struct buffer text = {0};
    buffer_append_text(&text, "the daemon follows no process");
    if (selector->service != NULL || selector->name != NULL)
        buffer_printf(&text, " named \"%.128s\"", selector->service != NULL ? selector->service : selector->name);
    if (selector->pid != 0)
        buffer_printf(&text, " with pid %d", selector->pid);
    if (selector->has_instance)
        buffer_printf(&text, " with instance %s", instance_text(selector->instance).text);
    struct process_choice all;
    collect(backend, &(struct selector){0}, &all);
    buffer_append_text(&text, all.count > 0 ? "; it has " : "; `dotprof ps` lists the .NET processes");
    fail_with_choices(err, -ESRCH, &text, &all);
    free(all.items);
    return -ESRCH;
}

int process_choice_find(const struct api_backend *backend, const struct selector *selector, enum choice_size size,
                        struct process_choice *choice, struct error *err) {
    if (!collect(backend, selector, choice))
        return error_out_of_memory(err);
    if (choice->count == 0)
        return fail_as_unknown(backend, selector, err);
    if (choice->count == 1 || (size == CHOOSE_SERVICE && selector->service != NULL && selector->pid == 0))
        return 0;
    const char *remedy = size == CHOOSE_SERVICE ? "add ?pid= or ?service=" : "give a pid";
    if (selector->pid != 0)
        remedy = size == CHOOSE_SERVICE ? "add ?instance= from /api/status" : "give a service's name";
    struct buffer text = {0};
    buffer_printf(&text, "%zu processes fit, so %s: ", choice->count, remedy);
    return fail_with_choices(err, -ENOTUNIQ, &text, choice);
}

struct pid_census {
    struct map *counts;
    bool failed;
};

static void count_pid(void *user, const struct process_status *status) {
    struct pid_census *census = user;
    uint64_t *count = map_insert(census->counts, (unsigned)status->identity.pid);
    if (count != NULL)
        ++*count;
    else
        census->failed = true;
}

bool process_choice_count_pids(const struct api_backend *backend, struct map *counts) {
    struct pid_census census = {.counts = counts};
    backend->visit_processes(backend->context, count_pid, &census);
    return !census.failed;
}

bool process_choice_pid_is_shared(const struct map *counts, int pid) {
    const uint64_t *count = map_find(counts, (unsigned)pid);
    return count != NULL && *count > 1;
}

int process_choice_find_one(const struct api_backend *backend, const struct http_request *request, uint64_t *id,
                            struct error *err) {
    struct selector selector;
    struct process_choice choice = {0};
    int code = selector_parse(request, &selector, err);
    if (code == 0)
        code = process_choice_find(backend, &selector, CHOOSE_PROCESS, &choice, err);
    if (code == 0)
        *id = choice.items[0].id;
    free(choice.items);
    return code;
}
