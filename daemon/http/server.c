/* Opening and closing the server, and running libmicrohttpd on the loop. */
#include "daemon/http/server.h"

#include "base/macros.h"
#include "base/socket_keeper.h"
#include "config/state_dir.h"
#include "daemon/http/internal.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    IDLE_TIMEOUT_SECONDS = 30,
    /* Holds a request's line and headers, and so limits them. */
    CONNECTION_MEMORY_BYTES = 32 * 1024,
};

static void on_http_timer(uv_timer_t *timer);

static void run_http(struct server *server) {
    uv_timer_stop(&server->http_timer);
    MHD_run(server->http);
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (!uv_is_active((uv_handle_t *)&server->http_timer) && MHD_get_timeout(server->http, &timeout_ms) == MHD_YES)
        /* libuv repeats a timer of 0 within one turn, so a client that never pauses would starve the loop. */
        uv_timer_start(&server->http_timer, on_http_timer, MAX(timeout_ms, 1), 0);
}

static void on_http_timer(uv_timer_t *timer) {
    run_http(timer->data);
}

static void on_http_ready(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    run_http(poll->data);
}

void server_run_soon(struct server *server) {
    if (!server->closing)
        uv_timer_start(&server->http_timer, on_http_timer, 1, 0);
}

void server_release(struct server *server) {
    if (--server->references > 0)
        return;
    explicit_bzero(server->token, sizeof server->token);
    free(server);
}

static void adopt_handle(struct server *server, void *handle) {
    ((uv_handle_t *)handle)->data = server;
    server->references++;
}

static void on_handle_closed(uv_handle_t *handle) {
    server_release(handle->data);
}

static void close_handle(void *handle) {
    if (((uv_handle_t *)handle)->data != NULL)
        uv_close(handle, on_handle_closed);
}

static int start_http(struct server *server, struct error *err) {
    /* We accept and count connections ourselves, so the library's own limit must never be the one that applies. */
    server->http = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, request_on_progress, server,
        MHD_OPTION_NOTIFY_COMPLETED, request_on_end, server, MHD_OPTION_NOTIFY_CONNECTION, connection_on_change, server,
        MHD_OPTION_CONNECTION_LIMIT, UINT_MAX, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY_BYTES, MHD_OPTION_END);
    if (server->http == NULL)
        return error_system(err, errno != 0 ? -errno : -EIO, "cannot start the HTTP server");
    int epoll_fd = MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int code = uv_poll_init(server->loop, &server->http_poll, epoll_fd);
    if (code < 0)
        return error_system(err, code, "cannot start the HTTP server");
    adopt_handle(server, &server->http_poll);
    uv_poll_start(&server->http_poll, UV_READABLE, on_http_ready);
    return 0;
}

/* Takes `fd`. */
static int watch_socket(struct listener *listener, int fd, struct error *err) {
    listener->fd = fd;
    int code = uv_poll_init(listener->server->loop, &listener->poll, fd);
    if (code == 0) {
        adopt_handle(listener->server, &listener->poll);
        code = listener_start(listener);
    }
    return code < 0 ? error_system(err, code, "cannot wait for connections") : 0;
}

static void on_new_control(void *context, int fd) {
    struct server *server = context;
    uv_poll_stop(&server->control.poll);
    dup3(fd, server->control.fd, O_CLOEXEC);
    listener_start(&server->control);
}

static int open_control(struct server *server, const char *state_dir, struct error *err) {
    server->state_folder = control_socket_locate(state_dir, &server->control_address);
    int fd = server->state_folder < 0 ? server->state_folder
                                      : control_socket_listen(&server->control_address, &server->control_group);
    if (fd < 0)
        return error_set(err, fd,
                         "cannot create the control socket in %s: %s; give --state-dir a folder that can "
                         "be written",
                         state_dir, strerror(-fd));
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" STATE_SOCKET_NAME, state_dir);
    server->control_keeper = socket_keeper_start(
        server->loop, path, &(struct socket_keeper_calls){control_socket_renew, on_new_control, server});
    return watch_socket(&server->control, fd, err);
}

