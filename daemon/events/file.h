/* `events` on a recorded trace. */
#ifndef DOTPROF_EVENTS_FILE_H
#define DOTPROF_EVENTS_FILE_H

#include "config/invocation.h"
#include "daemon/session/provider_list.h"

/* Prints the events that `providers` select; an empty list selects all. Logs its own warnings. */
int events_file_run(const struct invocation *invocation, const struct provider_list *providers, struct error *err);

#endif
