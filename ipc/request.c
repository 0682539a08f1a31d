#include "ipc/request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define CONNECT_RETRY_MS 20

enum request_state { REQUEST_CONNECTING, REQUEST_HEADER, REQUEST_PAYLOAD, REQUEST_ENVIRONMENT, REQUEST_CLOSING };
enum request_kind { KIND_START_SESSION, KIND_STOP_SESSION, KIND_PROCESS };
enum { REPLY_PENDING = 1 }; /* beside 0 for a whole reply, and -errno */

struct ipc_request {
    struct ipc_waiter waiter; /* first, so that a waiter is its request */
    struct ipc_call call;
    enum request_kind kind;
    enum ipc_process_command command;
    enum request_state state;
    uint64_t deadline_ms;
    struct ipc_message message;

    uv_timer_t timer; /* the next try while connecting, then the deadline */
    uv_poll_t poll;
    unsigned open_handles;
    int fd;

    /* The part of the reply being read. Reads never go past it: a session's stream follows on the same connection. */
    uint8_t *part;
    size_t part_size;
    size_t received;
    bool refused;
};

static void on_handle_closed(uv_handle_t *handle) {
    struct ipc_request *request = handle->data;
    if (--request->open_handles > 0)
        return;
    ipc_endpoint_unref(request->call.endpoint);
    free(request->message.bytes);
    free(request->part);
    free(request);
}

/* Returns the connection, or -1, for the caller to close or pass on. */
static int close_handles(struct ipc_request *request) {
    request->state = REQUEST_CLOSING;
    ipc_endpoint_remove_waiter(request->call.endpoint, &request->waiter);
    uv_close((uv_handle_t *)&request->timer, on_handle_closed);
    if (request->fd >= 0)
        uv_close((uv_handle_t *)&request->poll, on_handle_closed);
    return request->fd;
}

void ipc_request_cancel(struct ipc_request *request) {
    if (request == NULL || request->state == REQUEST_CLOSING)
        return;
    int fd = close_handles(request);
    if (fd >= 0)
        close(fd);
}

static void finish(struct ipc_request *request, struct ipc_reply *reply) {
    int fd = close_handles(request);
    bool hand_over = request->kind == KIND_START_SESSION && reply->error.code == 0 && request->call.on_reply != NULL;
    reply->stream_fd = hand_over ? fd : -1;
    if (!hand_over && fd >= 0)
        close(fd);
    if (request->call.on_reply != NULL)
        request->call.on_reply(request->call.context, reply);
    free(reply->environment.entries);
}

static int describe_failure(const struct ipc_request *request, int code, struct error *err) {
    switch (code) {
    case -ETIMEDOUT:
        return error_set(err, code,
                         "the runtime did not answer within %g s: the process is stopped, or another tool holds up "
                         "its diagnostic socket",
                         (double)request->call.timeout_ms / 1000);
    case -ESRCH:
        return error_set(err, code, "the process has ended");
    case -EPERM:
        return error_set(err, code, "another process is listening on its diagnostic socket");
    case -EPIPE:
    case -ECONNRESET:
        if (ipc_endpoint_is_gone(request->call.endpoint))
            return error_set(err, -ESRCH, "the process has ended");
        return error_set(err, -ECONNRESET, "the runtime closed the connection without an answer");
    case -EMFILE:
        return error_set(err, code, "out of file descriptors: raise the limit (ulimit -n, or LimitNOFILE= in a unit)");
    default:
        return error_set(err, code, "cannot talk to the runtime: %s", strerror(-code));
    }
}

static void fail(struct ipc_request *request, int code) {
    struct ipc_reply reply = {0};
    describe_failure(request, code, &reply.error);
    finish(request, &reply);
}

static int expect_part(struct ipc_request *request, enum request_state state, size_t size, struct error *err) {
    free(request->part);
    request->part = malloc(size + 1); /* never of size zero */
    request->part_size = size;
    request->received = 0;
    request->state = state;
    return request->part != NULL ? REPLY_PENDING : describe_failure(request, -ENOMEM, err);
}

static int decode_payload(struct ipc_request *request, struct ipc_reply *reply) {
    const uint8_t *payload = request->part;
    size_t size = request->part_size;
    struct error *err = &reply->error;
    if (request->refused)
        return ipc_decode_refusal(payload, size, err);
    if (request->kind != KIND_PROCESS)
        return ipc_decode_session_id(payload, size, &reply->session_id, err);
    if (request->command == IPC_RESUME_RUNTIME)
        return 0;
    if (request->command != IPC_PROCESS_ENVIRONMENT)
        return ipc_decode_process_info(request->command, payload, size, &reply->info, err);
    size_t block_size = 0;
    int code = ipc_decode_environment_size(payload, size, &block_size, err);
    return code < 0 ? code : expect_part(request, REQUEST_ENVIRONMENT, block_size, err);
}

static int decode_part(struct ipc_request *request, struct ipc_reply *reply) {
    if (request->state == REQUEST_PAYLOAD)
        return decode_payload(request, reply);
    if (request->state == REQUEST_ENVIRONMENT)
        return ipc_decode_environment(request->part, request->part_size, &reply->environment, &reply->error);
    struct ipc_reply_header header;
    int code = ipc_decode_reply_header(request->part, &header, &reply->error);
    if (code < 0)
        return code;
    request->refused = header.refused;
    return expect_part(request, REQUEST_PAYLOAD, header.payload_size, &reply->error);
}

