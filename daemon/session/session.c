#include "daemon/session/session.h"

#include "base/clock.h"
#include "base/macros.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* One thread of the runtime serves all clients, and another's rundown can keep it busy for seconds. */
#define START_TIMEOUT_MS 20000
#define READ_BYTES (128 * KIB) /* one read for each turn of the loop, so that a flood cannot starve the others */

struct session {
    struct session_listener listener;
    struct ipc_endpoint *endpoint;
    struct ipc_request *request; /* the start or the stop, while it is unanswered */
    uint64_t id;
    int fd; /* the stream; -1 before the start and after the end */
    bool stopping;
    bool ended;
    struct error failure; /* the first one; code 0 if there is none */
    uv_timer_t deadline;
    uv_poll_t reader;
    int open_handles;
};

static void on_handle_closed(uv_handle_t *handle) {
    struct session *session = handle->data;
    if (--session->open_handles == 0)
        free(session);
}

static void disconnect(struct session *session) {
    session->ended = true;
    uv_timer_stop(&session->deadline);
    ipc_request_cancel(session->request);
    session->request = NULL;
    if (session->fd >= 0) {
        uv_close((uv_handle_t *)&session->reader, on_handle_closed);
        close(session->fd);
        session->fd = -1;
    }
}

static void end(struct session *session) {
    disconnect(session);
    session->listener.on_ended(session->listener.context, session->failure.code != 0 ? &session->failure : NULL);
}

static void on_deadline(uv_timer_t *timer) {
    struct session *session = timer->data;
    if (session->failure.code == 0)
        error_set(&session->failure, -ETIMEDOUT, "the process did not end its session in time; is it stopped or hung?");
    end(session);
}

/* The stream's end, not this reply, ends the session: the reply can overtake bytes that we have yet to read. */
static void on_stop_reply(void *context, const struct ipc_reply *reply) {
    (void)reply;
    struct session *session = context;
    session->request = NULL;
}

static void send_stop(struct session *session) {
    struct ipc_call call = {session->deadline.loop, session->endpoint, uv_timer_get_due_in(&session->deadline) + 1,
                            on_stop_reply, session};
    struct error ignored; /* the deadline closes the stream all the same */
    session->request = ipc_request_stop_session(&call, session->id, &ignored);
}

void session_stop(struct session *session, int64_t timeout_ns) {
    uint64_t timeout_ms = (uint64_t)(timeout_ns / NS_PER_MS);
    if (session->ended || (session->stopping && uv_timer_get_due_in(&session->deadline) <= timeout_ms))
        return;
    uv_timer_start(&session->deadline, on_deadline, timeout_ms, 0);
    if (!session->stopping && session->fd >= 0)
        send_stop(session);
    session->stopping = true;
}

static void on_abandoned(uv_timer_t *timer) {
    end(timer->data);
}

void session_abandon(struct session *session) {
    if (!session->ended)
        uv_timer_start(&session->deadline, on_abandoned, 0, 0);
}

static void on_readable(uv_poll_t *reader, int status, int events) {
    (void)events;
    struct session *session = reader->data;
    uint8_t bytes[READ_BYTES];
    ssize_t size = read(session->fd, bytes, sizeof bytes);
    if (size < 0 && status == 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0) {
        end(session);
        return;
    }
    if (status < 0)
        uv_poll_start(reader, UV_READABLE, on_readable); /* libuv stops at a reset, but bytes came before it */
    session->listener.on_bytes(session->listener.context, bytes, (size_t)size);
}

static int start_reading(struct session *session, int fd) {
    int code = uv_poll_init(session->deadline.loop, &session->reader, fd);
    if (code < 0) {
        close(fd);
        return error_system(&session->failure, code, "cannot read the session's stream");
    }
    session->fd = fd;
    session->reader.data = session;
    session->open_handles++;
    uv_poll_start(&session->reader, UV_READABLE, on_readable);
    return 0;
}

static void on_start_reply(void *context, const struct ipc_reply *reply) {
    struct session *session = context;
    session->request = NULL;
    session->failure = reply->error;
    session->id = reply->session_id;
    if (reply->error.code != 0 || start_reading(session, reply->stream_fd) < 0) {
        end(session);
        return;
    }
    if (session->stopping)
        send_stop(session);
    session->listener.on_started(session->listener.context);
}

struct session *session_start(uv_loop_t *loop, struct ipc_endpoint *endpoint, const struct ipc_session_config *config,
                              int64_t stall_ns, const struct session_listener *listener, struct error *err) {
    struct session *session = malloc(sizeof *session);
    if (session == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    *session = (struct session){.listener = *listener, .fd = -1, .open_handles = 1};
    struct ipc_call call = {loop, endpoint, START_TIMEOUT_MS + (uint64_t)(stall_ns / NS_PER_MS), on_start_reply,
                            session};
    session->request = ipc_request_start_session(&call, config, err);
    if (session->request == NULL) {
        free(session);
        return NULL;
    }
    session->endpoint = ipc_endpoint_ref(endpoint);
    uv_timer_init(loop, &session->deadline);
    session->deadline.data = session;
    return session;
}

bool session_has_unread_bytes(const struct session *session) {
    int waiting = 0;
    return session->fd >= 0 && ioctl(session->fd, FIONREAD, &waiting) == 0 && waiting > 0;
}

void session_free(struct session *session) {
    if (session == NULL)
        return;
    disconnect(session);
    ipc_endpoint_unref(session->endpoint);
    uv_close((uv_handle_t *)&session->deadline, on_handle_closed);
}
