/* The server itself: who may ask, its limits, and its life cycle. */
#include "base/text.h"
#include "daemon/http/access.h"
#include "daemon/http/routes.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/serve_fixture.h"
#include "tests/unit/support/suite.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOST "Host: localhost\r\n"

static void give_token(struct serve_fixture *fixture, const char *content) {
    char *path = fixture->settings.listen_token_file;
    snprintf(path, SETTINGS_TEXT_SIZE, "%s/token", fixture->folder);
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    fputs(content, file);
    fclose(file);
}

START_TEST(only_loopback_names_pass_as_host) {
    const char *const local[] = {"localhost", "LocalHost:80", "127.0.0.1:7070", "127.9.9.9", "[::1]:7070", "mine:1"};
    const char *const foreign[] = {"",     "shop.invalid",   "localhost.shop.invalid", "127.0.0.1.shop.invalid",
                                   "[::1", "[::2]:80",       "localhost:80@invalid",   "[::1]x",
                                   "::1",  "192.0.2.1:7070", "localhost:80:80"};
    for (size_t i = 0; i < ARRAY_LENGTH(local); i++)
        ck_assert_msg(access_host_is_local(local[i], "mine"), "%s", local[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(foreign); i++)
        ck_assert_msg(!access_host_is_local(foreign[i], "mine"), "%s", foreign[i]);
}
END_TEST

START_TEST(tcp_is_read_only_and_checks_the_host) {
    struct serve_fixture *fixture = fixture_new();
    fixture_start(fixture);
    struct answer answer;
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "GET /api/status", NULL, &answer), 200);
    assert_contains(answer.text, "X-Content-Type-Options: nosniff");
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "HEAD /healthz", NULL, &answer), 200);
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "GET /api/status", "Host: shop.invalid\r\n", &answer), 403);
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "POST /api/set", NULL, &answer), 403);
    assert_contains(answer.body, "read-only");
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "POST /api/slice", NULL, &answer), 403);
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "DELETE /metrics", NULL, &answer), 405);
    ck_assert_int_eq(client_ask(fixture, VIA_CONTROL, "GET /api/set", NULL, &answer), 405);
    assert_contains(answer.text, "Allow: POST");
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "GET /nothing", NULL, &answer), 404);
    fixture_free(fixture);
}
END_TEST

START_TEST(a_token_guards_all_but_health) {
    struct serve_fixture *fixture = fixture_new();
    give_token(fixture, "\xef\xbb\xbf sesame \r\n");
    fixture_start(fixture);
    struct answer answer;
    const char *const wrong[] = {HOST, HOST "Authorization: Bearer sesam\r\n", HOST "Authorization: Bearer sesamE\r\n",
                                 HOST "Authorization: Bearer \r\n", HOST "Authorization: Basic c2VzYW1lOg==\r\n"};
    for (size_t i = 0; i < ARRAY_LENGTH(wrong); i++)
        ck_assert_int_eq(client_ask(fixture, VIA_TCP, "GET /metrics", wrong[i], &answer), 401);
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "GET /healthz", NULL, &answer), 200);
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "GET /metrics", HOST "authorization: bearer sesame\r\n", &answer),
                     200);
    ck_assert_int_eq(
        client_ask(fixture, VIA_TCP, "GET /metrics", HOST "Authorization: Basic eDpzZXNhbWU=\r\n", &answer), 200);
    ck_assert_int_eq(client_ask(fixture, VIA_CONTROL, "GET /metrics", NULL, &answer), 200);
    fixture_free(fixture);
}
END_TEST

START_TEST(any_other_address_takes_any_host_name) {
    for (int waived = 0; waived <= 1; waived++) {
        struct serve_fixture *fixture = fixture_new();
        fixture->settings.listen = (struct setting_address){.host = "0.0.0.0"};
        fixture->settings.listen_without_token = waived;
        if (!waived)
            give_token(fixture, "sesame");
        fixture_start(fixture);
        struct answer answer;
        ck_assert_int_eq(client_ask(fixture, VIA_TCP, "GET /healthz", "Host: node-1\r\n", &answer), 200);
        ck_assert_int_eq(client_ask(fixture, VIA_TCP, "GET /metrics", "Host: node-1\r\n", &answer), waived ? 200 : 401);
        ck_assert_int_eq(client_ask(fixture, VIA_TCP, "POST /api/set", "Authorization: Bearer sesame\r\n", &answer),
                         403);
        fixture_free(fixture);
    }
}
END_TEST

