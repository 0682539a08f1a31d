/* Accepting connections, within each socket's limit. */
#include "base/log.h"
#include "base/macros.h"
#include "daemon/http/internal.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ACCEPTS_PER_TURN = 16,
    ACCEPT_RETRY_MS = 250,
    /* At the limit, a connection that has been without a whole request for this long makes room for a new one. */
    EVICTION_AGE_MS = 1000,
    SMALL_ANSWER_BYTES = 16 * 1024, /* these always pass: the connections bound them */
};

static void leave_listener(struct connection *connection) {
    if (connection->listener == NULL)
        return;
    TAILQ_REMOVE(&connection->listener->connections, connection, link);
    connection->listener->connection_count--;
    connection->listener = NULL;
}

static void join_listener(struct connection *connection, struct listener *listener) {
    connection->listener = listener;
    connection->idle_since_ms = uv_now(listener->server->loop);
    TAILQ_INSERT_TAIL(&listener->connections, connection, link);
    listener->connection_count++;
}

void connection_set_idle(struct connection *connection) {
    struct listener *listener = connection->listener;
    connection->request = NULL;
    leave_listener(connection);
    if (listener != NULL)
        join_listener(connection, listener);
}

static void evict(const struct listener *listener, struct connection *connection) {
    shutdown(connection->fd, SHUT_RDWR); /* libmicrohttpd sees the end, and closes it */
    server_run_soon(listener->server);
    leave_listener(connection);
}

/* Returns the bytes of all the listener's answers that are not yet sent, and finds the one that has waited longest. */
static size_t unsent_bytes(const struct listener *listener, struct connection **oldest) {
    size_t bytes = 0;
    struct connection *connection;
    *oldest = NULL;
    TAILQ_FOREACH(connection, &listener->connections, link) {
        const struct http_request *request = connection->request;
        if (request == NULL || request->answer_bytes <= SMALL_ANSWER_BYTES)
            continue;
        bytes += request->answer_bytes;
        if (*oldest == NULL || request->answered_ms < (*oldest)->request->answered_ms)
            *oldest = connection;
    }
    return bytes;
}

/* Clients that are slow to take their answers make way for a new one. Each listener has a quarter of the limit. */
bool connection_make_room(struct connection *connection, size_t answer_bytes) {
    const struct listener *listener = connection->listener;
    struct connection *oldest = NULL;
    while (listener != NULL && answer_bytes > SMALL_ANSWER_BYTES &&
           unsent_bytes(listener, &oldest) + answer_bytes > listener->server->memory_limit_bytes / 4 &&
           oldest != NULL) {
        if (uv_now(listener->server->loop) - oldest->request->answered_ms < EVICTION_AGE_MS)
            return false;
        evict(listener, oldest);
    }
    return true;
}

static bool evict_idle_connection(struct listener *listener) {
    struct connection *connection;
    TAILQ_FOREACH(connection, &listener->connections, link) {
        if (uv_now(listener->server->loop) - connection->idle_since_ms < EVICTION_AGE_MS)
            return false;
        const struct http_request *request = connection->request;
        if (request == NULL || !(request->suspended || request->answered)) {
            evict(listener, connection);
            return true;
        }
    }
    return false;
}

static void refuse_connection(int fd) {
    static const char answer[] = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"
                                 "Content-Type: " CONTENT_TYPE_TEXT "\r\n\r\n"
                                 "too many connections; try again, or raise max_connections\n";
    (void)send(fd, answer, sizeof answer - 1, MSG_NOSIGNAL);
    /* Closing over unread bytes would reset the connection, and the answer with it. */
    char unread[4096];
    (void)recv(fd, unread, sizeof unread, 0);
    close(fd);
}

static void on_accept_timer(uv_timer_t *timer) {
    struct server *server = timer->data;
    listener_start(&server->control);
    if (server->network.fd >= 0)
        listener_start(&server->network);
}

/* The socket stays readable while descriptors are short, and polling it would spin. */
static void pause_accepting(struct listener *listener, int code) {
    struct server *server = listener->server;
    if (!server->accept_failing)
        log_warn("cannot accept HTTP connections: %s; raise the limit on open files (ulimit -n)", strerror(code));
    server->accept_failing = true;
    uv_poll_stop(&listener->poll);
    uv_timer_start(&server->accept_timer, on_accept_timer, ACCEPT_RETRY_MS, 0);
}

static bool accept_connection(struct listener *listener) {
    struct server *server = listener->server;
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    int fd = accept4(listener->fd, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
            pause_accepting(listener, errno);
        return false;
    }
    server->accept_failing = false;
    if (listener->connection_count >= server->max_connections && !evict_idle_connection(listener))
        refuse_connection(fd);
    else
        MHD_add_connection(server->http, fd, (struct sockaddr *)&peer, size); /* closes it on failure */
    return true;
}

static void on_listener_ready(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    struct listener *listener = CONTAINER_OF(poll, struct listener, poll);
    for (int i = 0; i < ACCEPTS_PER_TURN && accept_connection(listener); i++)
        server_run_soon(listener->server);
}

int listener_start(struct listener *listener) {
    return uv_poll_start(&listener->poll, UV_READABLE, on_listener_ready);
}

static struct connection *connection_new(struct server *server, struct MHD_Connection *handle) {
    struct connection *connection = calloc(1, sizeof *connection);
    if (connection == NULL)
        return NULL;
    connection->fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    const struct sockaddr *peer = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    if (peer->sa_family == AF_UNIX) {
        uid_t user;
        connection->caller = access_identify(connection->fd, server->control_group, &user);
        snprintf(connection->peer, sizeof connection->peer, "user %u", (unsigned)user);
        join_listener(connection, &server->control);
    } else {
        connection->caller = CALLER_NETWORK;
        getnameinfo(peer, peer->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6),
                    connection->peer, sizeof connection->peer, NULL, 0, NI_NUMERICHOST);
        join_listener(connection, &server->network);
    }
    return connection;
}

void connection_on_change(void *context, struct MHD_Connection *handle, void **slot,
                          enum MHD_ConnectionNotificationCode change) {
    if (change == MHD_CONNECTION_NOTIFY_STARTED) {
        *slot = connection_new(context, handle);
    } else if (*slot != NULL) {
        leave_listener(*slot);
        free(*slot);
    }
}
