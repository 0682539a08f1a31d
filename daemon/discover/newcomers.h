/* Notices .NET processes in their first moments, so that one which dies before the next scan does not go unseen.
 *
 * It only reads /proc. While nothing starts on the machine, a look is one read of one small file. Lives on the loop. */
#ifndef DOTPROF_DISCOVER_NEWCOMERS_H
#define DOTPROF_DISCOVER_NEWCOMERS_H

#include "daemon/discover/process_facts.h"
#include "daemon/proc/exit_watch.h"

#include <uv.h>

/* To keep the watch, set its pidfd to -1 after copying it. */
typedef void newcomer_callback(void *context, const struct process_facts *facts, struct exit_watch *watch);

/* NULL if out of memory. */
struct newcomers *newcomers_start(uv_loop_t *loop, newcomer_callback *on_newcomer, void *context);

/* Looks more often for some minutes: a process has died young, and may be started again. Accepts NULL. */
void newcomers_hasten(struct newcomers *newcomers);

/* No callback follows. Accepts NULL. */
void newcomers_close(struct newcomers *newcomers);

#endif
