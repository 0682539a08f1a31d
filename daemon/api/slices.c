#include "daemon/api/slices.h"

#include "base/macros.h"
#include "base/text.h"
#include "config/settings.h"
#include "daemon/api/process_choice.h"
#include "daemon/profile/window_result.h"

#include <stdlib.h>
#include <string.h>

enum { CLIENT_CHECK_MS = 250 };

struct slice_part {
    struct slice_group *group;
    void *handle;
    bool running;
};

struct slice_group {
    LIST_ENTRY(slice_group) link;
    struct slices *slices;
    struct http_request *request; /* NULL while nobody waits */
    struct slice_order order;
    struct slice_results results;
    struct error failure; /* of the last part that failed */
    size_t running_count;
    size_t part_count;
    struct slice_part parts[];
};

struct slice_key_part slice_key_part(const char *name) {
    struct slice_key_part part;
    text_copy_distinct(part.text, sizeof part.text, name, strlen(name));
    return part;
}

void slices_init(struct slices *slices, uv_loop_t *loop, const struct api_backend *backend,
                 const struct settings *settings) {
    slices->backend = backend;
    slices->max_count = settings->max_slices;
    slices->max_duration_ns = settings->max_slice_duration_ns;
    slices->merge_limit_bytes = settings->stack_table_size;
    LIST_INIT(&slices->running);
    uv_timer_init(loop, &slices->timer);
}

int slices_parse_duration(const struct slices *slices, const struct http_request *request, int64_t *duration_ns,
                          struct error *err) {
    const char *text = http_query(request, "seconds");
    if (text == NULL)
        return 0;
    if (value_parse_duration(text, duration_ns, err) < 0)
        return error_prefix(err, "seconds");
    char limit[VALUE_TEXT_SIZE];
    if (*duration_ns == 0 || *duration_ns > slices->max_duration_ns)
        return error_set(err, -EINVAL, "a slice must last more than 0 seconds and at most %s (max_slice_duration)",
                         value_format_duration(slices->max_duration_ns, limit));
    return 0;
}

static void group_free(void *state) {
    struct slice_group *group = state;
    group->slices->count -= group->part_count;
    for (size_t i = 0; i < group->results.count; i++)
        window_result_free(group->results.items[i]);
    free(group->results.items);
    free(group);
}

static void group_cancel(struct slice_group *group, const char *why) {
    const struct api_backend *backend = group->slices->backend;
    for (size_t i = 0; i < group->part_count; i++)
        if (group->parts[i].running)
            backend->cancel_slice(backend->context, group->parts[i].handle);
    if (group->request != NULL)
        http_send_error(group->request, 503, "%s", why);
    LIST_REMOVE(group, link);
    group_free(group);
}

static void group_finish(struct slice_group *group) {
    const struct api_backend *backend = group->slices->backend;
    group->order.key[0] = '\0';
    for (size_t i = 0; i < group->part_count; i++)
        if (group->parts[i].running)
            backend->finish_slice(backend->context, group->parts[i].handle);
}

static void group_encode(void *state, struct http_reply *reply) {
    const struct slice_group *group = state;
    group->order.encode(&group->results, reply);
}

static void on_part_done(void *user, struct window_result *result, const struct error *err) {
    struct slice_part *part = user;
    struct slice_group *group = part->group;
    part->running = false;
    if (result != NULL) {
        group->results.items[group->results.count++] = result;
    } else {
        group->results.missing++;
        group->failure = *err;
    }
    if (--group->running_count > 0)
        return;
    LIST_REMOVE(group, link);
    if (group->request != NULL && group->results.count > 0) {
        http_defer_slice(group->request, group_encode, group, group_free);
        return;
    }
    if (group->request != NULL)
        http_send_failure(group->request, &group->failure);
    group_free(group);
}

static void on_client_check(uv_timer_t *timer) {
    struct slices *slices = CONTAINER_OF(timer, struct slices, timer);
    bool anyone_waits = false;
    for (struct slice_group *group = LIST_FIRST(&slices->running), *next; group != NULL; group = next) {
        next = LIST_NEXT(group, link);
        if (group->request != NULL && http_client_has_left(group->request))
            group_cancel(group, "the client stopped waiting");
        else
            anyone_waits |= group->request != NULL;
    }
    if (!anyone_waits)
        uv_timer_stop(timer);
}

