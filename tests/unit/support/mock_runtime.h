/* The runtime's side of the diagnostic protocol, played by hand on the test's own loop. Failures fail the test. */
#ifndef DOTPROF_TESTS_UNIT_SUPPORT_MOCK_RUNTIME_H
#define DOTPROF_TESTS_UNIT_SUPPORT_MOCK_RUNTIME_H

#include "base/buffer.h"
#include "base/clock.h"
#include "ipc/endpoint.h"

#include <check.h>
#include <uv.h>

#define MOCK_UNKNOWN_COMMAND 0x80131385U

/* A loop and a temporary folder. */
struct stage {
    uv_loop_t loop;
    char folder[32];
};

void stage_open(struct stage *stage);

/* Also checks that no handle is left. */
void stage_close(struct stage *stage);

void stage_turn(struct stage *stage);

#define TURN_UNTIL(stage, condition)                                                           \
    for (int64_t give_up = clock_monotonic() + NS_PER_MINUTE; !(condition); stage_turn(stage)) \
    ck_assert_msg(clock_monotonic() < give_up, "never true: %s", #condition)

struct mock_path {
    char text[108];
};

struct mock_path stage_path(const struct stage *stage, const char *name);

int mock_listen(const struct stage *stage, const char *name);
int mock_connect(const struct stage *stage, const char *name);
struct ipc_endpoint *mock_endpoint(const struct stage *stage, const char *name, pid_t expected_pid);

bool mock_is_readable(int fd);

/* These turn the loop while they wait. mock_receive takes a whole request and gives its set * 256 + its command. */
int mock_accept(struct stage *stage, int listen_fd);
unsigned mock_receive(struct stage *stage, int fd);

void mock_send(int fd, const void *bytes, size_t size);

/* Appends to out. text is ASCII. */
void mock_put_text(struct buffer *out, const char *text);
void mock_put_process_info(struct buffer *out, uint8_t cookie, const char *assembly, const char *version);
void mock_put_reply(struct buffer *out, const void *payload, size_t size);

void mock_reply(int fd, const void *payload, size_t size);
void mock_refuse(int fd, uint32_t hresult);

#endif
