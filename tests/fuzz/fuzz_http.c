/* Any request to a server of its own, with every route, gets an answer that blames the client at worst.
 *
 * An input's first line is the path and the query, after a "!" for a POST, and the rest is the body. The framing is
 * always right: parsing that is libmicrohttpd's work. */
#include "base/buffer.h"
#include "base/macros.h"
#include "config/settings.h"
#include "daemon/api/api.h"
#include "daemon/api/history.h"
#include "daemon/http/access.h"
#include "daemon/http/server.h"
#include "daemon/http/sockets.h"
#include "daemon/profile/process.h"
#include "daemon/store/folder.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/small_history.h"

#include <sys/socket.h>
#include <sys/un.h>

enum { MAX_TARGET_BYTES = 4096 };

struct served {
    uv_loop_t loop;
    uv_timer_t ticker; /* a turn of the loop that has sent the answer from a timer would else sleep for seconds */
    struct settings settings;
    struct store_folder folder;
    struct server *server;
    struct api api;
    struct sockaddr_un address;
};

static void visit_processes(void *context, process_visit_fn visit, void *user) {
    (void)context;
    static const struct process_status processes[] = {
        {1, {1, 100, .service = "shop"}, .state = PROCESS_PROFILING, .types = PROFILE_ALL_TYPES},
        {2, {2, 200, .service = "till"}, .state = PROCESS_IDLE}};
    for (size_t i = 0; i < ARRAY_LENGTH(processes); i++)
        visit(user, &processes[i]);
}

static void read_health(void *context, struct daemon_health *health) {
    (void)context;
    (void)health;
}

static int start_slice(void *context, const struct slice_request *request, slice_done_fn done, void *user, void **slice,
                       struct error *err) {
    (void)done;
    (void)user;
    (void)slice;
    assert(request->duration_ns > 0 &&
           request->duration_ns <= ((struct served *)context)->settings.max_slice_duration_ns);
    return error_set(err, -ESRCH, "it has just ended");
}

static int set(void *context, uint64_t id, const char *const *assignments, size_t count, struct error *err) {
    (void)id;
    struct settings settings = ((struct served *)context)->settings;
    int code = 0;
    for (size_t i = 0; i < count && code == 0; i++) {
        char *key = strdup(assignments[i]), *value = key;
        assert(strsep(&value, "=") != NULL && value != NULL);
        code = settings_set_for_process(&settings, key, value, err);
        free(key);
    }
    return code;
}

static int capture(void *context, uint64_t id, int64_t duration_ns, struct error *err) {
    (void)context;
    (void)id;
    (void)err;
    assert(duration_ns >= 0 && duration_ns <= NS_PER_DAY);
    return 0;
}

static int stand_still(void *context, uint64_t id, uint64_t key, int64_t duration_ns, struct error *err) {
    (void)key;
    return capture(context, id, duration_ns, err);
}

static void on_tick(uv_timer_t *timer) {
    (void)timer;
}

static void serve(struct served *served) {
    struct error err;
    settings_init(&served->settings, COMMAND_DAEMON);
    text_copy(served->settings.state_dir, sizeof served->settings.state_dir, fuzz_folder());
    store_folder_init(&served->folder, fuzz_folder());
    assert(store_folder_prepare(&served->folder, &err) == 0);
    small_history_fill(served->folder.store);
    struct api_backend backend = {served, visit_processes, read_health, start_slice, .set = set, stand_still, capture};
    assert(uv_loop_init(&served->loop) == 0);
    assert(uv_timer_init(&served->loop, &served->ticker) == 0 && uv_timer_start(&served->ticker, on_tick, 1, 1) == 0);
    assert(server_open(&served->loop, &served->settings, &served->server, &err) == 0);
    assert(api_open(&served->api, &served->loop, served->server, &served->settings, &backend, &err) == 0);
    assert(history_add_routes(served->server, &served->settings, &err) == 0);
    assert(control_socket_locate(fuzz_folder(), &served->address) >= 0);
}

static struct buffer request_of(const uint8_t *data, size_t size) {
    struct buffer request = {0};
    bool is_post = size > 0 && data[0] == '!';
    buffer_append_text(&request, is_post ? "POST /" : "GET /");
    size_t at = is_post;
    for (; at < MIN(size, MAX_TARGET_BYTES) && data[at] != '\n'; at++)
        buffer_printf(&request, data[at] > ' ' && data[at] <= '~' ? "%c" : "%%%02x", data[at]);
    buffer_printf(&request, " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n",
                  size - at);
    buffer_append(&request, data + at, size - at);
    return request;
}

static struct buffer exchange(struct served *served, const struct buffer *request) {
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert(connect(fd, (const struct sockaddr *)&served->address, sizeof served->address) == 0);
    assert(send(fd, request->bytes, request->size, MSG_NOSIGNAL) == (ssize_t)request->size);
    struct buffer answer = {0};
    for (ssize_t got = -1; got > 0 || (got < 0 && (answer.size == 0 || errno == EAGAIN));) {
        if (got < 0)
            uv_run(&served->loop, UV_RUN_ONCE);
        got = read(fd, buffer_reserve(&answer, 64 * KIB), 64 * KIB);
        answer.size += (size_t)MAX(got, 0);
    }
    close(fd);
    return answer;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct served served;
    if (served.server == NULL)
        serve(&served);
    struct buffer request = request_of(data, size);
    struct buffer answer = exchange(&served, &request);
    assert(text_starts_with(buffer_text(&answer), "HTTP/1.1 ") &&
           !text_starts_with(buffer_text(&answer), "HTTP/1.1 5"));
    buffer_free(&request);
    buffer_free(&answer);

    char *header = fuzz_text(data, size);
    (void)access_host_is_local(header, "");
    assert(access_token_matches(header, "secret") == (strcmp(header, "secret") == 0));
    free(header);
    return 0;
}
