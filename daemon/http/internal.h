/* The server's state, shared by the files that make it up. Routes need only routes.h. */
#ifndef DOTPROF_HTTP_INTERNAL_H
#define DOTPROF_HTTP_INTERNAL_H

#include "base/buffer.h"
#include "config/secret_file.h"
#include "daemon/http/access.h"
#include "daemon/http/routes.h"
#include "daemon/http/sockets.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/queue.h>
#include <uv.h>

enum { SERVER_MAX_ROUTES = 32 };

/* Each socket has its own count, so that the network cannot crowd out the commands. */
struct listener {
    struct server *server;
    int fd; /* -1 while closed */
    uv_poll_t poll;
    TAILQ_HEAD(, connection) connections; /* the one that finished a request longest ago is first */
    size_t connection_count;
};

struct connection {
    TAILQ_ENTRY(connection) link;
    struct listener *listener; /* NULL once it has been evicted */
    int fd;
    enum caller caller;
    char peer[INET6_ADDRSTRLEN];
    uint64_t idle_since_ms;
    struct http_request *request; /* NULL between requests */
};

struct http_request {
    struct server *server;
    struct connection *connection;
    struct MHD_Connection *handle;
    const struct http_route *route;
    const char *path;
    struct buffer body;
    bool suspended;
    bool answered;
    unsigned status;
    size_t answer_bytes; /* that it holds until they are sent */
    uint64_t answered_ms;
    struct MHD_Response *response; /* NULL in an answered request that ran out of memory */
};

/* Runs its jobs on the thread pool, one at a time. */
struct job_lane {
    STAILQ_HEAD(, http_job) waiting;
    struct http_job *running;
    uv_work_t work;
};

struct server {
    uv_loop_t *loop;
    struct MHD_Daemon *http;
    uv_poll_t http_poll;
    uv_timer_t http_timer;
    uv_timer_t accept_timer;
    unsigned references; /* open handles and running jobs; the last one frees the server */
    bool closing;
    bool accept_failing;

    struct listener control;
    int state_folder;
    struct sockaddr_un control_address;
    gid_t control_group;
    struct socket_keeper *control_keeper;

    struct listener network;
    struct tcp_socket tcp;
    char listen_host[SETTINGS_ITEM_SIZE];
    char token[SECRET_SIZE]; /* empty if none is needed */

    size_t max_connections; /* of each listener */
    size_t memory_limit_bytes;
    struct http_route routes[SERVER_MAX_ROUTES];
    size_t route_count;
    struct job_lane history_lane;
    struct job_lane slice_lane;
};

static inline bool http_route_is_command(const struct http_route *route) {
    return route->access == HTTP_ACCESS_COMMAND || route->access == HTTP_ACCESS_ADMIN;
}

/* server.c */
void server_run_soon(struct server *server);
void server_release(struct server *server);

/* connection.c */
int listener_start(struct listener *listener);
void connection_on_change(void *context, struct MHD_Connection *handle, void **slot,
                          enum MHD_ConnectionNotificationCode change);
void connection_set_idle(struct connection *connection);
bool connection_make_room(struct connection *connection, size_t answer_bytes);

/* request.c */
enum MHD_Result request_on_progress(void *context, struct MHD_Connection *handle, const char *path, const char *method,
                                    const char *version, const char *upload, size_t *upload_size, void **slot);
void request_on_end(void *context, struct MHD_Connection *handle, void **slot, enum MHD_RequestTerminationCode why);

/* jobs.c */
void job_lane_close(struct job_lane *lane);

#endif
