/* A request's way from its headers, through the checks, to its route. */
#include "base/text.h"
#include "daemon/http/internal.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { CONTENT_TOO_LARGE = 413 }; /* libmicrohttpd has renamed it from one version to the next */

enum { MAX_BODY_BYTES = 16 * 1024 };

const char *http_path(const struct http_request *request) {
    return request->path;
}

const char *http_query(const struct http_request *request, const char *name) {
    return MHD_lookup_connection_value(request->handle, MHD_GET_ARGUMENT_KIND, name);
}

struct query_search {
    const char *name;
    const char **values;
    size_t room;
    size_t count;
};

static enum MHD_Result take_if_named(void *context, enum MHD_ValueKind kind, const char *name, const char *value) {
    (void)kind;
    struct query_search *search = context;
    if (strcasecmp(name, search->name) == 0 && search->count++ < search->room)
        search->values[search->count - 1] = value != NULL ? value : "";
    return MHD_YES;
}

size_t http_query_all(const struct http_request *request, const char *name, const char **values, size_t room) {
    struct query_search search = {name, values, room, 0};
    MHD_get_connection_values(request->handle, MHD_GET_ARGUMENT_KIND, take_if_named, &search);
    return search.count;
}

const char *http_header(const struct http_request *request, const char *name) {
    return MHD_lookup_connection_value(request->handle, MHD_HEADER_KIND, name);
}

const struct buffer *http_body(const struct http_request *request) {
    return &request->body;
}

size_t http_work_limit_bytes(const struct http_request *request) {
    return request->server->memory_limit_bytes / 2;
}

bool http_caller_is_admin(const struct http_request *request) {
    return request->connection->caller == CALLER_ADMIN;
}

const char *http_peer(const struct http_request *request) {
    return request->connection->peer;
}

bool http_client_has_left(const struct http_request *request) {
    struct pollfd client = {.fd = request->connection->fd, .events = POLLRDHUP};
    return poll(&client, 1, 0) > 0;
}

static const struct http_route *find_route(const struct server *server, const char *path) {
    for (size_t i = 0; i < server->route_count; i++) {
        const char *pattern = server->routes[i].path;
        if (text_ends_with(pattern, "*") ? strncmp(path, pattern, strlen(pattern) - 1) == 0
                                         : strcmp(path, pattern) == 0)
            return &server->routes[i];
    }
    return NULL;
}

/* As a bearer token, or as a password, which is all that `go tool pprof` can send. */
static bool carries_token(const struct http_request *request) {
    static const char scheme[] = "Bearer ";
    const char *header = http_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (header != NULL && strncasecmp(header, scheme, strlen(scheme)) == 0) {
        const char *given = header + strlen(scheme);
        return access_token_matches(given + strspn(given, " "), request->server->token);
    }
    char *password = NULL;
    char *user = MHD_basic_auth_get_username_password(request->handle, &password);
    bool matches = password != NULL && access_token_matches(password, request->server->token);
    MHD_free(user);
    MHD_free(password);
    return matches;
}

static void check_network_caller(struct http_request *request) {
    const struct server *server = request->server;
    const char *host = http_header(request, MHD_HTTP_HEADER_HOST);
    bool is_public = request->route != NULL && request->route->access == HTTP_ACCESS_PUBLIC;
    if (server->tcp.is_loopback && host != NULL && !access_host_is_local(host, server->listen_host))
        http_send_error(request, MHD_HTTP_FORBIDDEN,
                        "the Host header must be localhost or a loopback address; to be reached by another name, "
                        "listen on another address, with a token");
    else if (server->token[0] != '\0' && !is_public && !carries_token(request))
        http_send_error(request, MHD_HTTP_UNAUTHORIZED,
                        "this needs the token in the daemon's listen_token_file; send it as "
                        "\"Authorization: Bearer TOKEN\", or as the password of basic authentication");
}