static int receive_part(struct ipc_request *request) {
    while (request->received < request->part_size) {
        ssize_t count = recv(request->fd, request->part + request->received, request->part_size - request->received, 0);
        if (count <= 0)
            return count == 0 ? -ECONNRESET : -errno;
        request->received += (size_t)count;
    }
    return 0;
}

/* Takes what has arrived, and finishes the request if that is all of the reply or a fault. */
static void receive(struct ipc_request *request) {
    struct ipc_reply reply = {0};
    int code = 0;
    do {
        code = receive_part(request);
        if (code == -EAGAIN)
            return;
        code = code < 0 ? describe_failure(request, code, &reply.error) : decode_part(request, &reply);
    } while (code == REPLY_PENDING);
    finish(request, &reply);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)status; /* recv gives the better error */
    (void)events;
    receive(poll->data);
}

static void on_deadline(uv_timer_t *timer) {
    struct ipc_request *request = timer->data;
    receive(request); /* if it was we who were stopped, the reply is there */
    if (request->state != REQUEST_CLOSING)
        fail(request, -ETIMEDOUT);
}

/* The runtime serves one client at a time with blocking reads, so the request goes out whole, right after connecting.
 * It always fits the empty socket buffer. */
static int send_message(struct ipc_request *request, int fd) {
    int code = uv_poll_init(request->call.loop, &request->poll, fd);
    if (code < 0) {
        close(fd);
        return code;
    }
    request->poll.data = request;
    request->open_handles++;
    request->fd = fd;
    request->state = REQUEST_HEADER;
    ssize_t sent = send(fd, request->message.bytes, request->message.size, MSG_NOSIGNAL);
    if (sent != (ssize_t)request->message.size)
        return sent < 0 ? -errno : -ENOBUFS;
    return uv_poll_start(&request->poll, UV_READABLE, on_readable);
}

static void try_connect(uv_timer_t *timer) {
    struct ipc_request *request = timer->data;
    uint64_t now_ms = uv_now(timer->loop);
    if (request->deadline_ms == 0)
        request->deadline_ms = now_ms + request->call.timeout_ms;
    uint64_t left_ms = request->deadline_ms > now_ms ? request->deadline_ms - now_ms : 0;

    int result = ipc_endpoint_connect(request->call.endpoint);
    if (result == -EAGAIN && left_ms > 0) {
        ipc_endpoint_add_waiter(request->call.endpoint, &request->waiter);
        uv_timer_start(timer, try_connect, CONNECT_RETRY_MS, 0);
        return;
    }
    ipc_endpoint_remove_waiter(request->call.endpoint, &request->waiter);
    if (result >= 0)
        result = send_message(request, result);
    if (result < 0)
        fail(request, result == -EAGAIN ? -ETIMEDOUT : result);
    else
        uv_timer_start(timer, on_deadline, left_ms, 0);
}

static void connect_soon(struct ipc_waiter *waiter) {
    struct ipc_request *request = (struct ipc_request *)waiter;
    uv_timer_start(&request->timer, try_connect, 0, 0);
}

/* Takes the message, also on failure. */
static struct ipc_request *request_new(const struct ipc_call *call, enum request_kind kind, struct ipc_message message,
                                       struct error *err) {
    struct ipc_request *request = malloc(sizeof *request);
    uint8_t *header = malloc(IPC_HEADER_SIZE);
    if (request == NULL || header == NULL) {
        free(request);
        free(header);
        free(message.bytes);
        error_set(err, -ENOMEM, "out of memory for a diagnostic request");
        return NULL;
    }
    *request = (struct ipc_request){.waiter.on_change = connect_soon,
                                    .call = *call,
                                    .kind = kind,
                                    .message = message,
                                    .open_handles = 1,
                                    .fd = -1,
                                    .part = header,
                                    .part_size = IPC_HEADER_SIZE};
    ipc_endpoint_ref(call->endpoint);
    uv_timer_init(call->loop, &request->timer);
    request->timer.data = request;
    connect_soon(&request->waiter);
    return request;
}

struct ipc_request *ipc_request_start_session(const struct ipc_call *call, const struct ipc_session_config *config,
                                              struct error *err) {
    struct ipc_message message;
    if (ipc_encode_start_session(config, &message, err) < 0)
        return NULL;
    return request_new(call, KIND_START_SESSION, message, err);
}

struct ipc_request *ipc_request_stop_session(const struct ipc_call *call, uint64_t session_id, struct error *err) {
    struct ipc_message message;
    if (ipc_encode_stop_session(session_id, &message, err) < 0)
        return NULL;
    return request_new(call, KIND_STOP_SESSION, message, err);
}

struct ipc_request *ipc_request_process(const struct ipc_call *call, enum ipc_process_command command,
                                        struct error *err) {
    struct ipc_message message;
    if (ipc_encode_process_command(command, &message, err) < 0)
        return NULL;
    struct ipc_request *request = request_new(call, KIND_PROCESS, message, err);
    if (request != NULL)
        request->command = command;
    return request;
}
