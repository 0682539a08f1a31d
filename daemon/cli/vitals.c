/* dotprof vitals: processes' lives, vitals and requests over a range of history. It needs no daemon. */
#include <stdio.h>

#include "base/log.h"
#include "base/macros.h"
#include "daemon/api/vitals_json.h"
#include "daemon/cli/command.h"
#include "daemon/cli/service_choice.h"
#include "daemon/cli/vitals_table.h"
#include "daemon/format/json_put.h"
#include "daemon/profile/amount.h"

/* Without --since. */
#define DEFAULT_SPAN_NS NS_PER_HOUR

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
    }
    int64_t now_ns = clock_unix();
    int64_t until_ns = invocation->until_ns != 0 ? invocation->until_ns : MAX(now_ns, extent.last_ns);
    int64_t since_ns =
        invocation->since_ns != 0 ? invocation->since_ns : MIN(MIN(until_ns, extent.last_ns), now_ns) - DEFAULT_SPAN_NS;
    struct store_range range = {extent.name, since_ns, until_ns, .where = &invocation->where};
    int rc = store_check_where(store, &range, err);
    if (rc == 0)
        rc = store_read_vitals(store, &range, VITALS_MAX_PROCESSES, report, err);
    if (rc == 0 && report->service_count == 0)
        return error_set(err, -ENOENT, "history holds nothing of %s in the range; it runs from %s to %s",
                         extent.name != NULL ? extent.name : "any service", amount_time_text(extent.first_ns).text,
                         amount_time_text(extent.last_ns).text);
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
