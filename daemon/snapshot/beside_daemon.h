/* What a snapshot asks of the daemon, if one follows the process. Every call blocks. */
#ifndef DOTPROF_SNAPSHOT_BESIDE_DAEMON_H
#define DOTPROF_SNAPSHOT_BESIDE_DAEMON_H

#include "config/settings.h"
#include "daemon/profile/process.h"
#include "daemon/profile/profile.h"

/* All zeros is no daemon. */
struct beside_daemon {
    struct control_client *client;
    uint64_t instance;
    int pid;
    bool tracks_heap;
};

/* Has the daemon leave the process's sessions as they are, for at most `duration_ns`. It fails for a caller who may not
 * `set`, and succeeds where no daemon follows the process. Close it in either case. */
int beside_daemon_open(struct beside_daemon *daemon, const struct settings *settings,
                       const struct process_identity *process, int64_t duration_ns, struct error *err);

/* Lets the daemon go on. May be repeated. */
void beside_daemon_release(const struct beside_daemon *daemon);

/* The process's `heap` profile now, which the caller frees; NULL if there is none. */
struct profile *beside_daemon_heap_profile(const struct beside_daemon *daemon);

void beside_daemon_close(struct beside_daemon *daemon);

#endif
