#include "ipc/port.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "ipc/request.h"

#define TICK_MS 1000
#define RESUME_TIMEOUT_MS 5000
#define ADVERTISE_TIMEOUT_MS 10000
#define RECONNECT_TIMEOUT_MS 60000 /* a runtime reconnects only after its command, which may be a long rundown */
#define TURN_AWAY_MS 100

/* Accepted and not yet used for a command. */
struct connection {
    struct ipc_port *port;
    struct connection *next;
    uv_poll_t poll;
    int fd;
    uint64_t accepted_ms;
    uint8_t advertise[IPC_ADVERTISE_SIZE];
    size_t received;
    struct runtime *runtime; /* NULL until it has advertised */
};

enum runtime_state { RUNTIME_HELD, RUNTIME_TO_RESUME, RUNTIME_RESUMED };

struct runtime {
    struct ipc_port *port;
    struct runtime *next;
    struct ipc_cookie cookie;
    struct ucred peer;
    struct ipc_endpoint *endpoint;
    struct connection *spare;
    uint64_t spare_taken_ms;
    enum runtime_state state;
    struct ipc_request *resume;
};

struct ipc_port {
    struct ipc_port_owner owner;
    uv_poll_t listener;
    uv_timer_t tick;
    uv_timer_t pause;
    unsigned open_handles;
    int listen_fd;
    /* Holds a descriptor's place, so that there is always one to resume a runtime with. While accepting is paused, it
     * is the connection of the runtime being turned away. */
    int reserve_fd;
    bool warned;
    struct connection *connections;
    struct runtime *runtimes;
    size_t entries; /* runtimes, and connections that are not yet a runtime's */
};

static void free_data(uv_handle_t *handle) {
    free(handle->data);
}

/* Returns its descriptor, for the caller to close or use. */
static int connection_release(struct connection *connection) {
    struct connection **link = &connection->port->connections;
    while (*link != connection)
        link = &(*link)->next;
    *link = connection->next;
    if (connection->runtime != NULL)
        connection->runtime->spare = NULL;
    else
        connection->port->entries--;
    uv_close((uv_handle_t *)&connection->poll, free_data);
    return connection->fd;
}

static void runtime_remove(struct runtime *runtime) {
    struct runtime **link = &runtime->port->runtimes;
    while (*link != runtime)
        link = &(*link)->next;
    *link = runtime->next;
    runtime->port->entries--;
    if (runtime->spare != NULL)
        close(connection_release(runtime->spare));
    ipc_request_cancel(runtime->resume);
    ipc_endpoint_detach(runtime->endpoint);
    ipc_endpoint_unref(runtime->endpoint);
    free(runtime);
}

static int take_spare(void *context) {
    struct runtime *runtime = context;
    if (runtime->spare == NULL)
        return -EAGAIN;
    runtime->spare_taken_ms = uv_now(runtime->port->tick.loop);
    return connection_release(runtime->spare);
}

static void on_resumed(void *context, const struct ipc_reply *reply) {
    struct runtime *runtime = context;
    runtime->resume = NULL;
    if (reply->error.code == 0)
        runtime->state = RUNTIME_RESUMED;
}

/* After any failure, the next tick comes here again. */
static void resume_if_due(struct runtime *runtime) {
    if (runtime->state != RUNTIME_TO_RESUME || runtime->resume != NULL)
        return;
    struct ipc_call call = {.loop = runtime->port->tick.loop,
                            .endpoint = runtime->endpoint,
                            .timeout_ms = RESUME_TIMEOUT_MS,
                            .on_reply = on_resumed,
                            .context = runtime};
    struct error err;
    runtime->resume = ipc_request_process(&call, IPC_RESUME_RUNTIME, &err);
}

/* The peer is part of the key, so that knowing a runtime's cookie is not enough to take its place. */
static struct runtime *runtime_find(const struct ipc_port *port, const struct ipc_cookie *cookie,
                                    const struct ucred *peer) {
    for (struct runtime *runtime = port->runtimes; runtime != NULL; runtime = runtime->next)
        if (runtime->peer.pid == peer->pid && runtime->peer.uid == peer->uid &&
            memcmp(&runtime->cookie, cookie, sizeof *cookie) == 0)
            return runtime;
    return NULL;
}

