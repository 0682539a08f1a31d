#include "daemon/heap/report.h"

#include "daemon/format/format.h"

int heap_report_write(FILE *out, const struct heap_report *report, struct error *err) {
    const struct heap_summary *now = report->summary;
    const struct heap_summary base = report->base != NULL ? *report->base : (struct heap_summary){0};
    const struct profile *profiles[] = {now->profile}, *bases[] = {base.profile};
    struct profile_set set = {.profiles = profiles,
                              .profile_count = 1,
                              .bases = bases,
                              .by_count = report->by_count,
                              .snapshot = {now->types, base.types, report->allocations, report->base_allocations}};
    return table_write(out, &set, err);
}
