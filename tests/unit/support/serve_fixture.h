/* A server on a loop and thread of its own, over a backend of made-up processes, and a bare HTTP client. */
#ifndef DOTPROF_TESTS_UNIT_SUPPORT_SERVE_FIXTURE_H
#define DOTPROF_TESTS_UNIT_SUPPORT_SERVE_FIXTURE_H

#include "config/settings.h"
#include "daemon/api/api.h"
#include "daemon/http/server.h"
#include "daemon/profile/process.h"

#include <stdatomic.h>

enum { FIXTURE_MAX_PROCESSES = 4 };

struct serve_fixture {
    char folder[32];
    struct settings settings;
    struct process_status processes[FIXTURE_MAX_PROCESSES];
    size_t process_count;
    struct daemon_health health;
    struct api_backend backend;
    uv_loop_t loop;
    uv_async_t stop;
    uv_thread_t thread;
    struct server *server;
    struct api api;
    uint16_t port;
    atomic_int slices_running, slices_started, slices_enabling;
};

/* Listens on a free loopback port, and has one process: shop, pid 100, with cpu, alloc, heap and locks on. A slice has
 * one stack per type, named after the service, whose value is the pid. Change what the test needs, then open it. */
struct serve_fixture *fixture_new(void);
struct process_status *fixture_add_process(struct serve_fixture *fixture, int pid, const char *service);
int fixture_open(struct serve_fixture *fixture, struct error *err);
void fixture_run(struct serve_fixture *fixture);   /* after fixture_open */
void fixture_start(struct serve_fixture *fixture); /* both */
void fixture_stop(struct serve_fixture *fixture);
void fixture_free(struct serve_fixture *fixture); /* stops it, and checks that nothing is left on the loop */
void fixture_await(const atomic_int *counter, int value);

struct answer {
    int status;
    char text[65536]; /* headers and body */
    const char *body;
    size_t body_size;
};

enum via { VIA_TCP, VIA_CONTROL };

int client_connect(const struct serve_fixture *fixture, enum via via);
/* `line` is a method and a path. `headers` each end in CRLF; NULL gives a loopback Host. */
void client_send(int fd, const char *line, const char *headers, const char *body);
/* Reads to the end, closes `fd`, and returns the status. */
int client_receive(int fd, struct answer *answer);
int client_ask(const struct serve_fixture *fixture, enum via via, const char *line, const char *headers,
               struct answer *answer);

#endif
