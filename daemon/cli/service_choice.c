#include "daemon/cli/service_choice.h"

#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/discover/candidate.h"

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
