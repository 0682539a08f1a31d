/* The sessions of `events` in one process, from attaching until they have all ended. It yields the wanted providers'
 * events in time order and, for stacks, keeps the names of their frames up to date. */
#ifndef DOTPROF_EVENTS_LISTENER_H
#define DOTPROF_EVENTS_LISTENER_H

#include "config/settings.h"
#include "daemon/collect/merger.h"
#include "daemon/discover/candidate.h"
#include "daemon/session/provider_list.h"
#include "daemon/symbols/symbols.h"

#include <uv.h>

/* What it points to is borrowed until on_ended. No callback comes from inside an events_listener_* call. */
struct events_listener_options {
    const struct settings *settings;
    const struct candidate *candidate;
    const struct provider_list *providers;
    struct symbols *symbols; /* NULL if stacks are not wanted */

    void (*on_listening)(void *context);
    void (*on_header)(void *context, const struct nettrace_header *header); /* its start is on the events' clock */
    merger_deliver *on_event;                                               /* an EVENT_TRACED or an EVENT_LOST */
    void (*on_ended)(void *context, const struct error *failure);           /* then the listener frees itself */
    void *context;
};

/* NULL on failure, and then there is no callback. */
struct events_listener *events_listener_start(uv_loop_t *loop, const struct events_listener_options *options,
                                              struct error *err);

/* May be repeated with less patience, and called from on_event. */
void events_listener_stop(struct events_listener *listener, int64_t patience_ns);

#endif
