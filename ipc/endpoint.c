#include "ipc/endpoint.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct ipc_endpoint {
    unsigned references;
    bool gone;
    pid_t peer_pid;
    struct ipc_waiter *waiters;

    bool is_silent;
    int socket_fd; /* -1 for a port; a pidfd if it is silent */
    pid_t expected_pid;

    int (*take_connection)(void *context);
    void *context;
};

static struct ipc_endpoint *endpoint_new(struct ipc_endpoint value) {
    struct ipc_endpoint *endpoint = malloc(sizeof *endpoint);
    if (endpoint != NULL) {
        *endpoint = value;
        endpoint->references = 1;
    }
    return endpoint;
}

struct ipc_endpoint *ipc_endpoint_for_socket(int socket_fd, pid_t expected_pid) {
    struct ipc_endpoint *endpoint =
        endpoint_new((struct ipc_endpoint){.socket_fd = socket_fd, .expected_pid = expected_pid});
    if (endpoint == NULL)
        close(socket_fd);
    return endpoint;
}

struct ipc_endpoint *ipc_endpoint_for_silent(int pidfd, pid_t pid) {
    struct ipc_endpoint *endpoint =
        endpoint_new((struct ipc_endpoint){.is_silent = true, .socket_fd = pidfd, .peer_pid = pid});
    if (endpoint == NULL)
        close(pidfd);
    return endpoint;
}

bool ipc_endpoint_is_silent(const struct ipc_endpoint *endpoint) {
    return endpoint != NULL && endpoint->is_silent;
}

struct ipc_endpoint *ipc_endpoint_for_port(int (*take_connection)(void *context), void *context, pid_t peer_pid) {
    return endpoint_new((struct ipc_endpoint){
        .socket_fd = -1, .peer_pid = peer_pid, .take_connection = take_connection, .context = context});
}

struct ipc_endpoint *ipc_endpoint_ref(struct ipc_endpoint *endpoint) {
    endpoint->references++;
    return endpoint;
}

void ipc_endpoint_unref(struct ipc_endpoint *endpoint) {
    if (endpoint == NULL || --endpoint->references > 0)
        return;
    if (endpoint->socket_fd >= 0)
        close(endpoint->socket_fd);
    free(endpoint);
}

/* Returns a connected descriptor or -errno. A Unix socket connects at once or not at all. */
static int connect_to_file(int socket_fd, int type) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", socket_fd);
    int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int code = -errno;
    close(fd);
    return code;
}

/* The kernel refuses a datagram socket with EPROTOTYPE if a stream socket is bound to the file, and with ECONNREFUSED
 * if none is. A real connection would wake the runtime, and queue up in a stopped one. */
int ipc_socket_probe(int socket_fd) {
    int result = connect_to_file(socket_fd, SOCK_DGRAM);
    if (result < 0)
        return result == -EPROTOTYPE ? 0 : result;
    close(result);
    return -ENOTSOCK;
}

/* A port sees a runtime's spare connection close. One that ends between two connections leaves only its pid to ask. */
static bool has_ended(const struct ipc_endpoint *endpoint) {
    if (endpoint->is_silent)
        return poll(&(struct pollfd){endpoint->socket_fd, .events = POLLIN}, 1, 0) > 0;
    if (endpoint->socket_fd >= 0)
        return ipc_socket_probe(endpoint->socket_fd) == -ECONNREFUSED;
    return endpoint->peer_pid > 0 && kill(endpoint->peer_pid, 0) < 0 && errno == ESRCH;
}

bool ipc_endpoint_is_gone(struct ipc_endpoint *endpoint) {
    endpoint->gone = endpoint->gone || has_ended(endpoint);
    return endpoint->gone;
}

pid_t ipc_endpoint_peer_pid(const struct ipc_endpoint *endpoint) {
    return endpoint->peer_pid;
}

static int check_peer(struct ipc_endpoint *endpoint, int fd) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return -errno;
    if (endpoint->expected_pid != 0 && peer.pid != endpoint->expected_pid)
        return -EPERM;
    endpoint->peer_pid = peer.pid;
    return 0;
}

int ipc_endpoint_connect(struct ipc_endpoint *endpoint) {
    if (endpoint->gone)
        return -ESRCH;
    if (endpoint->is_silent)
        return -ENOTSUP;
    if (endpoint->socket_fd < 0)
        return ipc_endpoint_is_gone(endpoint) ? -ESRCH : endpoint->take_connection(endpoint->context);

    int fd = connect_to_file(endpoint->socket_fd, SOCK_STREAM);
    if (fd == -ECONNREFUSED) /* also the answer between a young runtime's bind and its listen */
        return ipc_endpoint_is_gone(endpoint) ? -ESRCH : -EAGAIN;
    if (fd < 0)
        return fd;
    int code = check_peer(endpoint, fd);
    if (code == 0)
        return fd;
    close(fd);
    return code;
}

static struct ipc_waiter **find_link(struct ipc_endpoint *endpoint, const struct ipc_waiter *waiter) {
    struct ipc_waiter **link = &endpoint->waiters;
    while (*link != NULL && *link != waiter)
        link = &(*link)->next;
    return link;
}

void ipc_endpoint_add_waiter(struct ipc_endpoint *endpoint, struct ipc_waiter *waiter) {
    struct ipc_waiter **link = find_link(endpoint, waiter);
    if (*link == NULL) {
        waiter->next = NULL;
        *link = waiter;
    }
}

void ipc_endpoint_remove_waiter(struct ipc_endpoint *endpoint, struct ipc_waiter *waiter) {
    struct ipc_waiter **link = find_link(endpoint, waiter);
    if (*link != NULL)
        *link = waiter->next;
}

void ipc_endpoint_wake(struct ipc_endpoint *endpoint) {
    for (struct ipc_waiter *waiter = endpoint->waiters; waiter != NULL; waiter = waiter->next)
        waiter->on_change(waiter);
}

void ipc_endpoint_detach(struct ipc_endpoint *endpoint) {
    endpoint->gone = true;
    ipc_endpoint_wake(endpoint);
}
