#include "ipc/port.h"
#include "ipc/request.h"
#include "tests/unit/support/mock_runtime.h"
#include "tests/unit/support/suite.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENT_MS 60000
#define RESUME 0x0401

struct scene {
    struct stage stage;
    int listen_fd;
    struct ipc_endpoint *endpoint;
    struct ipc_reply reply;
    char environment[64];
    int replies;

    struct ipc_port *port;
    bool hold;
    int runtimes;
};

static void on_reply(void *context, const struct ipc_reply *reply) {
    struct scene *scene = context;
    scene->reply = *reply;
    scene->replies++;
    if (reply->environment.size > 0)
        memcpy(scene->environment, reply->environment.entries, MIN(reply->environment.size, sizeof scene->environment));
}

static void open_scene(struct scene *scene, pid_t expected_pid) {
    *scene = (struct scene){0};
    stage_open(&scene->stage);
    scene->listen_fd = mock_listen(&scene->stage, "socket");
    scene->endpoint = mock_endpoint(&scene->stage, "socket", expected_pid);
}

static void close_scene(struct scene *scene) {
    ipc_port_close(scene->port);
    ipc_endpoint_unref(scene->endpoint);
    stage_close(&scene->stage);
}

static struct ipc_request *ask(struct scene *scene, enum ipc_process_command command, uint64_t timeout_ms) {
    struct ipc_call call = {&scene->stage.loop, scene->endpoint, timeout_ms, on_reply, scene};
    struct error err;
    scene->replies = 0;
    return ipc_request_process(&call, command, &err);
}

static int outcome(struct scene *scene) {
    TURN_UNTIL(&scene->stage, scene->replies > 0);
    ck_assert_int_eq(scene->replies, 1);
    return scene->reply.error.code;
}

static int take_request(struct scene *scene, unsigned expected) {
    int fd = mock_accept(&scene->stage, scene->listen_fd);
    ck_assert_uint_eq(mock_receive(&scene->stage, fd), expected);
    return fd;
}

START_TEST(a_session_leaves_its_stream_unread) {
    struct scene scene;
    open_scene(&scene, getpid());
    struct ipc_call call = {&scene.stage.loop, scene.endpoint, PATIENT_MS, on_reply, &scene};
    struct ipc_session_config config = {&(struct ipc_provider){.name = "P"}, 1, 1, 0, false, 8};
    struct error err;
    ck_assert_ptr_nonnull(ipc_request_start_session(&call, &config, &err));
    int fd = take_request(&scene, 0x0203);
    struct buffer answer = {0};
    mock_put_reply(&answer, &(uint64_t){77}, 8);
    buffer_append_text(&answer, "Nettrace");
    mock_send(fd, answer.bytes, answer.size);
    buffer_free(&answer);

    ck_assert_int_eq(outcome(&scene), 0);
    ck_assert_uint_eq(scene.reply.session_id, 77);
    char stream[16] = "";
    ck_assert_int_eq(read(scene.reply.stream_fd, stream, sizeof stream - 1), 8);
    ck_assert_str_eq(stream, "Nettrace");
    close_scene(&scene);
}
END_TEST

START_TEST(a_reply_may_come_a_byte_at_a_time_or_be_cut_anywhere) {
    struct scene scene;
    open_scene(&scene, 0);
    struct buffer answer = {0};
    mock_put_reply(&answer, "\x1c\0\0\0\0", 6);
    buffer_append(&answer, "\2\0\0\0", 4);
    mock_put_text(&answer, "A=1");
    mock_put_text(&answer, "B=2");
    for (size_t cut = 0; cut <= answer.size; cut++) {
        ask(&scene, IPC_PROCESS_ENVIRONMENT, PATIENT_MS);
        int fd = take_request(&scene, 0x0402);
        for (size_t i = 0; i < cut; i++) {
            mock_send(fd, answer.bytes + i, 1);
            uv_run(&scene.stage.loop, UV_RUN_NOWAIT);
        }
        close(fd);
        ck_assert_int_eq(outcome(&scene), cut < answer.size ? -ECONNRESET : 0);
    }
    ck_assert_mem_eq(scene.environment, "A=1\0B=2", 8);
    buffer_free(&answer);
    close_scene(&scene);
}
END_TEST

