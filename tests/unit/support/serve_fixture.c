#include "tests/unit/support/serve_fixture.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/http/sockets.h"
#include "daemon/profile/profile.h"
#include "daemon/profile/window_result.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct fake_slice {
    uv_timer_t timer;
    struct serve_fixture *fixture;
    struct slice_request request;
    slice_done_fn done;
    void *user;
};

static void visit_processes(void *context, process_visit_fn visit, void *user) {
    const struct serve_fixture *fixture = context;
    for (size_t i = 0; i < fixture->process_count; i++)
        visit(user, &fixture->processes[i]);
}

static void read_health(void *context, struct daemon_health *health) {
    *health = ((const struct serve_fixture *)context)->health;
}

static void free_slice(uv_handle_t *timer) {
    free(timer->data);
}

static void cancel_slice(void *context, void *slice) {
    ((struct serve_fixture *)context)->slices_running--;
    uv_close((uv_handle_t *)&((struct fake_slice *)slice)->timer, free_slice);
}

static void on_slice_end(uv_timer_t *timer) {
    struct fake_slice *slice = timer->data;
    const struct process_identity *process = &slice->fixture->processes[slice->request.process_id].identity;
    struct window_result *result = calloc(1, sizeof *result);
    ck_assert_ptr_nonnull(result);
    result->process = *process;
    result->duration_ns = slice->request.duration_ns;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if ((slice->request.types & PROFILE_BIT(type)) == 0)
            continue;
        struct profile *profile = result->profiles[type] = profile_new(type, MIB);
        uint32_t frame = profile_frame(profile, process->service, "Shop");
        profile_add(profile, &frame, 1, process->pid, process->pid);
        profile_edit_info(profile)->duration_ns = slice->request.duration_ns;
    }
    cancel_slice(slice->fixture, slice);
    slice->done(slice->user, result, NULL);
}

static int start_slice(void *context, const struct slice_request *request, slice_done_fn done, void *user,
                       void **handle, struct error *err) {
    struct serve_fixture *fixture = context;
    const struct process_status *process = &fixture->processes[request->process_id];
    if (process->state != PROCESS_PROFILING)
        return error_set(err, -EAGAIN, "it has no session");
    struct fake_slice *slice = *handle = malloc(sizeof *slice);
    ck_assert_ptr_nonnull(slice);
    *slice = (struct fake_slice){.fixture = fixture, .request = *request, .done = done, .user = user};
    uv_timer_init(&fixture->loop, &slice->timer);
    slice->timer.data = slice;
    uv_timer_start(&slice->timer, on_slice_end, (uint64_t)(request->duration_ns / NS_PER_MS), 0);
    fixture->slices_enabling += (request->types & ~process->types) != 0;
    fixture->slices_started++;
    fixture->slices_running++;
    return 0;
}

static void finish_slice(void *context, void *slice) {
    (void)context;
    uv_timer_start(&((struct fake_slice *)slice)->timer, on_slice_end, 0, 0);
}

static int set_types(void *context, uint64_t id, const char *const *assignments, size_t count, struct error *err) {
    struct serve_fixture *fixture = context;
    if (count != 1 || !text_starts_with(assignments[0], "types="))
        return error_set(err, -EINVAL, "this backend knows only types");
    return value_parse_types(assignments[0] + strlen("types="), &fixture->processes[id].types, err);
}

struct process_status *fixture_add_process(struct serve_fixture *fixture, int pid, const char *service) {
    ck_assert_uint_lt(fixture->process_count, FIXTURE_MAX_PROCESSES);
    struct process_status *status = &fixture->processes[fixture->process_count];
    *status = (struct process_status){.id = fixture->process_count,
                                      .identity = {.instance = 0xa0 + fixture->process_count, .pid = pid},
                                      .state = PROCESS_PROFILING,
                                      .types = PROFILE_BIT(PROFILE_CPU) | PROFILE_BIT(PROFILE_ALLOC) |
                                               PROFILE_BIT(PROFILE_HEAP) | PROFILE_BIT(PROFILE_LOCKS),
                                      .cpu_source = "kernel",
                                      .observed = {1, 0, 1, 1, 0, 1},
                                      .budget_percent = 2,
                                      .sessions_started = 2};
    text_copy(status->identity.service, sizeof status->identity.service, service);
    fixture->process_count++;
    return status;
}

