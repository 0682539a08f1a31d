#include "tests/unit/support/fake_runtime.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "tests/unit/support/trace_writer.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STOP = 0x0201, START = 0x0205, PROCESS_INFO = 0x0404, HEADER_BYTES = 20 };

#define FAILURE 0x80004005U

void fake_runtime_start(struct fake_runtime *runtime, struct stage *stage, int pid, const char *assembly) {
    char name[64];
    snprintf(name, sizeof name, "dotnet-diagnostic-%d-1-socket", pid);
    *runtime = (struct fake_runtime){stage, mock_listen(stage, name), .assembly = assembly};
    /* The kernel takes the last process that called listen for the listener, and this one is soon out of sight. */
    pid_t child = fork();
    if (child == 0)
        _exit(listen(runtime->listen_fd, 16));
    waitpid(child, NULL, 0);
    runtime->candidate =
        (struct candidate){.identity.pid = pid, .endpoint = mock_endpoint(stage, name, 0), .version.major = 9};
}

static void start_session(struct fake_runtime *runtime, int fd, struct cursor *request) {
    ck_assert_uint_lt(runtime->session_count, ARRAY_LENGTH(runtime->sessions));
    struct fake_session *session = &runtime->sessions[runtime->session_count++];
    *session = (struct fake_session){dup(fd), .buffer_mb = cursor_u32(request)};
    cursor_skip(request, 4); /* the format */
    session->rundown_keywords = cursor_u64(request);
    cursor_skip(request, 1 + 4); /* whether it has stacks, and the number of providers */
    session->keywords = cursor_u64(request);
    mock_reply(fd, &(uint64_t){runtime->session_count}, sizeof(uint64_t));
    struct trace_writer *writer = trace_writer_new((struct trace_options){0});
    if (!runtime->sends_no_header)
        mock_send(fd, trace_writer_stream(writer)->data, trace_writer_stream(writer)->size);
    trace_writer_free(writer);
}

static void stop_session(struct fake_runtime *runtime, int fd, uint64_t id) {
    struct fake_session *session = &runtime->sessions[id - 1];
    ck_assert(!session->was_stopped);
    session->was_stopped = true;
    mock_send(session->fd, "\1", 1);
    close(session->fd);
    session->fd = -1;
    mock_reply(fd, &id, sizeof id);
}

static void tell_identity(const struct fake_runtime *runtime, int fd) {
    struct buffer payload = {0};
    mock_put_process_info(&payload, (uint8_t)runtime->candidate.identity.pid, runtime->assembly, "9.0.4");
    mock_reply(fd, payload.bytes, payload.size);
    buffer_free(&payload);
}

bool fake_runtime_serve(struct fake_runtime *runtime) {
    if (runtime->listen_fd < 0 || !mock_is_readable(runtime->listen_fd))
        return true;
    int fd = accept(runtime->listen_fd, NULL, NULL);
    TURN_UNTIL(runtime->stage, mock_is_readable(fd));
    uint8_t bytes[4096] = {0};
    ssize_t size = recv(fd, bytes, sizeof bytes, 0);
    struct cursor request = cursor_over(bytes + HEADER_BYTES, sizeof bytes - HEADER_BYTES);
    unsigned command = 256U * bytes[16] + bytes[17];
    runtime->refusals += command == START && runtime->refuses_sessions;
    if (command == START && !runtime->refuses_sessions)
        start_session(runtime, fd, &request);
    else if (command == STOP)
        stop_session(runtime, fd, cursor_u64(&request));
    else if (command == PROCESS_INFO)
        tell_identity(runtime, fd);
    else if (size > 0)
        mock_refuse(fd, FAILURE);
    close(fd);
    return true;
}

size_t fake_runtime_open_sessions(const struct fake_runtime *runtime) {
    size_t count = 0;
    for (size_t i = 0; i < runtime->session_count; i++)
        count += runtime->sessions[i].fd >= 0;
    return count;
}

void fake_runtime_kill(struct fake_runtime *runtime) {
    if (runtime->listen_fd < 0)
        return;
    close(runtime->listen_fd);
    runtime->listen_fd = -1;
    for (struct fake_session *session = runtime->sessions; session < runtime->sessions + runtime->session_count;
         session->fd = -1, session++)
        if (session->fd >= 0)
            close(session->fd);
    ipc_endpoint_unref(runtime->candidate.endpoint);
}
