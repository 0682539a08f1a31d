/* One EventPipe session: starting it, reading its stream without pause, and stopping it. It parses nothing. */
#ifndef DOTPROF_SESSION_SESSION_H
#define DOTPROF_SESSION_SESSION_H

#include "ipc/request.h"

/* No callback comes from inside a session_* call. Only on_ended may call session_free. */
struct session_listener {
    void (*on_started)(void *context);
    void (*on_bytes)(void *context, const uint8_t *bytes, size_t size);
    /* The last call. `failure` is NULL if the stream ended, as it does after a stop or with the process. */
    void (*on_ended)(void *context, const struct error *failure);
    void *context;
};

/* The runtime gets `stall_ns` more than usual to answer. NULL on failure, and then there is no callback. */
struct session *session_start(uv_loop_t *loop, struct ipc_endpoint *endpoint, const struct ipc_session_config *config,
                              int64_t stall_ns, const struct session_listener *listener, struct error *err);

/* Asks the runtime to stop, as soon as it has started. If the stream has not ended within `timeout_ns` it is closed,
 * and the session fails with -ETIMEDOUT. A repeated call can only shorten that time. */
void session_stop(struct session *session, int64_t timeout_ns);

/* Closes the stream unasked, for when the runtime cannot take the request to stop. It notices at its next event. */
void session_abandon(struct session *session);

/* Whether bytes have arrived that on_bytes has not yet been given. */
bool session_has_unread_bytes(const struct session *session);

/* Call it after on_ended: closing a stream that was not stopped can leave a thread in the process. Accepts NULL. */
void session_free(struct session *session);

#endif
