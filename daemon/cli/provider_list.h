/* The providers of a session, as --providers names them. */
#ifndef DOTPROF_CLI_PROVIDER_LIST_H
#define DOTPROF_CLI_PROVIDER_LIST_H

#include "ipc/messages.h"

enum { PROVIDER_LIST_MAX = 64, PROVIDER_LIST_TEXT_SIZE = 16384 };

/* All zeros is an empty list. Its providers point into it, so it must not be copied. */
struct provider_list {
    struct ipc_provider providers[PROVIDER_LIST_MAX];
    size_t count;
    char text[PROVIDER_LIST_TEXT_SIZE];
};

/* Replaces the list with dotnet-trace's `Name[:keywords[:level[:key=value;key=value]]],...`. Keywords are in hex, and
 * a level is a number or a name. Without them a provider gives all its events, except the runtime's: all of its
 * keywords would force collections. Returns 0 or -EINVAL. */
int provider_list_parse(struct provider_list *list, const char *spec, struct error *err);

/* Adds a provider, whose strings are borrowed, or widens the keywords and level of the one of that name. */
int provider_list_add(struct provider_list *list, const struct ipc_provider *provider, struct error *err);

/* Ignores letter case. NULL if there is none of that name. */
const struct ipc_provider *provider_list_find(const struct provider_list *list, const char *name);

#endif
