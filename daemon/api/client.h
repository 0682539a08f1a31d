/* A blocking client of a daemon's control socket. */
#ifndef DOTPROF_API_CLIENT_H
#define DOTPROF_API_CLIENT_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct control_client;
struct settings;
struct window_result;

/* Finds the daemon of the settings' state folder.
 * -ENOENT when no daemon runs, with a text that says how to start one; -EACCES when it is not ours to ask. */
int control_client_open(const struct settings *settings, struct control_client **client, struct error *err);
void control_client_close(struct control_client *client); /* accepts NULL */

/* The whole status document (docs/http-api.md). The caller owns the reference. */
int control_client_status(struct control_client *client, json_t **status, struct error *err);

/* Below, `target` is a pid, a name, or NULL for the only process. -ESRCH means that the daemon follows none that fits.
 */

/* One element of the status document's "processes". The caller owns the reference. */
int control_client_process(struct control_client *client, const char *target, json_t **process, struct error *err);

/* The mask of the types that are on in such an element. */
unsigned control_process_types(const json_t *process);

/* Applies all the KEY=VALUE texts or none (-EINVAL). Yields the process as control_client_process does. */
int control_client_set(struct control_client *client, const char *target, const char *const *assignments, size_t count,
                       json_t **process, struct error *err);

enum control_wait {
    CONTROL_WAIT,    /* go on */
    CONTROL_FINISH,  /* end the slice now and take what it has */
    CONTROL_ABANDON, /* return -ECANCELED at once */
};

struct control_slice {
    const char *target;
    unsigned types;      /* a mask of profile types */
    int64_t duration_ns; /* 0: until `tick` finishes it, or the daemon's max_slice_duration */
    /* Optional; called about every 50 ms while waiting, to draw progress or read keys. */
    enum control_wait (*tick)(void *user);
    void *user;
};

/* Waits for a slice of the running session. The caller frees `*result`, which holds the process's identity, the times
 * and one profile per type. -EPERM when a type is off and the caller may not switch it on. */
int control_client_slice(struct control_client *client, const struct control_slice *slice,
                         struct window_result **result, struct error *err);

/* As control_client_process, for the process whose identity has this instance. */
int control_client_instance(struct control_client *client, uint64_t instance, json_t **process, struct error *err);

/* Has the daemon keep that process's sessions as they are for `duration_ns`, and waits until they are at rest; 0 ends
 * it. -EPERM without the right to `set`; -EBUSY during another's standstill. */
int control_client_stand_still(struct control_client *client, uint64_t instance, int64_t duration_ns,
                               struct error *err);

/* Has the daemon start a capture of that process. -EPERM without the right to `set`. */
int control_client_capture(struct control_client *client, uint64_t instance, int64_t duration_ns, struct error *err);

/* What `dotprof stacks --json` prints. */
int control_client_stacks(struct control_client *client, const char *target, json_t **stacks, struct error *err);

#endif