START_TEST(failures_are_told_apart) {
    struct scene scene;
    open_scene(&scene, 0);
    ask(&scene, IPC_PROCESS_INFO_2, PATIENT_MS);
    mock_refuse(take_request(&scene, 0x0404), MOCK_UNKNOWN_COMMAND);
    ck_assert_int_eq(outcome(&scene), -ENOSYS);

    ask(&scene, IPC_PROCESS_INFO_2, PATIENT_MS);
    mock_send(take_request(&scene, 0x0404), "HTTP/1.1 400 Bad Request", 24);
    ck_assert_int_eq(outcome(&scene), -EPROTO);

    ask(&scene, IPC_PROCESS_INFO_2, 20);
    ck_assert_int_eq(outcome(&scene), -ETIMEDOUT);

    ck_assert(!ipc_endpoint_is_gone(scene.endpoint));
    close(scene.listen_fd);
    ck_assert(ipc_endpoint_is_gone(scene.endpoint));
    ask(&scene, IPC_PROCESS_INFO_2, PATIENT_MS);
    ck_assert_int_eq(scene.replies, 0);
    ck_assert_int_eq(outcome(&scene), -ESRCH);
    close_scene(&scene);
}
END_TEST

START_TEST(a_full_backlog_does_not_block) {
    struct scene scene;
    open_scene(&scene, 0);
    ck_assert_int_eq(listen(scene.listen_fd, 0), 0);
    mock_connect(&scene.stage, "socket");
    ask(&scene, IPC_RESUME_RUNTIME, 50);
    ck_assert_int_eq(outcome(&scene), -ETIMEDOUT);

    ask(&scene, IPC_RESUME_RUNTIME, PATIENT_MS);
    stage_turn(&scene.stage);
    mock_accept(&scene.stage, scene.listen_fd);
    mock_reply(take_request(&scene, RESUME), "\0\0\0", 4);
    ck_assert_int_eq(outcome(&scene), 0);
    close_scene(&scene);
}
END_TEST

START_TEST(another_listener_is_sent_nothing) {
    struct scene scene;
    open_scene(&scene, getppid());
    ck_assert(!ipc_endpoint_is_gone(scene.endpoint));
    ck_assert_msg(!mock_is_readable(scene.listen_fd), "a probe must not connect");
    ask(&scene, IPC_PROCESS_INFO_2, PATIENT_MS);
    ck_assert_int_eq(outcome(&scene), -EPERM);
    char byte = 0;
    ck_assert_int_eq(read(mock_accept(&scene.stage, scene.listen_fd), &byte, 1), 0);
    close_scene(&scene);
}
END_TEST

START_TEST(a_cancelled_request_does_not_call_back) {
    struct scene scene;
    open_scene(&scene, 0);
    ipc_request_cancel(ask(&scene, IPC_RESUME_RUNTIME, PATIENT_MS));
    struct ipc_request *sent = ask(&scene, IPC_RESUME_RUNTIME, PATIENT_MS);
    mock_reply(take_request(&scene, RESUME), "\0\0\0", 4);
    ipc_request_cancel(sent);
    ck_assert(!mock_is_readable(scene.listen_fd));
    close_scene(&scene);
    ck_assert_int_eq(scene.replies, 0);
}
END_TEST

static bool on_runtime(void *context, const struct ipc_port_runtime *runtime) {
    struct scene *scene = context;
    ipc_endpoint_unref(scene->endpoint);
    scene->endpoint = ipc_endpoint_ref(runtime->endpoint);
    scene->runtimes++;
    return scene->hold;
}

static void open_port_scene(struct scene *scene) {
    *scene = (struct scene){0};
    stage_open(&scene->stage);
    struct error err;
    int fd = ipc_port_listen(stage_path(&scene->stage, "port").text, &err);
    ck_assert_int_ge(fd, 0);
    scene->port = ipc_port_new(&scene->stage.loop, fd, &(struct ipc_port_owner){on_runtime, scene}, &err);
}

static int advertise(struct scene *scene, uint8_t cookie) {
    uint8_t greeting[34] = "ADVR_V1";
    greeting[8] = cookie;
    int fd = mock_connect(&scene->stage, "port");
    mock_send(fd, greeting, sizeof greeting);
    return fd;
}

START_TEST(a_port_resumes_until_it_is_answered_and_keeps_the_spare) {
    struct scene scene;
    open_port_scene(&scene);
    mock_send(mock_connect(&scene.stage, "port"), "no runtime says this, and at such length", 40);
    int fd = advertise(&scene, 1);
    ck_assert_uint_eq(mock_receive(&scene.stage, fd), RESUME);
    close(fd);
    fd = advertise(&scene, 1);
    ck_assert_uint_eq(mock_receive(&scene.stage, fd), RESUME);
    mock_reply(fd, "\0\0\0", 4);

    ask(&scene, IPC_PROCESS_INFO, PATIENT_MS); /* waits for the next connection */
    stage_turn(&scene.stage);
    fd = advertise(&scene, 1);
    ck_assert_uint_eq(mock_receive(&scene.stage, fd), 0x0400);
    int spare = advertise(&scene, 1);
    mock_refuse(fd, MOCK_UNKNOWN_COMMAND);
    ck_assert_int_eq(outcome(&scene), -ENOSYS);
    for (int i = 0; i < 10; i++)
        stage_turn(&scene.stage);
    ck_assert(!mock_is_readable(spare) && !ipc_endpoint_is_gone(scene.endpoint));
    ck_assert_int_eq(scene.runtimes, 1);
    close(spare);
    TURN_UNTIL(&scene.stage, ipc_endpoint_is_gone(scene.endpoint));
    close_scene(&scene);
}
END_TEST

