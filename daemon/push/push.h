/* Sends stored profiles to Pyroscope, oldest first, on a thread of its own. The store is the backlog: the id of the
 * last profile dealt with is kept in the state folder, so an outage or a restart loses nothing that the server would
 * still take. */
#ifndef DOTPROF_PUSH_PUSH_H
#define DOTPROF_PUSH_PUSH_H

#include "base/error.h"
#include "daemon/push/health.h"

struct push;
struct settings;

/* Call it once the store is open for writing. `settings` are copied. Sets `*push` to NULL, and succeeds, when they name
 * no push URL. Fails on a bad URL or an unreadable credentials file; a server that is down is no failure. */
int push_open(const struct settings *settings, struct push **push, struct error *err);

/* None of these waits for the network or the disk, except push_close, and all accept NULL. */

/* A window has been stored. */
void push_wake(struct push *push);

void push_read_health(struct push *push, struct push_health *health);

/* Call it after the store's last write. Blocks for up to 1.5 s to send what is left; the rest waits for the next run.
 */
void push_close(struct push *push);

#endif
