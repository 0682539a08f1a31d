#include "daemon/profile/vitals_groups.h"

#include "base/macros.h"
#include "base/text.h"

#include <stdlib.h>

static void sum_up_vital(struct vitals_group *group, const struct service_vitals *service, enum vital vital) {
    double sum = 0, weight = 0, peak = 0;
    for (size_t i = 0; i < service->process_count; i++) {
        const struct vital_summary *summary = &service->processes[i].summaries[vital];
        sum += summary->weight * vital_summary_mean(summary);
        weight += summary->weight;
        peak = MAX(peak, summary->max);
    }
    if (weight <= 0)
        return;
    vitals_set(&group->means, vital, sum / weight);
    vitals_set(&group->peaks, vital, peak);
}

static void measure_time(struct vitals_group *group, const struct service_vitals *service) {
    for (size_t i = 0; i < service->process_count; i++) {
        const struct process_vitals *process = &service->processes[i];
        if (process->until_ns == 0)
            continue;
        group->since_ns = group->until_ns == 0 ? process->since_ns : MIN(group->since_ns, process->since_ns);
        group->until_ns = MAX(group->until_ns, process->until_ns);
    }
}

bool vitals_groups_add(struct vitals_groups *groups, const char *name, struct vitals_report *report) {
    struct vitals_group *items = reallocarray(groups->items, groups->count + 1, sizeof *items);
    if (items == NULL)
        return false;
    groups->items = items;
    struct vitals_group *group = &items[groups->count++];
    struct service_vitals *service = &report->services[0];
    *group = (struct vitals_group){.service = *service};
    text_copy(group->name, sizeof group->name, name);
    measure_time(group, service);
    for (enum vital vital = 0; vital < VITAL_COUNT; vital++)
        sum_up_vital(group, service, vital);
    group->service.omitted += service->process_count;
    group->service.process_count = 0;
    group->service.processes = NULL;
    service->requests = (struct series_set){0};
    return true;
}

void vitals_groups_free(struct vitals_groups *groups) {
    for (size_t i = 0; i < groups->count; i++)
        series_set_free(&groups->items[i].service.requests);
    free(groups->items);
    *groups = (struct vitals_groups){0};
}