START_TEST(a_held_runtime_waits_for_its_owner) {
    struct scene scene;
    open_port_scene(&scene);
    scene.hold = true;
    int fd = advertise(&scene, 1);
    TURN_UNTIL(&scene.stage, scene.runtimes == 1);
    for (int i = 0; i < 10; i++)
        stage_turn(&scene.stage);
    ck_assert(!mock_is_readable(fd));
    ipc_port_resume(scene.port, scene.endpoint);
    ck_assert_uint_eq(mock_receive(&scene.stage, fd), RESUME);
    close_scene(&scene);
}
END_TEST

START_TEST(a_runtime_that_ends_between_two_connections_is_gone) {
    struct scene scene;
    open_port_scene(&scene);
    pid_t runtime = fork();
    if (runtime == 0) {
        char request;
        _exit(read(advertise(&scene, 1), &request, 1) == 1 ? 0 : 1);
    }
    TURN_UNTIL(&scene.stage, waitpid(runtime, NULL, WNOHANG) == runtime);
    ask(&scene, IPC_PROCESS_INFO, 5000);
    ck_assert_int_eq(outcome(&scene), -ESRCH);
    ck_assert(ipc_endpoint_is_gone(scene.endpoint));
    close_scene(&scene);
}
END_TEST

START_TEST(a_port_resumes_without_memory) {
    bool failed = true;
    for (size_t nth = 1; failed; nth++) {
        struct scene scene;
        open_port_scene(&scene);
        int fd = advertise(&scene, 1);
        fail_allocation(nth);
        while (!mock_is_readable(fd)) /* with no assertion, since those allocate */
            stage_turn(&scene.stage);
        failed = allocation_failed();
        fail_allocation(0);
        ck_assert_uint_eq(mock_receive(&scene.stage, fd), RESUME);
        close_scene(&scene);
    }
}
END_TEST

START_TEST(a_port_resumes_without_descriptors) {
    struct scene scene;
    open_port_scene(&scene);
    int waiting[] = {advertise(&scene, 1), advertise(&scene, 2), advertise(&scene, 3)};
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_cur = (rlim_t)waiting[2] + 1, .rlim_max = before.rlim_max});
    while (dup(STDERR_FILENO) >= 0)
        continue;
    for (size_t i = 0; i < ARRAY_LENGTH(waiting); i++)
        ck_assert_uint_eq(mock_receive(&scene.stage, waiting[i]), RESUME);
    ck_assert_int_eq(scene.runtimes, 0);
    setrlimit(RLIMIT_NOFILE, &before);
    advertise(&scene, 1);
    TURN_UNTIL(&scene.stage, scene.runtimes == 1);
    close_scene(&scene);
}
END_TEST

START_TEST(a_port_replaces_only_a_dead_socket) {
    struct scene scene;
    open_scene(&scene, 0);
    struct error err;
    ck_assert_int_eq(ipc_port_listen(stage_path(&scene.stage, "socket").text, &err), -EADDRINUSE);
    close(scene.listen_fd);
    ck_assert_int_ge(ipc_port_listen(stage_path(&scene.stage, "socket").text, &err), 0);
    close(creat(stage_path(&scene.stage, "file").text, 0600));
    ck_assert_int_eq(ipc_port_listen(stage_path(&scene.stage, "file").text, &err), -EEXIST);
    close_scene(&scene);
}
END_TEST

TEST_MAIN(a_session_leaves_its_stream_unread, a_reply_may_come_a_byte_at_a_time_or_be_cut_anywhere,
          failures_are_told_apart, a_full_backlog_does_not_block, another_listener_is_sent_nothing,
          a_cancelled_request_does_not_call_back, a_port_resumes_until_it_is_answered_and_keeps_the_spare,
          a_held_runtime_waits_for_its_owner, a_runtime_that_ends_between_two_connections_is_gone,
          a_port_resumes_without_memory, a_port_resumes_without_descriptors, a_port_replaces_only_a_dead_socket)