struct serve_fixture *fixture_new(void) {
    struct serve_fixture *fixture = calloc(1, sizeof *fixture);
    ck_assert_ptr_nonnull(fixture);
    text_copy(fixture->folder, sizeof fixture->folder, "/tmp/dotprof-serve-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(fixture->folder));
    ck_assert_int_eq(chmod(fixture->folder, 0755), 0);
    settings_init(&fixture->settings, COMMAND_DAEMON);
    text_copy(fixture->settings.state_dir, sizeof fixture->settings.state_dir, fixture->folder);
    fixture->settings.listen = (struct setting_address){.host = "127.0.0.1"};
    fixture->backend = (struct api_backend){fixture,      visit_processes, read_health,     start_slice,
                                            finish_slice, cancel_slice,    .set = set_types};
    fixture_add_process(fixture, 100, "shop");
    ck_assert_int_eq(uv_loop_init(&fixture->loop), 0);
    return fixture;
}

int fixture_open(struct serve_fixture *fixture, struct error *err) {
    int code = server_open(&fixture->loop, &fixture->settings, &fixture->server, err);
    if (code == 0)
        code = api_open(&fixture->api, &fixture->loop, fixture->server, &fixture->settings, &fixture->backend, err);
    if (code == 0 && server_url(fixture->server) != NULL)
        fixture->port = (uint16_t)atoi(strrchr(server_url(fixture->server), ':') + 1);
    return code;
}

static void on_stop(uv_async_t *stop) {
    struct serve_fixture *fixture = stop->data;
    api_close(&fixture->api);
    server_close(fixture->server);
    uv_close((uv_handle_t *)stop, NULL);
}

static void run_loop(void *loop) {
    uv_run(loop, UV_RUN_DEFAULT);
}

void fixture_run(struct serve_fixture *fixture) {
    ck_assert_int_eq(uv_async_init(&fixture->loop, &fixture->stop, on_stop), 0);
    fixture->stop.data = fixture;
    ck_assert_int_eq(uv_thread_create(&fixture->thread, run_loop, &fixture->loop), 0);
}

void fixture_start(struct serve_fixture *fixture) {
    struct error err = {0};
    ck_assert_msg(fixture_open(fixture, &err) == 0, "%s", err.text);
    fixture_run(fixture);
}

void fixture_stop(struct serve_fixture *fixture) {
    if (fixture->server == NULL)
        return;
    uv_async_send(&fixture->stop);
    uv_thread_join(&fixture->thread);
    fixture->server = NULL;
}

void fixture_free(struct serve_fixture *fixture) {
    fixture_stop(fixture);
    uv_run(&fixture->loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&fixture->loop), 0);
    ck_assert_int_eq(fixture->slices_running, 0);
    remove_folder(fixture->folder);
    free(fixture);
}

void fixture_await(const atomic_int *counter, int value) {
    while (*counter != value) /* the suite's time limit ends a wait in vain */
        usleep(1000);
}

int client_connect(const struct serve_fixture *fixture, enum via via) {
    int fd = socket(via == VIA_TCP ? AF_INET : AF_UNIX, SOCK_STREAM, 0);
    if (via == VIA_TCP) {
        const struct sockaddr_in address = {
            .sin_family = AF_INET, .sin_port = htons(fixture->port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        ck_assert_int_eq(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
    } else {
        struct sockaddr_un address;
        int folder = control_socket_locate(fixture->settings.state_dir, &address);
        ck_assert_int_eq(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
        close(folder);
    }
    return fd;
}

void client_send(int fd, const char *line, const char *headers, const char *body) {
    struct buffer text = {0};
    buffer_printf(&text, "%s HTTP/1.1\r\nConnection: close\r\n%s", line,
                  headers != NULL ? headers : "Host: localhost\r\n");
    if (body != NULL)
        buffer_printf(&text, "Content-Length: %zu\r\n", strlen(body));
    buffer_printf(&text, "\r\n%s", body != NULL ? body : "");
    (void)send(fd, text.bytes, text.size, MSG_NOSIGNAL); /* the server may refuse before it has read it all */
    buffer_free(&text);
}

int client_receive(int fd, struct answer *answer) {
    size_t size = 0;
    for (ssize_t got; (got = read(fd, answer->text + size, sizeof answer->text - 1 - size)) > 0;)
        size += (size_t)got;
    close(fd);
    answer->text[size] = '\0';
    const char *blank_line = strstr(answer->text, "\r\n\r\n");
    answer->body = blank_line != NULL ? blank_line + 4 : answer->text;
    answer->body_size = size - (size_t)(answer->body - answer->text);
    answer->status = blank_line != NULL ? atoi(answer->text + strlen("HTTP/1.1 ")) : 0;
    return answer->status;
}

int client_ask(const struct serve_fixture *fixture, enum via via, const char *line, const char *headers,
               struct answer *answer) {
    int fd = client_connect(fixture, via);
    client_send(fd, line, headers, NULL);
    return client_receive(fd, answer);
}
