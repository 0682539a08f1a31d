/* One command to a runtime and its reply, on the loop, with a deadline. */
#ifndef DOTPROF_IPC_REQUEST_H
#define DOTPROF_IPC_REQUEST_H

#include <uv.h>

#include "ipc/endpoint.h"
#include "ipc/messages.h"

/* Borrowed until the callback returns, except for stream_fd. */
struct ipc_reply {
    /* code 0 on success. -ETIMEDOUT: no answer in time. -ESRCH: the runtime is gone. -EACCES: the socket is another
     * user's. -ENOSYS: the runtime does not know the command. -EREMOTEIO: it refused. -EPROTO: it is no runtime. */
    struct error error;

    uint64_t session_id;
    /* A started session's stream, with no byte of it consumed: non-blocking, close-on-exec, and now the callback's to
     * read and close. Otherwise -1. */
    int stream_fd;

    struct ipc_process_info info;
    struct ipc_environment environment;
};

struct ipc_call {
    uv_loop_t *loop;
    struct ipc_endpoint *endpoint; /* the request takes its own reference */
    uint64_t timeout_ms;           /* for connecting, sending and the whole reply */
    /* Called once unless the request is cancelled, and never from inside the call that made the request.
     * From then on the request is no more. May be NULL. */
    void (*on_reply)(void *context, const struct ipc_reply *reply);
    void *context;
};

struct ipc_request;

/* Each returns NULL and sets err if no request could be made (a bad config, no memory); there is then no callback.
 * Arguments are copied. */
struct ipc_request *ipc_request_start_session(const struct ipc_call *call, const struct ipc_session_config *config,
                                              struct error *err);

/* Keep reading the stream until the reply, or the application's threads can freeze. Never stop a session whose stream
 * has ended: its id may be another's by now. */
struct ipc_request *ipc_request_stop_session(const struct ipc_call *call, uint64_t session_id, struct error *err);

/* command is IPC_RESUME_RUNTIME, or one that fills info or environment. */
struct ipc_request *ipc_request_process(const struct ipc_call *call, enum ipc_process_command command,
                                        struct error *err);

/* No callback follows. A command that was sent still takes effect, but a session that starts with nobody to read it
 * ends by itself. Accepts NULL. The memory is freed as the loop turns. */
void ipc_request_cancel(struct ipc_request *request);

#endif