START_TEST(opening_fails_with_the_cause) {
    struct serve_fixture *first = fixture_new(), *second = fixture_new();
    struct error err;
    fixture_start(first);
    second->settings.listen.port = first->port;
    ck_assert_int_eq(fixture_open(second, &err), -EADDRINUSE);
    second->settings.listen = (struct setting_address){.host = "0.0.0.0"};
    ck_assert_int_eq(fixture_open(second, &err), -EINVAL);
    assert_contains(err.text, "needs a token");
    give_token(second, " \n");
    ck_assert_int_eq(fixture_open(second, &err), -EINVAL);
    assert_contains(err.text, "is empty");
    give_token(second, "one\ntwo\n");
    ck_assert_int_eq(fixture_open(second, &err), -EINVAL);
    ck_assert_ptr_null(strstr(err.text, "two"));
    fixture_free(first);
    fixture_free(second);
}
END_TEST

START_TEST(a_long_folder_and_a_dead_socket_are_no_obstacle) {
    struct serve_fixture *fixture = fixture_new();
    char path[SETTINGS_TEXT_SIZE + 16];
    snprintf(fixture->settings.state_dir, SETTINGS_TEXT_SIZE, "%s/%0200d", fixture->folder, 0);
    snprintf(path, sizeof path, "%s/control.sock", fixture->settings.state_dir);
    ck_assert_int_eq(mkdir(fixture->settings.state_dir, 0700), 0);
    ck_assert_int_eq(mknod(path, S_IFSOCK | 0600, 0), 0);
    fixture_start(fixture);
    struct answer answer;
    struct stat file;
    ck_assert_int_eq(client_ask(fixture, VIA_CONTROL, "GET /healthz", NULL, &answer), 200);
    ck_assert_int_eq(stat(path, &file), 0);
    ck_assert_uint_eq(file.st_mode & 0777, 0660);
    fixture_stop(fixture);
    ck_assert_int_eq(stat(path, &file), -1);
    fixture_free(fixture);
}
END_TEST

START_TEST(large_requests_are_refused) {
    struct serve_fixture *fixture = fixture_new();
    fixture_start(fixture);
    struct answer answer;
    char headers[41000];
    snprintf(headers, sizeof headers, HOST "X-Padding: %040000d\r\n", 0);
    ck_assert_int_eq(client_ask(fixture, VIA_CONTROL, "GET /healthz", headers, &answer), 431);
    ck_assert_int_eq(client_ask(fixture, VIA_CONTROL, "POST /api/set", HOST "Content-Length: 16385\r\n", &answer), 413);
    ck_assert_int_eq(client_ask(fixture, VIA_CONTROL, "GET /healthz", NULL, &answer), 200);
    fixture_free(fixture);
}
END_TEST

START_TEST(busy_connections_fill_only_their_own_socket) {
    struct serve_fixture *fixture = fixture_new();
    fixture->settings.max_connections = 2;
    fixture_start(fixture);
    struct answer answer;
    int waiting[] = {client_connect(fixture, VIA_TCP), client_connect(fixture, VIA_TCP)};
    for (size_t i = 0; i < ARRAY_LENGTH(waiting); i++)
        client_send(waiting[i], "GET /debug/pprof/profile?seconds=600", NULL, NULL);
    fixture_await(&fixture->slices_running, 2);
    ck_assert_int_eq(client_receive(client_connect(fixture, VIA_TCP), &answer), 503);
    assert_contains(answer.body, "max_connections");
    ck_assert_int_eq(client_ask(fixture, VIA_CONTROL, "GET /healthz", NULL, &answer), 200);
    fixture_stop(fixture);
    for (size_t i = 0; i < ARRAY_LENGTH(waiting); i++) {
        ck_assert_int_eq(client_receive(waiting[i], &answer), 503);
        assert_contains(answer.body, "stopping");
    }
    fixture_free(fixture);
}
END_TEST

START_TEST(a_silent_connection_makes_room) {
    struct serve_fixture *fixture = fixture_new();
    fixture->settings.max_connections = 1;
    fixture_start(fixture);
    struct answer answer;
    int silent = client_connect(fixture, VIA_TCP);
    ck_assert_int_eq(write(silent, "GET /hea", 8), 8);
    time_t start = time(NULL);
    while (client_ask(fixture, VIA_TCP, "GET /healthz", NULL, &answer) != 200)
        usleep(50 * 1000);
    ck_assert_int_lt(time(NULL) - start, 25); /* sooner than the idle timeout would */
    ck_assert_int_ne(client_receive(silent, &answer), 200);
    fixture_free(fixture);
}
END_TEST

