/* A way to reach one runtime: its listening socket, or the connections that it makes to a port of ours.
 * Reference-counted, and used only on the loop. */
#ifndef DOTPROF_IPC_ENDPOINT_H
#define DOTPROF_IPC_ENDPOINT_H

#include <stdbool.h>
#include <sys/types.h>

struct ipc_endpoint;

/* socket_fd is an O_PATH descriptor of the socket file, so the path's length does not matter and nobody can swap
 * the file. The endpoint closes it, also on failure. Unless expected_pid is 0, a listener with another pid in our
 * namespace is sent nothing. NULL when out of memory. */
struct ipc_endpoint *ipc_endpoint_for_socket(int socket_fd, pid_t expected_pid);

/* For a runtime that listens nowhere: it can only be seen to end. Takes over the pidfd, as above. */
struct ipc_endpoint *ipc_endpoint_for_silent(int pidfd, pid_t pid);

/* Accepts NULL. */
bool ipc_endpoint_is_silent(const struct ipc_endpoint *endpoint);

struct ipc_endpoint *ipc_endpoint_ref(struct ipc_endpoint *endpoint);
void ipc_endpoint_unref(struct ipc_endpoint *endpoint); /* accepts NULL */

/* True once the runtime has exited, been killed or replaced itself by exec. The runtime notices nothing. */
bool ipc_endpoint_is_gone(struct ipc_endpoint *endpoint);

/* The runtime's pid in our namespace, by the kernel's word. 0 before the first connection, or if we cannot see it. */
pid_t ipc_endpoint_peer_pid(const struct ipc_endpoint *endpoint);

/* Whether anyone listens at a socket file (an O_PATH descriptor), without connecting to it.
 * 0 if so, -ECONNREFUSED if it is stale, -EACCES if it is not ours to use, or another -errno. Safe on any thread. */
int ipc_socket_probe(int socket_fd);

/* The rest is for request.c and port.c. */

/* A request in line for a connection. */
struct ipc_waiter {
    void (*on_change)(struct ipc_waiter *waiter); /* try ipc_endpoint_connect again; must not call back into a port */
    struct ipc_waiter *next;
};

/* A connected non-blocking descriptor, which the caller owns, or -errno. -EAGAIN: none for now, try again.
 * -ESRCH: the runtime is gone. -EPERM: another process is listening. -ENOTSUP: it is silent. */
int ipc_endpoint_connect(struct ipc_endpoint *endpoint);

void ipc_endpoint_add_waiter(struct ipc_endpoint *endpoint, struct ipc_waiter *waiter);
void ipc_endpoint_remove_waiter(struct ipc_endpoint *endpoint, struct ipc_waiter *waiter);

/* take_connection returns as ipc_endpoint_connect does. NULL when out of memory. */
struct ipc_endpoint *ipc_endpoint_for_port(int (*take_connection)(void *context), void *context, pid_t peer_pid);

/* The port has a new connection. */
void ipc_endpoint_wake(struct ipc_endpoint *endpoint);

/* The port has lost the runtime, or closes: take_connection is never called again. */
void ipc_endpoint_detach(struct ipc_endpoint *endpoint);

#endif
