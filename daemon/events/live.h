/* `events` on a running process, or on a command that it starts. */
#ifndef DOTPROF_EVENTS_LIVE_H
#define DOTPROF_EVENTS_LIVE_H

#include "config/invocation.h"
#include "daemon/session/provider_list.h"

/* Logs what it saw and lost. `*command_status` is as for foreground_run. */
int events_live_run(const struct invocation *invocation, const struct provider_list *providers, int *command_status,
                    struct error *err);

#endif
