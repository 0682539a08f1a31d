/* Health, status, the target list and `set`. */
#include "base/buffer.h"
#include "config/settings.h"
#include "daemon/api/api.h"
#include "daemon/api/process_choice.h"
#include "daemon/api/status_json.h"

#include <stdio.h>
#include <string.h>

void api_handle_health(struct http_request *request, void *context) {
    (void)context;
    http_send(request, &(struct http_reply){.body = "ok\n", .size = 3, .body_is_static = true});
}

void api_handle_status(struct http_request *request, void *context) {
    const struct api *api = context;
    http_send_json(request, status_json_document(&api->backend));
}

struct process_query {
    uint64_t id;
    json_t *found;
};

static void describe_if_wanted(void *user, const struct process_status *status) {
    struct process_query *query = user;
    if (status->id == query->id && query->found == NULL)
        query->found = status_json_process(status);
}

static void send_process(const struct api *api, struct http_request *request, uint64_t id) {
    struct process_query query = {.id = id};
    api->backend.visit_processes(api->backend.context, describe_if_wanted, &query);
    http_send_json(request, query.found);
}

void api_handle_process(struct http_request *request, void *context) {
    const struct api *api = context;
    uint64_t id = 0;
    struct error err;
    if (process_choice_find_one(&api->backend, request, &id, &err) < 0)
        http_send_failure(request, &err);
    else
        send_process(api, request, id);
}

struct assignments {
    size_t count;
    char texts[SETTINGS_MAX_ITEMS][SETTINGS_ITEM_SIZE];
    const char *items[SETTINGS_MAX_ITEMS];
};

static int add_assignment(struct assignments *assignments, const char *key, const json_t *value, struct error *err) {
    if (!json_is_string(value))
        return error_set(err, -EINVAL, "the value of %.64s must be a string, as on the command line", key);
    if (assignments->count == SETTINGS_MAX_ITEMS)
        return error_set(err, -EINVAL, "at most %d settings can be changed at once", SETTINGS_MAX_ITEMS);
    char *text = assignments->texts[assignments->count];
    if (snprintf(text, SETTINGS_ITEM_SIZE, "%s=%s", key, json_string_value(value)) >= SETTINGS_ITEM_SIZE)
        return error_set(err, -EINVAL, "the value of %.64s is too long", key);
    assignments->items[assignments->count++] = text;
    return 0;
}

static int read_assignments(const struct buffer *body, struct assignments *assignments, struct error *err) {
    json_t *object = json_loadb((const char *)body->bytes, body->size, 0, NULL);
    int code = 0;
    if (json_object_size(object) == 0)
        code = error_set(err, -EINVAL, "the body must be a JSON object of settings, such as {\"types\": \"cpu,heap\"}");
    for (void *at = json_object_iter(object); at != NULL && code == 0; at = json_object_iter_next(object, at))
        code = add_assignment(assignments, json_object_iter_key(at), json_object_iter_value(at), err);
    json_decref(object);
    return code;
}

void api_handle_set(struct http_request *request, void *context) {
    const struct api *api = context;
    struct assignments assignments = {0};
    uint64_t id = 0;
    struct error err;
    if (read_assignments(http_body(request), &assignments, &err) < 0 ||
        process_choice_find_one(&api->backend, request, &id, &err) < 0 ||
        api->backend.set(api->backend.context, id, assignments.items, assignments.count, &err) < 0)
        http_send_failure(request, &err);
    else
        send_process(api, request, id);
}

struct target_list {
    const char *address;
    struct selector selector;
    struct map pid_counts;
    json_t *groups;
    bool failed;
};

static void set_label(struct target_list *list, json_t *labels, const char *name, const char *value) {
    if (value[0] != '\0' && json_object_set_new(labels, name, json_string(value)) < 0)
        list->failed = true;
}

static void list_target(void *user, const struct process_status *status) {
    struct target_list *list = user;
    const struct process_identity *process = &status->identity;
    if (!process_is_followed(status) || !selector_fits(&list->selector, status))
        return;
    char pid[16];
    snprintf(pid, sizeof pid, "%d", process->pid);
    json_t *labels = json_object();
    for (size_t i = 0; i < process->label_count; i++)
        set_label(list, labels, process->labels[i].name, process->labels[i].value);
    set_label(list, labels, "service_name", process->service);
    set_label(list, labels, "runtime", process->runtime);
    set_label(list, labels, "pid", pid);
    /* "Do not subtract": Pyroscope would take allocations for running totals. Alloy hands it on; others drop it. */
    set_label(list, labels, "__delta__", "false");
    /* A scraper turns these into the query of each request. */
    set_label(list, labels, "__param_pid", pid);
    if (process_choice_pid_is_shared(&list->pid_counts, process->pid)) {
        set_label(list, labels, "process", instance_text(process->instance).text);
        set_label(list, labels, "__param_instance", instance_text(process->instance).text);
    }
    if (json_array_append_new(list->groups, json_pack("{s:[s], s:o}", "targets", list->address, "labels", labels)) < 0)
        list->failed = true;
}

void api_handle_targets(struct http_request *request, void *context) {
    const struct api *api = context;
    /* The address by which the client reached us is the one that is known to work for it. */
    struct target_list list = {.address = http_header(request, "Host")};
    struct error err;
    if (selector_parse(request, &list.selector, &err) < 0) {
        http_send_failure(request, &err);
        return;
    }
    json_t *address = json_string(list.address);
    json_decref(address);
    if (address == NULL) {
        http_send_error(request, 400, "the target list needs a valid Host header, which becomes each target's address");
        return;
    }
    list.groups = json_array();
    list.failed = !process_choice_count_pids(&api->backend, &list.pid_counts);
    api->backend.visit_processes(api->backend.context, list_target, &list);
    http_send_json(request, list.failed ? NULL : json_incref(list.groups));
    json_decref(list.groups);
    map_free(&list.pid_counts);
}
