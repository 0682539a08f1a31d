/* Matching a SERVICE, as a user types it, with those of the history. */
#ifndef DOTPROF_CLI_SERVICE_CHOICE_H
#define DOTPROF_CLI_SERVICE_CHOICE_H

#include "base/clock.h"
#include "config/invocation.h"
#include "daemon/store/store.h"

/* Without --since. */
#define DEFAULT_SPAN_NS NS_PER_HOUR

struct service_list {
    const struct store_service *items;
    size_t count;
};

/* NULL with -EINVAL if several fit, or -ENOENT if none does. */
const struct store_service *service_choice_find(struct service_list list, const char *typed, struct error *err);

/* The error for a name that so many fit; or, with `wanted` NULL, for there being no name. */
int service_choice_refuse(struct service_list list, const char *wanted, size_t fits, struct error *err);

int service_choice_refuse_empty(const char *state_dir, struct error *err);

/* Gives a range that has its end the start of the last hour that the chosen processes have. `extent` is their service,
 * or without a name all of them together. */
int service_choice_default_since(struct store *store, const struct store_service *extent, const struct where *where,
                                 struct store_range *range, struct error *err);

/* Goes on from the error's text, which says what is missing, with where the chosen processes do have history. */
int service_choice_refuse_range(struct store *store, const struct store_service *extent,
                                const struct store_range *range, const char *range_name, struct error *err);

/* The service that the command line names, or the only one; or else all together, without a name. */
int service_choice_extent(struct service_list list, const struct invocation *invocation, struct store_service *extent,
                          struct error *err);

/* The error for a range in which those have no process. */
int service_choice_refuse_nothing(struct store *store, const struct settings *settings,
                                  const struct store_service *extent, const struct store_range *range,
                                  struct error *err);

#endif