static struct runtime *runtime_add(struct ipc_port *port, const struct ipc_advertise *advertise,
                                   const struct ucred *peer) {
    struct runtime *runtime = malloc(sizeof *runtime);
    struct ipc_endpoint *endpoint = ipc_endpoint_for_port(take_spare, runtime, peer->pid);
    if (runtime == NULL || endpoint == NULL) {
        free(runtime);
        ipc_endpoint_unref(endpoint);
        return NULL;
    }
    *runtime = (struct runtime){
        .port = port, .next = port->runtimes, .cookie = advertise->cookie, .peer = *peer, .endpoint = endpoint};
    port->runtimes = runtime;
    port->entries++;

    struct ipc_port_runtime report = {.endpoint = endpoint, .advertise = *advertise};
    if (port->owner.on_runtime == NULL || !port->owner.on_runtime(port->owner.context, &report))
        runtime->state = RUNTIME_TO_RESUME;
    return runtime;
}

static void on_connectable(uv_poll_t *listener, int status, int events);

static void on_pause_over(uv_timer_t *timer) {
    struct ipc_port *port = timer->data;
    if (port->reserve_fd >= 0)
        close(port->reserve_fd);
    port->reserve_fd = fcntl(port->listen_fd, F_DUPFD_CLOEXEC, 0);
    uv_poll_start(&port->listener, UV_READABLE, on_connectable);
}

/* Resumes a runtime that we have no room for, and takes fd, which may be -1. The connection stays open for a moment,
 * since a runtime ignores a command that comes with a hang-up. It then reconnects at once, so accepting pauses too. */
static void turn_away(struct ipc_port *port, int fd, const char *reason) {
    if (!port->warned)
        log_warn("the diagnostic port resumes applications but cannot follow them: %s", reason);
    port->warned = true;
    if (fd >= 0) {
        uint8_t resume[IPC_HEADER_SIZE];
        ipc_encode_bare_command(IPC_RESUME_RUNTIME, resume);
        (void)send(fd, resume, sizeof resume, MSG_NOSIGNAL);
        if (port->reserve_fd >= 0)
            close(port->reserve_fd);
        port->reserve_fd = fd;
    }
    uv_poll_stop(&port->listener);
    uv_timer_start(&port->pause, on_pause_over, TURN_AWAY_MS, 0);
}

static void on_advertised(struct connection *connection) {
    struct ipc_port *port = connection->port;
    struct ipc_advertise advertise;
    struct ucred peer;
    socklen_t size = sizeof peer;
    struct error err;
    if (ipc_decode_advertise(connection->advertise, &advertise, &err) < 0 ||
        getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) {
        close(connection_release(connection));
        return;
    }
    struct runtime *runtime = runtime_find(port, &advertise.cookie, &peer);
    if (runtime == NULL)
        runtime = runtime_add(port, &advertise, &peer);
    if (runtime == NULL) {
        turn_away(port, connection_release(connection), "out of memory");
        return;
    }
    if (runtime->spare != NULL)
        close(connection_release(runtime->spare));
    runtime->spare = connection;
    connection->runtime = runtime;
    port->entries--;
    ipc_endpoint_wake(runtime->endpoint);
    resume_if_due(runtime);
}

static void on_connection_readable(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    struct connection *connection = poll->data;
    if (connection->runtime != NULL) { /* a spare connection is silent until the runtime ends */
        runtime_remove(connection->runtime);
        return;
    }
    size_t missing = IPC_ADVERTISE_SIZE - connection->received;
    ssize_t count = recv(connection->fd, connection->advertise + connection->received, missing, 0);
    if (count > 0)
        connection->received += (size_t)count;
    else if (count == 0 || errno != EAGAIN)
        close(connection_release(connection));
    if (connection->received == IPC_ADVERTISE_SIZE)
        on_advertised(connection);
}

static void connection_add(struct ipc_port *port, int fd) {
    uv_loop_t *loop = port->tick.loop;
    struct connection *connection = calloc(1, sizeof *connection);
    if (connection == NULL || uv_poll_init(loop, &connection->poll, fd) < 0) {
        free(connection);
        turn_away(port, fd, "out of memory");
        return;
    }
    connection->port = port;
    connection->next = port->connections;
    connection->fd = fd;
    connection->accepted_ms = uv_now(loop);
    connection->poll.data = connection;
    port->connections = connection;
    port->entries++;
    uv_poll_start(&connection->poll, UV_READABLE, on_connection_readable);
}

