/* dotprof vitals: processes' lives, vitals and requests over a range of history. It needs no daemon. */
#include <stdio.h>

#include "base/log.h"
#include "base/macros.h"
#include "daemon/api/vitals_json.h"
#include "daemon/cli/command.h"
#include "daemon/cli/open_window.h"
#include "daemon/cli/service_choice.h"
#include "daemon/cli/vitals_table.h"
#include "daemon/format/json_put.h"

/* What the list's services have, all together. */
static struct store_service extent_of(struct service_list list) {
    struct store_service extent = {.first_ns = INT64_MAX};
    for (size_t i = 0; i < list.count; i++) {
        extent.first_ns = MIN(extent.first_ns, list.items[i].first_ns);
        extent.last_ns = MAX(extent.last_ns, list.items[i].last_ns);
    }
    return extent;
}

static int read_report(const struct invocation *invocation, struct store *store, struct service_list list,
                       struct vitals_report *report, struct error *err) {
    if (list.count == 0)
        return service_choice_refuse_empty(invocation->settings.state_dir, err);
    struct store_service extent = extent_of(list);
    if (invocation->argument_count > 0) {
        const struct store_service *service = service_choice_find(list, invocation->arguments[0], err);
        if (service == NULL)
            return err->code;
        extent = *service;
    } else if (list.count == 1) {
        extent = list.items[0];
    }
    struct store_range range = {extent.name, invocation->since_ns,
                                invocation->until_ns != 0 ? invocation->until_ns : MAX(clock_unix(), extent.last_ns),
                                .where = &invocation->where};
    int rc = store_check_where(store, &range, err);
    if (rc == 0 && range.since_ns == 0)
        rc = service_choice_default_since(store, &extent, range.where, &range, err);
    if (rc == 0)
        rc = store_read_vitals(store, &range, VITALS_MAX_PROCESSES, report, err);
    if (rc < 0 || report->service_count > 0)
        return rc;
    error_set(err, -ENOENT, "history holds nothing of %s", extent.name != NULL ? extent.name : "any service");
    rc = service_choice_refuse_range(store, &extent, &range, "range", err);
    if (rc == -ENOENT && extent.name != NULL && range.until_ns > extent.last_ns)
        (void)open_window_explain(&invocation->settings, extent.name, err);
    return rc;
}

int command_vitals(const struct invocation *invocation) {
    struct store *store = NULL;
    struct store_service *services = NULL;
    size_t count = 0;
    struct vitals_report report = {0};
    struct error err;
    int rc = store_open_reader(invocation->settings.state_dir, &store, &err);
    if (rc == 0)
        rc = store_list_lived_services(store, &services, &count, &err);
    if (rc == 0)
        rc = read_report(invocation, store, (struct service_list){services, count}, &report, &err);
    if (rc == 0)
        rc = invocation->json ? put_print(stdout, vitals_json_report(&report), &err)
                              : vitals_print(stdout, &report, &err);
    if (rc < 0)
        log_error("%s", err.text);
    vitals_report_free(&report);
    store_free_services(services, count);
    store_close(store);
    return rc == 0 ? EXIT_STATUS_DONE : rc == -EINVAL ? EXIT_STATUS_USAGE : EXIT_STATUS_FAILED;
}
