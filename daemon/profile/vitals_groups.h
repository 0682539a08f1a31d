/* Vitals and requests side by side: of each pod, version or the like, or of a canary and the rest. A plain value. */
#ifndef DOTPROF_PROFILE_VITALS_GROUPS_H
#define DOTPROF_PROFILE_VITALS_GROUPS_H

#include "daemon/profile/groups.h"
#include "daemon/profile/vitals_report.h"

struct vitals_group {
    char name[sizeof((struct profile_group *)NULL)->name];
    int64_t since_ns; /* what its processes' windows cover; both 0 if they have none */
    int64_t until_ns;
    struct vitals means;           /* of one process, over the time that each was read */
    struct vitals peaks;           /* the largest reading of any */
    struct service_vitals service; /* without the single processes, which all count as omitted */
};

/* All zeros is an empty one. */
struct vitals_groups {
    int64_t since_ns;
    int64_t until_ns;
    struct vitals_group *items;
    size_t count;
    size_t omitted; /* earlier ones, past the limit */
};

/* Sums up the processes of a report of one service, and takes its requests. False if out of memory. */
bool vitals_groups_add(struct vitals_groups *groups, const char *name, struct vitals_report *report);

void vitals_groups_free(struct vitals_groups *groups);

#endif