START_TEST(it_accepts_again_once_descriptors_are_back) {
    struct serve_fixture *fixture = fixture_new();
    struct error err;
    struct answer answer;
    struct rlimit usual;
    ck_assert_int_eq(fixture_open(fixture, &err), 0);
    int fd = client_connect(fixture, VIA_CONTROL);
    client_send(fd, "GET /healthz", NULL, NULL);
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max});
    uv_run(&fixture->loop, UV_RUN_ONCE);
    setrlimit(RLIMIT_NOFILE, &usual);
    ck_assert_int_gt(uv_backend_timeout(&fixture->loop), 1); /* it pauses, and has no connection to serve */
    fixture_run(fixture);
    ck_assert_int_eq(client_receive(fd, &answer), 200);
    fixture_free(fixture);
}
END_TEST

struct gated_jobs {
    atomic_int queued, started, released, freed;
};

static void work_when_released(void *job, struct http_reply *reply) {
    struct gated_jobs *jobs = job;
    jobs->started++;
    fixture_await(&jobs->released, 1);
    http_reply_json(reply, json_pack("[i]", (int)jobs->started));
    text_copy(reply->download_name, sizeof reply->download_name, "a\"b\r\nX: y.txt");
}

static void count_freed(void *job) {
    ((struct gated_jobs *)job)->freed++;
}

static void handle_later(struct http_request *request, void *context) {
    http_defer(request, work_when_released, context, count_freed);
    ((struct gated_jobs *)context)->queued++;
}

/* The first of the three is running, and the others wait. */
static struct serve_fixture *queue_three_jobs(struct gated_jobs *jobs, int clients[3]) {
    struct serve_fixture *fixture = fixture_new();
    struct error err;
    ck_assert_int_eq(fixture_open(fixture, &err), 0);
    const struct http_route route = {"/later/*", HTTP_ACCESS_READ, handle_later, jobs};
    ck_assert_int_eq(server_add_route(fixture->server, &route, &err), 0);
    fixture_run(fixture);
    for (int i = 0; i < 3; i++) {
        clients[i] = client_connect(fixture, VIA_CONTROL);
        client_send(clients[i], "GET /later/x", NULL, NULL);
        fixture_await(&jobs->queued, i + 1);
    }
    fixture_await(&jobs->started, 1);
    return fixture;
}

START_TEST(jobs_run_in_turn_and_skip_clients_that_left) {
    struct gated_jobs jobs = {0};
    int clients[3];
    struct answer answer;
    struct serve_fixture *fixture = queue_three_jobs(&jobs, clients);
    ck_assert_int_eq(client_ask(fixture, VIA_TCP, "GET /debug/pprof/heap", NULL, &answer), 200);
    close(clients[1]);
    jobs.released = 1;
    ck_assert_int_eq(client_receive(clients[0], &answer), 200);
    assert_contains(answer.text, "filename=\"a_b__X__y.txt\"");
    ck_assert_int_eq(client_receive(clients[2], &answer), 200);
    ck_assert_str_eq(answer.body, "[2]\n");
    fixture_free(fixture);
    ck_assert_int_eq(jobs.freed, 3);
}
END_TEST

START_TEST(closing_does_not_wait_for_a_job) {
    struct gated_jobs jobs = {0};
    int clients[3];
    struct answer answer;
    struct serve_fixture *fixture = queue_three_jobs(&jobs, clients);
    uv_async_send(&fixture->stop);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(client_receive(clients[i], &answer), 503);
    jobs.released = 1;
    fixture_free(fixture);
    ck_assert_int_eq(jobs.started, 1);
    ck_assert_int_eq(jobs.freed, 3);
}
END_TEST

TEST_MAIN(only_loopback_names_pass_as_host, tcp_is_read_only_and_checks_the_host, a_token_guards_all_but_health,
          any_other_address_takes_any_host_name, opening_fails_with_the_cause,
          a_long_folder_and_a_dead_socket_are_no_obstacle, large_requests_are_refused,
          busy_connections_fill_only_their_own_socket, a_silent_connection_makes_room,
          it_accepts_again_once_descriptors_are_back, jobs_run_in_turn_and_skip_clients_that_left,
          closing_does_not_wait_for_a_job)
