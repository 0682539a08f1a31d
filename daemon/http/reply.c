/* Building and sending answers. */
#include "base/text.h"
#include "daemon/http/internal.h"
#include "daemon/http/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORBID_EVERYTHING "default-src 'none'; frame-ancestors 'none'"

static void reply_clear(struct http_reply *reply) {
    if (!reply->body_is_static)
        free(reply->body);
    *reply = (struct http_reply){0};
}

static void reply_out_of_memory(struct http_reply *reply) {
    static const char text[] = "the daemon is out of memory\n";
    reply_clear(reply);
    *reply = (struct http_reply){.status = MHD_HTTP_INTERNAL_SERVER_ERROR,
                                 .content_type = CONTENT_TYPE_TEXT,
                                 .body = (void *)text,
                                 .size = sizeof text - 1,
                                 .body_is_static = true};
}

void http_reply_buffer(struct http_reply *reply, const char *content_type, struct buffer *body) {
    if (body->failed) {
        reply_out_of_memory(reply);
        buffer_free(body);
        return;
    }
    reply_clear(reply);
    *reply = (struct http_reply){.content_type = content_type, .body = body->bytes, .size = body->size};
    *body = (struct buffer){0};
}

static void reply_line(struct http_reply *reply, unsigned status, const char *format, va_list arguments) {
    char line[1024];
    vsnprintf(line, sizeof line, format, arguments);
    text_clean(line);
    struct buffer body = {0};
    buffer_printf(&body, "%s\n", line);
    http_reply_buffer(reply, CONTENT_TYPE_TEXT, &body);
    if (reply->status == 0)
        reply->status = status;
}

void http_reply_error(struct http_reply *reply, unsigned status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    reply_line(reply, status, format, arguments);
    va_end(arguments);
}

static int append_json(const char *text, size_t size, void *body) {
    buffer_append(body, text, size);
    return 0;
}

void http_reply_json(struct http_reply *reply, json_t *value) {
    struct buffer body = {0};
    if (value == NULL || json_dump_callback(value, append_json, &body, JSON_COMPACT | JSON_REAL_PRECISION(15)) < 0)
        body.failed = true;
    json_decref(value);
    buffer_append_text(&body, "\n");
    http_reply_buffer(reply, "application/json", &body);
}

static void add_download_header(struct MHD_Response *response, const struct http_reply *reply) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
    char name[sizeof reply->download_name], header[sizeof name + 32];
    text_copy(name, sizeof name, reply->download_name);
    for (char *at = name + strspn(name, safe); *at != '\0'; at += strspn(at, safe))
        *at = '_';
    snprintf(header, sizeof header, "attachment; filename=\"%s\"", name);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_DISPOSITION, header);
}

static bool add_headers(const struct http_request *request, const struct http_reply *reply) {
    struct MHD_Response *response = request->response;
    if (reply->download_name[0] != '\0')
        add_download_header(response, reply);
    if (request->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"dotprof\"");
    if (request->status == MHD_HTTP_METHOD_NOT_ALLOWED && request->route != NULL)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW,
                                http_route_is_command(request->route) ? "POST" : "GET, HEAD");
    /* Without it, pprof does not show the text of an error. */
    if (request->status != MHD_HTTP_OK && text_starts_with(request->path, "/debug/pprof"))
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    const char *type = reply->content_type != NULL ? reply->content_type : CONTENT_TYPE_TEXT;
    const char *policy = reply->content_security_policy != NULL ? reply->content_security_policy : FORBID_EVERYTHING;
    return MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type) &&
           MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store") &&
           MHD_add_response_header(response, "X-Content-Type-Options", "nosniff") &&
           MHD_add_response_header(response, "Content-Security-Policy", policy);
}

void http_send(struct http_request *request, struct http_reply *reply) {
    if (!reply->body_is_static && !connection_make_room(request->connection, reply->size))
        http_reply_error(reply, MHD_HTTP_SERVICE_UNAVAILABLE,
                         "other answers take all the memory that is meant for them; try again, or raise memory_limit");
    request->answered = true;
    request->answer_bytes = reply->body_is_static ? 0 : reply->size;
    request->answered_ms = uv_now(request->server->loop);
    request->status = reply->status != 0 ? reply->status : MHD_HTTP_OK;
    request->response = MHD_create_response_from_buffer(
        reply->size, reply->body, reply->body_is_static ? MHD_RESPMEM_PERSISTENT : MHD_RESPMEM_MUST_FREE);
    if (request->response != NULL) {
        reply->body = NULL;
        if (!add_headers(request, reply)) {
            MHD_destroy_response(request->response);
            request->response = NULL;
        }
    }
    reply_clear(reply);
    if (request->suspended) {
        request->suspended = false;
        MHD_resume_connection(request->handle);
        server_run_soon(request->server);
    }
}

void http_send_error(struct http_request *request, unsigned status, const char *format, ...) {
    struct http_reply reply = {0};
    va_list arguments;
    va_start(arguments, format);
    reply_line(&reply, status, format, arguments);
    va_end(arguments);
    http_send(request, &reply);
}

void http_send_json(struct http_request *request, json_t *value) {
    struct http_reply reply = {0};
    http_reply_json(&reply, value);
    http_send(request, &reply);
}

void http_send_failure(struct http_request *request, const struct error *err) {
    http_send_error(request, http_status_of_code(err->code), "%s", err->text);
}
