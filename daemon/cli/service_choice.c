#include "daemon/cli/service_choice.h"

#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/where.h"
#include "daemon/cli/open_window.h"
#include "daemon/discover/candidate.h"
#include "daemon/profile/amount.h"

enum { MAX_SERVICES_NAMED = 12 };

static bool is_same(const struct store_service *service, const char *wanted) {
    return strcmp(service->name, wanted) == 0;
}

static bool is_target(const struct store_service *service, const char *wanted) {
    struct candidate_names names = {0};
    text_copy(names.service, sizeof names.service, service->name);
    text_copy(names.assembly, sizeof names.assembly, service->name);
    return candidate_matches(wanted, 0, &names);
}

static bool is_part(const struct store_service *service, const char *wanted) {
    return wanted[0] != '\0' && strcasestr(service->name, wanted) != NULL;
}

/* The service that fits by the strictest rule that any fits; NULL if several do, or none. */
static const struct store_service *find_named(struct service_list list, const char *wanted, size_t *fits) {
    static bool (*const RULES[])(const struct store_service *, const char *) = {is_same, is_target, is_part};
    const struct store_service *found = NULL;
    *fits = 0;
    for (size_t rule = 0; *fits == 0 && rule < ARRAY_LENGTH(RULES); rule++) {
        for (size_t i = 0; i < list.count; i++) {
            if (RULES[rule](&list.items[i], wanted)) {
                found = &list.items[i];
                ++*fits;
            }
        }
    }
    return *fits == 1 ? found : NULL;
}

int service_choice_refuse(struct service_list list, const char *wanted, size_t fits, struct error *err) {
    struct buffer names = {0};
    size_t listed = 0;
    for (size_t i = 0; i < list.count; i++)
        if ((wanted == NULL || fits == 0 || is_part(&list.items[i], wanted) || is_target(&list.items[i], wanted)) &&
            listed++ < MAX_SERVICES_NAMED)
            buffer_printf(&names, "%s%s", listed > 1 ? ", " : "", list.items[i].name);
    if (listed > MAX_SERVICES_NAMED)
        buffer_printf(&names, " and %zu more", listed - MAX_SERVICES_NAMED);
    if (wanted == NULL)
        error_set(err, -EINVAL, "history holds several services, so name one: %s", buffer_text(&names));
    else if (fits > 1)
        error_set(err, -EINVAL, "\"%s\" fits several services, so name one: %s", wanted, buffer_text(&names));
    else
        error_set(err, -ENOENT, "history holds no service \"%s\"; it holds: %s", wanted, buffer_text(&names));
    buffer_free(&names);
    return err->code;
}

const struct store_service *service_choice_find(struct service_list list, const char *typed, struct error *err) {
    char wanted[sizeof(((struct process_identity *)NULL)->service)];
    text_copy_distinct(wanted, sizeof wanted, typed, strlen(typed));
    size_t fits = 0;
    const struct store_service *service = find_named(list, wanted, &fits);
    if (service == NULL)
        service_choice_refuse(list, wanted, fits, err);
    return service;
}

int service_choice_refuse_empty(const char *state_dir, struct error *err) {
    return error_set(err, -ENOENT,
                     "the history in %s is empty: a process appears once its first window has closed; "
                     "`dotprof status` shows what the daemon follows",
                     state_dir);
}

/* -ENOENT if the chosen processes have no window, and then it stays as it is. */
static int narrow_extent(struct store *store, const struct where *where, struct store_service *extent,
                         struct error *err) {
    struct store_range all = {extent->name, .where = where};
    return where_is_empty(where) || extent->name == NULL
               ? 0
               : store_read_extent(store, &all, &extent->first_ns, &extent->last_ns, err);
}

int service_choice_default_since(struct store *store, const struct store_service *extent, const struct where *where,
                                 struct store_range *range, struct error *err) {
    struct store_service own = *extent;
    int rc = narrow_extent(store, where, &own, err);
    range->since_ns = MIN(MIN(range->until_ns, own.last_ns), clock_unix()) - DEFAULT_SPAN_NS;
    return rc == -ENOENT ? 0 : rc;
}

int service_choice_refuse_range(struct store *store, const struct store_service *extent,
                                const struct store_range *range, const char *range_name, struct error *err) {
    struct error missing = *err;
    struct store_service own = *extent;
    int rc = narrow_extent(store, range->where, &own, err);
    if (rc == -ENOENT)
        return error_set(err, rc, "%s where %s: no such process has a window yet", missing.text,
                         where_text(range->where).text);
    if (rc < 0)
        return rc;
    bool is_partial = !where_is_empty(range->where);
    return error_set(err, -ENOENT, "%s%s%s in the %s; its windows run from %s to %s", missing.text,
                     is_partial ? " where " : "", is_partial ? where_text(range->where).text : "", range_name,
                     amount_time_text(own.first_ns).text, amount_time_text(own.last_ns).text);
}

/* What the list's services have, all together. */
static struct store_service extent_of(struct service_list list) {
    struct store_service extent = {.first_ns = INT64_MAX};
    for (size_t i = 0; i < list.count; i++) {
        extent.first_ns = MIN(extent.first_ns, list.items[i].first_ns);
        extent.last_ns = MAX(extent.last_ns, list.items[i].last_ns);
    }
    return extent;
}

int service_choice_extent(struct service_list list, const struct invocation *invocation, struct store_service *extent,
                          struct error *err) {
    if (list.count == 0)
        return service_choice_refuse_empty(invocation->settings.state_dir, err);
    *extent = list.count == 1 ? list.items[0] : extent_of(list);
    if (invocation->argument_count == 0)
        return 0;
    const struct store_service *service = service_choice_find(list, invocation->arguments[0], err);
    if (service == NULL)
        return err->code;
    *extent = *service;
    return 0;
}

int service_choice_refuse_nothing(struct store *store, const struct settings *settings,
                                  const struct store_service *extent, const struct store_range *range,
                                  struct error *err) {
    error_set(err, -ENOENT, "history holds nothing of %s", extent->name != NULL ? extent->name : "any service");
    int rc = service_choice_refuse_range(store, extent, range, "range", err);
    if (rc == -ENOENT && extent->name != NULL && range->until_ns > extent->last_ns)
        (void)open_window_explain(settings, extent->name, err);
    return rc;
}