static int accept_next(const struct ipc_port *port) {
    return accept4(port->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

static void on_connectable(uv_poll_t *listener, int status, int events) {
    (void)status;
    (void)events;
    struct ipc_port *port = listener->data;
    int fd = accept_next(port);
    if (fd >= 0 && port->entries < IPC_PORT_MAX_RUNTIMES) {
        connection_add(port, fd);
    } else if (fd >= 0) {
        turn_away(port, fd, "too many are connected");
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        const char *reason = strerror(errno);
        if (port->reserve_fd >= 0)
            close(port->reserve_fd);
        port->reserve_fd = -1;
        turn_away(port, accept_next(port), reason);
    }
}

static void on_tick(uv_timer_t *timer) {
    struct ipc_port *port = timer->data;
    uint64_t now_ms = uv_now(timer->loop);
    for (struct connection *connection = port->connections, *next = NULL; connection != NULL; connection = next) {
        next = connection->next;
        if (connection->runtime == NULL && now_ms - connection->accepted_ms > ADVERTISE_TIMEOUT_MS)
            close(connection_release(connection));
    }
    for (struct runtime *runtime = port->runtimes, *next = NULL; runtime != NULL; runtime = next) {
        next = runtime->next;
        if (runtime->spare == NULL &&
            (now_ms - runtime->spare_taken_ms > RECONNECT_TIMEOUT_MS || ipc_endpoint_is_gone(runtime->endpoint)))
            runtime_remove(runtime);
        else
            resume_if_due(runtime);
    }
}

void ipc_port_replace_listener(struct ipc_port *port, int listen_fd) {
    uv_poll_stop(&port->listener);
    dup3(listen_fd, port->listen_fd, O_CLOEXEC);
    uv_poll_start(&port->listener, UV_READABLE, on_connectable);
}

struct ipc_port *ipc_port_new(uv_loop_t *loop, int listen_fd, const struct ipc_port_owner *owner, struct error *err) {
    struct ipc_port *port = calloc(1, sizeof *port);
    int code = port != NULL ? uv_poll_init(loop, &port->listener, listen_fd) : -ENOMEM;
    if (port == NULL || code < 0) {
        free(port);
        close(listen_fd);
        error_set(err, code, "cannot serve the diagnostic port: %s", strerror(-code));
        return NULL;
    }
    port->owner = *owner;
    port->listen_fd = listen_fd;
    port->reserve_fd = fcntl(listen_fd, F_DUPFD_CLOEXEC, 0);
    uv_timer_init(loop, &port->tick);
    uv_timer_init(loop, &port->pause);
    port->listener.data = port->tick.data = port->pause.data = port;
    port->open_handles = 3;
    uv_poll_start(&port->listener, UV_READABLE, on_connectable);
    uv_timer_start(&port->tick, on_tick, TICK_MS, TICK_MS);
    return port;
}

void ipc_port_resume(struct ipc_port *port, const struct ipc_endpoint *endpoint) {
    for (struct runtime *runtime = port->runtimes; runtime != NULL; runtime = runtime->next) {
        if (runtime->endpoint == endpoint && runtime->state == RUNTIME_HELD) {
            runtime->state = RUNTIME_TO_RESUME;
            resume_if_due(runtime);
        }
    }
}

static void on_port_handle_closed(uv_handle_t *handle) {
    struct ipc_port *port = handle->data;
    if (--port->open_handles == 0)
        free(port);
}

void ipc_port_close(struct ipc_port *port) {
    if (port == NULL)
        return;
    uv_close((uv_handle_t *)&port->listener, on_port_handle_closed);
    uv_close((uv_handle_t *)&port->tick, on_port_handle_closed);
    uv_close((uv_handle_t *)&port->pause, on_port_handle_closed);
    close(port->listen_fd);
    if (port->reserve_fd >= 0)
        close(port->reserve_fd);
    for (struct runtime *runtime = port->runtimes, *next = NULL; runtime != NULL; runtime = next) {
        next = runtime->next;
        runtime_remove(runtime);
    }
    while (port->connections != NULL)
        close(connection_release(port->connections));
}
