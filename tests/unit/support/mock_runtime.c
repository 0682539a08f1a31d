#include "tests/unit/support/mock_runtime.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

void stage_open(struct stage *stage) {
    *stage = (struct stage){.folder = "/tmp/dotprof-unit-XXXXXX"};
    ck_assert_ptr_nonnull(mkdtemp(stage->folder));
    ck_assert_int_eq(uv_loop_init(&stage->loop), 0);
}

void stage_close(struct stage *stage) {
    TURN_UNTIL(stage, !uv_loop_alive(&stage->loop));
    ck_assert_int_eq(uv_loop_close(&stage->loop), 0);
    DIR *folder = opendir(stage->folder);
    ck_assert_ptr_nonnull(folder);
    for (struct dirent *entry = NULL; (entry = readdir(folder)) != NULL;)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    ck_assert_int_eq(rmdir(stage->folder), 0);
}

void stage_turn(struct stage *stage) {
    uv_run(&stage->loop, UV_RUN_NOWAIT);
    uv_sleep(1);
}

struct mock_path stage_path(const struct stage *stage, const char *name) {
    struct mock_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", stage->folder, name);
    return path;
}

static struct sockaddr_un address_of(const struct stage *stage, const char *name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, stage_path(stage, name).text, sizeof address.sun_path);
    return address;
}

int mock_listen(const struct stage *stage, const char *name) {
    struct sockaddr_un address = address_of(stage, name);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(listen(fd, 16), 0);
    return fd;
}

int mock_connect(const struct stage *stage, const char *name) {
    struct sockaddr_un address = address_of(stage, name);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

struct ipc_endpoint *mock_endpoint(const struct stage *stage, const char *name, pid_t expected_pid) {
    int fd = open(stage_path(stage, name).text, O_PATH);
    ck_assert_int_ge(fd, 0);
    return ipc_endpoint_for_socket(fd, expected_pid);
}

bool mock_is_readable(int fd) {
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    return poll(&watched, 1, 0) == 1;
}

int mock_accept(struct stage *stage, int listen_fd) {
    TURN_UNTIL(stage, mock_is_readable(listen_fd));
    return accept(listen_fd, NULL, NULL);
}

unsigned mock_receive(struct stage *stage, int fd) {
    TURN_UNTIL(stage, mock_is_readable(fd));
    uint8_t bytes[4096];
    ssize_t size = recv(fd, bytes, sizeof bytes, 0);
    ck_assert_int_ge(size, 20);
    ck_assert_str_eq((const char *)bytes, "DOTNET_IPC_V1");
    ck_assert_int_eq(bytes[14] + 256 * bytes[15], size); /* it came whole */
    return 256U * bytes[16] + bytes[17];
}

void mock_send(int fd, const void *bytes, size_t size) {
    ck_assert_int_eq(send(fd, bytes, size, MSG_NOSIGNAL), (ssize_t)size);
}

void mock_put_text(struct buffer *out, const char *text) {
    uint32_t units = (uint32_t)strlen(text) + 1;
    buffer_append(out, &units, sizeof units);
    for (size_t i = 0; i < units; i++)
        buffer_append(out, (char[]){text[i], 0}, 2);
}

void mock_put_process_info(struct buffer *out, uint8_t cookie, const char *assembly, const char *version) {
    const uint8_t pid_and_cookie[24] = {7, [8] = cookie};
    buffer_append(out, pid_and_cookie, sizeof pid_and_cookie);
    mock_put_text(out, "/usr/bin/dotnet /srv/shop.dll --port 80");
    mock_put_text(out, "Linux");
    mock_put_text(out, "x64");
    mock_put_text(out, assembly);
    mock_put_text(out, version);
}

void mock_put_reply(struct buffer *out, const void *payload, size_t size) {
    const uint8_t fields[] = {(uint8_t)(size + 20), (uint8_t)((size + 20) >> 8), 0xff, 0, 0, 0};
    buffer_append(out, "DOTNET_IPC_V1", 14);
    buffer_append(out, fields, sizeof fields);
    buffer_append(out, payload, size);
}

static void send_reply(int fd, uint8_t id, const void *payload, size_t size) {
    struct buffer reply = {0};
    mock_put_reply(&reply, payload, size);
    reply.bytes[17] = id;
    mock_send(fd, reply.bytes, reply.size);
    buffer_free(&reply);
}

void mock_reply(int fd, const void *payload, size_t size) {
    send_reply(fd, 0, payload, size);
}

void mock_refuse(int fd, uint32_t hresult) {
    send_reply(fd, 0xff, &hresult, sizeof hresult);
}
