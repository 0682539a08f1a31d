/* `daemon --supervise`: a process that outlives whatever befalls the daemon, and starts it again.
 *
 * A pod is out of service while any of its containers is down, so a sidecar's first process must never end. This one
 * reads no setting and no disk, and allocates nothing. */
#ifndef DOTPROF_SUPERVISE_SUPERVISOR_H
#define DOTPROF_SUPERVISE_SUPERVISOR_H

/* Call it before any thread is started. Like fork, it returns in each new daemon, with the descriptor for pulse_send.
 * The supervisor itself exits once SIGTERM or SIGINT has stopped the daemon. */
int supervisor_start(void);

#endif
