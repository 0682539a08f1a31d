/* Adding routes to the server, and answering their requests. All of it runs on the loop, except `http_work_fn`. */
#ifndef DOTPROF_HTTP_ROUTES_H
#define DOTPROF_HTTP_ROUTES_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define CONTENT_TYPE_TEXT "text/plain; charset=utf-8"
#define CONTENT_TYPE_BINARY "application/octet-stream"
#define MESSAGE_STOPPING "the daemon is stopping"

struct buffer;
struct server;
struct http_request;

/* Answers, defers, or keeps the request waiting: see http_client_has_left. The caller has been checked. */
typedef void (*http_handler_fn)(struct http_request *request, void *context);

enum http_access {
    HTTP_ACCESS_READ,    /* GET and HEAD, for whoever may read profiles */
    HTTP_ACCESS_PUBLIC,  /* GET and HEAD, with no token: for answers that hold no data, such as the page's assets */
    HTTP_ACCESS_COMMAND, /* POST on the control socket, for whoever may read profiles */
    HTTP_ACCESS_ADMIN,   /* POST on the control socket, for root and the daemon's user */
};

struct http_route {
    const char *path; /* static; matched whole, or as a prefix if it ends in '*' */
    enum http_access access;
    http_handler_fn handle;
    void *context; /* must outlive the loop's last turn */
};

/* Copies `route`. The first route added that fits a path wins. */
int server_add_route(struct server *server, const struct http_route *route, struct error *err);

/* These are borrowed until the request is answered. */
const char *http_path(const struct http_request *request);
const char *http_query(const struct http_request *request, const char *name); /* decoded; NULL if absent */
/* Every value of a parameter that may be repeated. Returns how many there are, and stores the first `room`. */
size_t http_query_all(const struct http_request *request, const char *name, const char **values, size_t room);
const char *http_header(const struct http_request *request, const char *name);

/* An answer, as a plain value that any thread may fill. Start from {0}. */
struct http_reply {
    unsigned status;          /* 0 means 200 */
    const char *content_type; /* static */
    void *body;               /* from malloc, and owned by the reply, unless `body_is_static` */
    size_t size;
    bool body_is_static;
    const char *content_security_policy; /* static; NULL forbids everything */
    char download_name[128];             /* offers the body as a file; unsafe characters are replaced */
};

/* Replaces the reply with one line of plain text. */
void http_reply_error(struct http_reply *reply, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Replaces the reply with `value`, whose reference it takes. NULL gives a 500. */
void http_reply_json(struct http_reply *reply, json_t *value);

/* Sends the reply and takes its body. The request must not be used afterwards. */
void http_send(struct http_request *request, struct http_reply *reply);

/* Runs on the thread pool, fills `reply`, and must not touch the request. */
typedef void (*http_work_fn)(void *job, struct http_reply *reply);

/* Answers from the thread pool. Jobs run one at a time, in order, so that they leave the pool to collection and may
 * share state without a lock. A job whose client has left before its turn is skipped. `free_job` (or NULL) is called
 * on the loop in every case. */
void http_defer(struct http_request *request, http_work_fn work, void *job, void (*free_job)(void *job));

/* What the work on one answer may take. */
size_t http_work_limit_bytes(const struct http_request *request);

/* Whether root or the daemon's user asks, on the control socket. */
bool http_caller_is_admin(const struct http_request *request);

/* The client's IP address, or on the control socket its user id. */
const char *http_peer(const struct http_request *request);

const struct buffer *http_body(const struct http_request *request);

/* A handler that returns without an answer keeps the request waiting until http_send. Nothing else ends the wait, so
 * it must ask this now and then. */
bool http_client_has_left(const struct http_request *request);

/* Takes the buffer's content. One that has failed gives a 500. */
void http_reply_buffer(struct http_reply *reply, const char *content_type, struct buffer *body);

void http_send_error(struct http_request *request, unsigned status, const char *format, ...) PRINTF_LIKE(3, 4);
void http_send_json(struct http_request *request, json_t *value);

/* Sends the error's text with the status that fits its code. */
void http_send_failure(struct http_request *request, const struct error *err);

/* http_defer in a queue of its own, so that a scraper never waits behind a week of history. */
void http_defer_slice(struct http_request *request, http_work_fn work, void *job, void (*free_job)(void *job));

#endif
