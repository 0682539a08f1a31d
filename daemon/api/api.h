/* The routes that every daemon has, and what they need of a request beyond routes.h. */
#ifndef DOTPROF_API_API_H
#define DOTPROF_API_API_H

#include "daemon/api/backend.h"
#include "daemon/api/slices.h"
#include "daemon/http/routes.h"

#define CONTENT_TYPE_TEXT "text/plain; charset=utf-8"
#define CONTENT_TYPE_BINARY "application/octet-stream"
#define MESSAGE_STOPPING "the daemon is stopping"

struct buffer;

/* The context of every handler below. */
struct api {
    struct serve_backend backend;
    struct slices slices;
};

void api_handle_health(struct http_request *request, void *context);
void api_handle_status(struct http_request *request, void *context);
void api_handle_process(struct http_request *request, void *context);
void api_handle_set(struct http_request *request, void *context);
void api_handle_targets(struct http_request *request, void *context);
void api_handle_metrics(struct http_request *request, void *context);
void api_handle_pprof(struct http_request *request, void *context);
void api_handle_slice(struct http_request *request, void *context);
void api_handle_slice_finish(struct http_request *request, void *context);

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
