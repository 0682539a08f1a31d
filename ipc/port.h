/* A diagnostic port: a socket of ours that runtimes connect to, named in their DOTNET_DiagnosticPorts.
 *
 * Every runtime that connects is resumed, whatever the owner makes of it and however short we are of memory or
 * descriptors. Its spare connection stays open, since it would otherwise reconnect without a pause. */
#ifndef DOTPROF_IPC_PORT_H
#define DOTPROF_IPC_PORT_H

#include <uv.h>

#include "ipc/endpoint.h"
#include "ipc/messages.h"

#define IPC_PORT_MAX_RUNTIMES 4096 /* past it, runtimes are resumed but not reported */

struct ipc_port_runtime {
    struct ipc_endpoint *endpoint; /* borrowed: take a reference. ipc_endpoint_is_gone tells when the runtime ends */
    struct ipc_advertise advertise;
};

struct ipc_port_owner {
    /* Once for each new runtime. Return false and the port resumes it. Return true to keep it suspended: the owner
     * must then call ipc_port_resume. May be NULL. Must not close the port. */
    bool (*on_runtime)(void *context, const struct ipc_port_runtime *runtime);
    void *context;
};

struct ipc_port;

/* A listening, non-blocking socket at path that any user who can reach the path may connect to, or -errno.
 * A dead listener's file is replaced; a live one's is not (-EADDRINUSE). The caller removes the file in the end. */
int ipc_port_listen(const char *path, struct error *err);

/* Serves listen_fd and closes it in the end, also on failure (NULL). */
struct ipc_port *ipc_port_new(uv_loop_t *loop, int listen_fd, const struct ipc_port_owner *owner, struct error *err);

/* Takes connections from another listening socket from now on. The descriptor is borrowed. */
void ipc_port_replace_listener(struct ipc_port *port, int listen_fd);

/* Resumes a runtime that on_runtime kept suspended, trying until it has answered or is gone. */
void ipc_port_resume(struct ipc_port *port, const struct ipc_endpoint *endpoint);

/* No callback follows, and the port's endpoints are gone: stop their sessions first. Accepts NULL. */
void ipc_port_close(struct ipc_port *port);

#endif