static int open_network(struct server *server, const struct settings *settings, struct error *err) {
    if (settings->listen.host[0] == '\0')
        return 0;
    if (settings->listen_token_file[0] != '\0' && secret_file_read(settings->listen_token_file, server->token, err) < 0)
        return error_prefix(err, "listen_token_file");
    memcpy(server->listen_host, settings->listen.host, sizeof server->listen_host);
    if (tcp_socket_listen(&settings->listen, &server->tcp, err) < 0 ||
        watch_socket(&server->network, server->tcp.fd, err) < 0)
        return err->code;
    if (!server->tcp.is_loopback && server->token[0] == '\0' && !settings->listen_without_token)
        return error_set(err, -EINVAL,
                         "%s can be reached from other machines, so it needs a token: set listen_token_file, listen on "
                         "127.0.0.1, or set listen_without_token to let anyone read the profiles",
                         settings->listen.host);
    return 0;
}

static void init_listener(struct server *server, struct listener *listener) {
    listener->server = server;
    listener->fd = -1;
    TAILQ_INIT(&listener->connections);
}

static void init_server(struct server *server, uv_loop_t *loop, const struct settings *settings) {
    server->loop = loop;
    server->state_folder = -1;
    server->memory_limit_bytes = SIZE_MAX;
    server->max_connections = settings->max_connections;
    init_listener(server, &server->control);
    init_listener(server, &server->network);
    STAILQ_INIT(&server->history_lane.waiting);
    STAILQ_INIT(&server->slice_lane.waiting);

    uv_timer_t *timers[] = {&server->http_timer, &server->accept_timer};
    for (size_t i = 0; i < ARRAY_LENGTH(timers); i++) {
        uv_timer_init(loop, timers[i]);
        adopt_handle(server, timers[i]);
    }
}

int server_open(uv_loop_t *loop, const struct settings *settings, struct server **server, struct error *err) {
    *server = NULL;
    struct server *opened = calloc(1, sizeof *opened);
    if (opened == NULL)
        return error_out_of_memory(err);
    init_server(opened, loop, settings);
    if (start_http(opened, err) < 0 || open_network(opened, settings, err) < 0 ||
        open_control(opened, settings->state_dir, err) < 0) {
        server_close(opened);
        return err->code;
    }
    *server = opened;
    return 0;
}

int server_add_route(struct server *server, const struct http_route *route, struct error *err) {
    if (server->route_count == SERVER_MAX_ROUTES)
        return error_set(err, -E2BIG, "no room for the route %s", route->path);
    server->routes[server->route_count++] = *route;
    return 0;
}

const char *server_url(const struct server *server) {
    return server->network.fd >= 0 ? server->tcp.url : NULL;
}

void server_set_memory_limit(struct server *server, size_t bytes) {
    server->memory_limit_bytes = bytes;
}

static void close_listener(struct listener *listener) {
    close_handle(&listener->poll);
    if (listener->fd >= 0)
        close(listener->fd);
}

void server_close(struct server *server) {
    if (server == NULL)
        return;
    server->closing = true;
    socket_keeper_stop(server->control_keeper);
    if (server->control.fd >= 0)
        unlink(server->control_address.sun_path);
    if (server->state_folder >= 0)
        close(server->state_folder);
    close_listener(&server->control);
    close_listener(&server->network);

    /* libmicrohttpd cannot stop while a request waits, so each one is answered first. */
    job_lane_close(&server->history_lane);
    job_lane_close(&server->slice_lane);
    close_handle(&server->http_poll);
    close_handle(&server->http_timer);
    close_handle(&server->accept_timer);
    if (server->http != NULL) {
        MHD_run(server->http); /* resumes them */
        MHD_run(server->http); /* sends the answers */
        MHD_stop_daemon(server->http);
    }
}
