/* --by: a profile whose stacks are told apart by their processes' pod, version or the like. */
#ifndef DOTPROF_PROFILE_GROUPS_H
#define DOTPROF_PROFILE_GROUPS_H

#include "daemon/profile/profile.h"

enum { PROFILE_MAX_GROUPS = 100 };

struct profile_groups {
    size_t count;
    struct profile_group {
        char name[256]; /* "pod=shop-7" */
        struct profile_basis basis;
    } items[PROFILE_MAX_GROUPS];
};

/* Merges one group's profile into the whole, under a label that shows as "[pod=shop-7]". Returns 0 or -ENOMEM. */
int profile_group_join(const struct profile_group *group, struct profile *whole, const struct profile *part,
                       struct error *err);

/* The way back, into an empty profile. */
int profile_group_split(const struct profile_group *group, const struct profile *whole, struct profile *part,
                        struct error *err);

#endif
