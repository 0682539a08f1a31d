/* Matching a SERVICE, as a user types it, with those of the history. */
#ifndef DOTPROF_CLI_SERVICE_CHOICE_H
#define DOTPROF_CLI_SERVICE_CHOICE_H

#include "daemon/store/store.h"

struct service_list {
    const struct store_service *items;
    size_t count;
};

/* NULL with -EINVAL if several fit, or -ENOENT if none does. */
const struct store_service *service_choice_find(struct service_list list, const char *typed, struct error *err);

/* The error for a name that so many fit; or, with `wanted` NULL, for there being no name. */
int service_choice_refuse(struct service_list list, const char *wanted, size_t fits, struct error *err);

int service_choice_refuse_empty(const char *state_dir, struct error *err);

#endif