static void check_route(struct http_request *request, const char *method) {
    const struct http_route *route = request->route;
    if (route == NULL) {
        http_send_error(request, MHD_HTTP_NOT_FOUND,
                        "no such path; try /healthz, /metrics, /api/status, /api/targets "
                        "or /debug/pprof/");
        return;
    }
    enum caller caller = request->connection->caller;
    bool is_command = http_route_is_command(route);
    bool reads = strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    const char *length = http_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (is_command && caller == CALLER_NETWORK)
        http_send_error(request, MHD_HTTP_FORBIDDEN, "TCP is read-only; %s needs the control socket", route->path);
    else if (route->access == HTTP_ACCESS_ADMIN && caller != CALLER_ADMIN)
        http_send_error(request, MHD_HTTP_FORBIDDEN,
                        "only root and the daemon's own user may change what a process pays; use sudo");
    else if (is_command ? strcmp(method, MHD_HTTP_METHOD_POST) != 0 : !reads)
        http_send_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "use %s for this path", is_command ? "POST" : "GET");
    else if (length != NULL && strtoull(length, NULL, 10) > MAX_BODY_BYTES)
        http_send_error(request, CONTENT_TOO_LARGE, "a request's body may have %d bytes at most", MAX_BODY_BYTES);
}

/* Answers a request that must not reach its route. */
static void check_request(struct http_request *request, const char *method) {
    if (request->connection->caller == CALLER_STRANGER)
        http_send_error(request, MHD_HTTP_FORBIDDEN,
                        "only root, the daemon's user and members of group %u may ask this daemon",
                        (unsigned)request->server->control_group);
    else if (request->connection->caller == CALLER_NETWORK)
        check_network_caller(request);
    if (!request->answered)
        check_route(request, method);
}

static struct http_request *request_new(struct server *server, struct MHD_Connection *handle, const char *path) {
    struct connection *connection = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct http_request *request = connection != NULL ? malloc(sizeof *request) : NULL;
    if (request == NULL)
        return NULL;
    *request = (struct http_request){
        .server = server, .connection = connection, .handle = handle, .path = path, .route = find_route(server, path)};
    connection->request = request;
    return request;
}

static enum MHD_Result queue_answer(struct http_request *request) {
    return request->response != NULL ? MHD_queue_response(request->handle, request->status, request->response) : MHD_NO;
}

static enum MHD_Result take_upload(struct http_request *request, const char *upload, size_t *size) {
    if (request->body.size + *size > MAX_BODY_BYTES)
        return MHD_NO; /* a chunked body: libmicrohttpd cannot answer in the middle of one */
    buffer_append(&request->body, upload, *size);
    *size = 0;
    return request->body.failed ? MHD_NO : MHD_YES;
}

/* Called for the headers, for each piece of the body, at the body's end, and again when a waiting request resumes. */
enum MHD_Result request_on_progress(void *context, struct MHD_Connection *handle, const char *path, const char *method,
                                    const char *version, const char *upload, size_t *upload_size, void **slot) {
    (void)version;
    struct http_request *request = *slot;
    if (request == NULL) {
        *slot = request = request_new(context, handle, path);
        if (request == NULL)
            return MHD_NO;
        check_request(request, method);
        return request->answered ? queue_answer(request) : MHD_YES;
    }
    if (*upload_size > 0)
        return take_upload(request, upload, upload_size);
    if (!request->answered && request->server->closing)
        http_send_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, MESSAGE_STOPPING);
    if (!request->answered)
        request->route->handle(request, request->route->context);
    if (request->answered)
        return queue_answer(request);
    request->suspended = true;
    MHD_suspend_connection(handle);
    return MHD_YES;
}

void request_on_end(void *context, struct MHD_Connection *handle, void **slot, enum MHD_RequestTerminationCode why) {
    (void)context;
    (void)handle;
    (void)why;
    struct http_request *request = *slot;
    if (request == NULL)
        return;
    connection_set_idle(request->connection);
    if (request->response != NULL)
        MHD_destroy_response(request->response);
    buffer_free(&request->body);
    free(request);
    *slot = NULL;
}
