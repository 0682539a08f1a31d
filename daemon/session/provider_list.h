/* The providers of a session, as --providers names them. */
#ifndef DOTPROF_SESSION_PROVIDER_LIST_H
#define DOTPROF_SESSION_PROVIDER_LIST_H

#include "ipc/messages.h"
#include "nettrace/metadata.h"

enum { PROVIDER_LIST_MAX = 64, PROVIDER_LIST_TEXT_SIZE = 16384 };

/* All zeros is an empty list. Its providers point into it, so it must not be copied. */
struct provider_list {
    struct ipc_provider providers[PROVIDER_LIST_MAX];
    size_t count;
    bool is_filter; /* of a recorded trace, where all of the runtime's keywords do no harm; set it before parsing */
    char text[PROVIDER_LIST_TEXT_SIZE];
};

/* Replaces the list with dotnet-trace's `Name[:keywords[:level[:key=value;key=value]]],...`. Keywords are in hex, and
 * a level is a number or a name. Without them a provider gives all its events, except the runtime's: all of its
 * keywords would force collections. Returns 0 or -EINVAL. */
int provider_list_parse(struct provider_list *list, const char *spec, struct error *err);

/* Adds a provider, whose strings are borrowed, or widens the keywords and level of the one of that name. */
int provider_list_add(struct provider_list *list, const struct ipc_provider *provider, struct error *err);

/* Whether a session with these providers would get such an event. Ignores the letter case of names. */
bool provider_list_selects(const struct provider_list *list, const struct nettrace_metadata *metadata);

#endif