static void group_attach(struct slice_group *group, struct http_request *request) {
    group->request = request;
    if (!uv_is_active((uv_handle_t *)&group->slices->timer))
        uv_timer_start(&group->slices->timer, on_client_check, CLIENT_CHECK_MS, CLIENT_CHECK_MS);
}

static int start_part(struct slice_group *group, const struct chosen_process *process, bool may_enable,
                      struct error *err) {
    unsigned off = group->order.types & ~process->types;
    if (off != 0 && !may_enable && process->is_followed)
        return error_set(err, -EPERM,
                         "%s is off for %s (pid %d), and switching it on would cost the process; root or the daemon's "
                         "user can, with `dotprof set %d types=...`",
                         profile_type_list(off).text, process->service, process->pid, process->pid);
    const struct slice_request wanted = {.process_id = process->id,
                                         .types = group->order.types,
                                         .duration_ns = group->order.duration_ns,
                                         .takes_stacks = group->order.takes_stacks};
    const struct api_backend *backend = group->slices->backend;
    struct slice_part *part = &group->parts[group->part_count];
    part->group = group;
    int code = backend->start_slice(backend->context, &wanted, on_part_done, part, &part->handle, err);
    if (code < 0)
        return code;
    part->running = true;
    group->part_count++;
    group->running_count++;
    group->slices->count++;
    return 0;
}

/* Succeeds if any of the processes could be sliced. `spare` slices are about to end, and do not count. */
static struct slice_group *group_start(struct slices *slices, const struct slice_order *order, bool may_enable,
                                       size_t spare, struct error *err) {
    size_t count = order->processes->count;
    if (slices->count - spare + count > slices->max_count) {
        error_set(err, -EBUSY, "%zu slices are running and the limit is %zu; try again later, or raise max_slices",
                  slices->count, slices->max_count);
        return NULL;
    }
    struct slice_group *group = calloc(1, sizeof *group + count * sizeof group->parts[0]);
    struct window_result **items = calloc(count, sizeof(struct window_result *));
    if (group == NULL || items == NULL) {
        free(group);
        free(items);
        error_out_of_memory(err);
        return NULL;
    }
    group->slices = slices;
    group->order = *order;
    group->order.processes = NULL;
    group->results = (struct slice_results){
        .items = items, .types = order->types, .merge_limit_bytes = slices->merge_limit_bytes * count};
    for (size_t i = 0; i < count; i++)
        if (start_part(group, &order->processes->items[i], may_enable, err) < 0)
            group->results.missing++;
    if (group->part_count == 0) {
        group_free(group);
        return NULL;
    }
    LIST_INSERT_HEAD(&slices->running, group, link);
    return group;
}

static struct slice_group *find_group(const struct slices *slices, const char *key) {
    struct slice_group *group;
    LIST_FOREACH(group, &slices->running, link) {
        if (key[0] != '\0' && strcmp(group->order.key, key) == 0)
            break;
    }
    return group;
}

int slices_start(struct slices *slices, struct http_request *request, const struct slice_order *order,
                 struct error *err) {
    struct slice_group *group = group_start(slices, order, http_caller_is_admin(request), 0, err);
    if (group == NULL)
        return err->code;
    group_attach(group, request);
    return 0;
}

bool slices_finish(struct slices *slices, const char *key) {
    struct slice_group *group = find_group(slices, key);
    if (group != NULL)
        group_finish(group);
    return group != NULL;
}

int slices_roll(struct slices *slices, struct http_request *request, const struct slice_order *order,
                struct error *err) {
    struct slice_group *previous = find_group(slices, order->key);
    /* Nobody waits for the next one, so it must not keep a type switched on. */
    struct slice_group *next = group_start(slices, order, false, previous != NULL ? previous->part_count : 0, err);
    if (previous == NULL)
        return next != NULL ? 0 : err->code;
    group_attach(previous, request);
    group_finish(previous);
    return 1;
}

void slices_close(struct slices *slices) {
    for (struct slice_group *group = LIST_FIRST(&slices->running), *next; group != NULL; group = next) {
        next = LIST_NEXT(group, link);
        group_cancel(group, MESSAGE_STOPPING);
    }
    uv_close((uv_handle_t *)&slices->timer, NULL);
}
