#include "daemon/api/client.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "config/settings.h"
#include "daemon/api/slice_message.h"
#include "daemon/http/sockets.h"
#include "daemon/http/status.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

#define ANSWER_TIMEOUT (10 * NS_PER_SECOND)
/* Closing a slice can wait for a rundown. */
#define SLICE_GRACE (60 * NS_PER_SECOND)
#define STANDSTILL_PATIENCE (30 * NS_PER_SECOND)
#define MAX_ANSWER_BYTES (512 * MIB)

enum { TICK_MS = 50, STANDSTILL_POLL_MS = 20 };

struct control_client {
    int folder;
    int64_t opened_ns; /* with our pid, it tells us from other clients */
    struct sockaddr_un address;
    char state_dir[SETTINGS_TEXT_SIZE];
};

/* One request and its answer. */
struct call {
    struct buffer url;
    const char *body; /* NULL for GET */
    int64_t deadline; /* monotonic */
    enum control_wait (*tick)(struct call *call, void *user);
    void *user;
    struct buffer answer;
};

static int explain_unreachable(const char *state_dir, int code, struct error *err) {
    if (code == -ENOENT || code == -ECONNREFUSED || code == -ENOTDIR)
        return error_set(err, -ENOENT,
                         "no daemon is running on %s; start one with `dotprof daemon` or `sudo systemctl start "
                         "dotprof`, or name its folder with --state-dir",
                         state_dir);
    if (code == -EACCES)
        return error_set(err, code,
                         "the daemon on %s is another user's; use sudo, or join its group "
                         "(`sudo adduser $USER dotprof`, then log in again)",
                         state_dir);
    return error_system(err, code, "cannot reach the daemon on %s", state_dir);
}

/* libcurl does not tell reliably why it could not connect. */
static int try_connecting(const struct sockaddr_un *address) {
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    int code = connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 ? -errno : 0;
    close(fd);
    return code;
}

int control_client_open(const struct settings *settings, struct control_client **client, struct error *err) {
    *client = NULL;
    struct control_client *opened = calloc(1, sizeof *opened);
    if (opened == NULL)
        return error_out_of_memory(err);
    memcpy(opened->state_dir, settings->state_dir, sizeof opened->state_dir);
    opened->opened_ns = clock_monotonic();
    opened->folder = control_socket_locate(settings->state_dir, &opened->address);
    int code = opened->folder < 0 ? opened->folder : try_connecting(&opened->address);
    if (code < 0) {
        control_client_close(opened);
        return explain_unreachable(settings->state_dir, code, err);
    }
    *client = opened;
    return 0;
}

void control_client_close(struct control_client *client) {
    if (client != NULL && client->folder >= 0)
        close(client->folder);
    free(client);
}

static void call_init(struct call *call, const char *path, const char *target) {
    *call = (struct call){.deadline = clock_monotonic() + ANSWER_TIMEOUT};
    buffer_printf(&call->url, "http://localhost%s?", path);
    if (target == NULL)
        return;
    char *escaped = curl_easy_escape(NULL, target, 0);
    call->url.failed |= escaped == NULL;
    buffer_printf(&call->url, "target=%s&", escaped != NULL ? escaped : "");
    curl_free(escaped);
}

static void call_free(struct call *call) {
    buffer_free(&call->url);
    buffer_free(&call->answer);
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *user) {
    struct buffer *answer = user;
    if (answer->size + size * count > MAX_ANSWER_BYTES)
        return 0;
    buffer_append(answer, bytes, size * count);
    return answer->failed ? 0 : size * count;
}

static int await_answer(const struct control_client *client, CURLM *multi, struct call *call, struct error *err) {
    int running = 1;
    while (curl_multi_perform(multi, &running) == CURLM_OK && running > 0) {
        if (call->tick != NULL && call->tick(call, call->user) == CONTROL_ABANDON)
            return error_set(err, -ECANCELED, "interrupted");
        if (clock_monotonic() > call->deadline)
            return error_set(err, -ETIMEDOUT,
                             "the daemon on %s does not answer; it may be stopped or stuck: see its "
                             "log, or restart it",
                             client->state_dir);
        curl_multi_poll(multi, NULL, 0, TICK_MS, NULL);
    }
    const CURLMsg *message = curl_multi_info_read(multi, &running);
    if (message == NULL)
        return error_out_of_memory(err);
    if (message->data.result != CURLE_OK)
        return error_set(err, -ECONNRESET, "lost the daemon on %s: %s", client->state_dir,
                         curl_easy_strerror(message->data.result));
    long status = 0;
    curl_easy_getinfo(message->easy_handle, CURLINFO_RESPONSE_CODE, &status);
    if (status == 200)
        return 0;
    const char *text = buffer_text(&call->answer);
    return error_set(err, http_code_of_status((unsigned)status), "%.*s", (int)strcspn(text, "\n"), text);
}

static int call_perform(const struct control_client *client, struct call *call, struct error *err) {
    CURLM *multi = curl_multi_init();
    CURL *easy = curl_easy_init();
    const char *url = buffer_text(&call->url);
    int code;
    if (multi == NULL || easy == NULL || call->url.failed) {
        code = error_out_of_memory(err);
    } else {
        curl_easy_setopt(easy, CURLOPT_URL, url);
        curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, client->address.sun_path);
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_answer);
        curl_easy_setopt(easy, CURLOPT_WRITEDATA, &call->answer);
        if (call->body != NULL)
            curl_easy_setopt(easy, CURLOPT_POSTFIELDS, call->body);
        curl_multi_add_handle(multi, easy);
        code = await_answer(client, multi, call, err);
        curl_multi_remove_handle(multi, easy);
    }
    curl_easy_cleanup(easy);
    curl_multi_cleanup(multi);
    return code;
}

/* Frees the call. */
static int call_for_json(const struct control_client *client, struct call *call, json_t **value, struct error *err) {
    int code = call_perform(client, call, err);
    *value = code == 0 ? json_loads(buffer_text(&call->answer), 0, NULL) : NULL;
    call_free(call);
    if (code == 0 && *value == NULL)
        return error_set(err, -EPROTO, "what answers on %s is not a dotprof daemon", client->state_dir);
    return code;
}

static int ask_for_json(const struct control_client *client, const char *path, const char *target, const char *body,
                        json_t **value, struct error *err) {
    struct call call;
    call_init(&call, path, target);
    call.body = body;
    return call_for_json(client, &call, value, err);
}

int control_client_status(struct control_client *client, json_t **status, struct error *err) {
    return ask_for_json(client, "/api/status", NULL, NULL, status, err);
}

int control_client_process(struct control_client *client, const char *target, json_t **process, struct error *err) {
    return ask_for_json(client, "/api/process", target, NULL, process, err);
}

unsigned control_process_types(const json_t *process) {
    const json_t *names = json_object_get(process, "types");
    unsigned types = 0;
    enum profile_type type;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name != NULL && profile_type_find(name, &type))
            types |= PROFILE_BIT(type);
    }
    return types;
}

int control_client_stacks(struct control_client *client, const char *target, json_t **stacks, struct error *err) {
    return ask_for_json(client, "/api/stacks", target, "", stacks, err);
}

int control_client_set(struct control_client *client, const char *target, const char *const *assignments, size_t count,
                       json_t **process, struct error *err) {
    *process = NULL;
    json_t *settings = json_object();
    int code = 0;
    for (size_t i = 0; i < count && code == 0; i++) {
        const char *sign = strchr(assignments[i], '=');
        char *key = sign != NULL ? strndup(assignments[i], (size_t)(sign - assignments[i])) : NULL;
        if (sign != NULL && key == NULL)
            code = error_out_of_memory(err);
        else if (sign == NULL || json_object_set_new(settings, key, json_string(sign + 1)) < 0)
            code = error_set(err, -EINVAL, "\"%s\" is not KEY=VALUE", assignments[i]);
        free(key);
    }
    char *body = json_dumps(settings, JSON_COMPACT);
    if (code == 0)
        code = body != NULL ? ask_for_json(client, "/api/set", target, body, process, err) : error_out_of_memory(err);
    free(body);
    json_decref(settings);
    return code;
}

int control_client_instance(struct control_client *client, uint64_t instance, json_t **process, struct error *err) {
    struct call call;
    call_init(&call, "/api/process", NULL);
    buffer_printf(&call.url, "instance=%" PRIx64, instance);
    return call_for_json(client, &call, process, err);
}

int control_client_capture(struct control_client *client, uint64_t instance, int64_t duration_ns, struct error *err) {
    struct call call;
    call_init(&call, "/api/capture", NULL);
    call.body = "";
    buffer_printf(&call.url, "instance=%" PRIx64 "&seconds=%.3f", instance, clock_seconds(duration_ns));
    int code = call_perform(client, &call, err);
    call_free(&call);
    return code;
}

/* Returns whether the sessions are at rest, or -errno. */
static int ask_for_standstill(struct control_client *client, uint64_t instance, int64_t duration_ns,
                              struct error *err) {
    struct call call;
    call_init(&call, "/api/standstill", NULL);
    call.body = "";
    buffer_printf(&call.url, "instance=%" PRIx64 "&key=%d-%" PRId64 "&seconds=%.3f", instance, (int)getpid(),
                  client->opened_ns, clock_seconds(duration_ns));
    json_t *answer = NULL;
    int code = call_for_json(client, &call, &answer, err);
    bool is_at_rest = json_is_true(json_object_get(answer, "at_rest"));
    json_decref(answer);
    return code < 0 ? code : is_at_rest;
}

int control_client_stand_still(struct control_client *client, uint64_t instance, int64_t duration_ns,
                               struct error *err) {
    int64_t give_up_ns = clock_monotonic() + STANDSTILL_PATIENCE;
    int code;
    while ((code = ask_for_standstill(client, instance, duration_ns, err)) == 0 && duration_ns > 0) {
        if (clock_monotonic() > give_up_ns)
            return error_set(err, -ETIMEDOUT,
                             "the daemon's sessions in the process do not come to rest; is it stopped or hung?");
        uv_sleep(STANDSTILL_POLL_MS);
    }
    return MIN(code, 0);
}

struct slice_wait {
    const struct control_client *client;
    const struct control_slice *slice;
    int64_t key;
    bool wants_finish;
    bool finished;
};

/* It fails, and is tried again, while the daemon has not yet seen the slice's own request. */
static bool finish_slice(const struct slice_wait *wait) {
    struct call call;
    struct error err;
    call_init(&call, "/api/slice/finish", NULL);
    call.body = "";
    buffer_printf(&call.url, "key=%d-%" PRId64, (int)getpid(), wait->key);
    int code = call_perform(wait->client, &call, &err);
    call_free(&call);
    return code == 0;
}

static enum control_wait on_slice_tick(struct call *call, void *user) {
    struct slice_wait *wait = user;
    enum control_wait wish = wait->slice->tick != NULL ? wait->slice->tick(wait->slice->user) : CONTROL_WAIT;
    if (wish == CONTROL_FINISH && !wait->wants_finish) {
        wait->wants_finish = true;
        call->deadline = clock_monotonic() + SLICE_GRACE;
    }
    if (wait->wants_finish && !wait->finished && wish != CONTROL_ABANDON)
        wait->finished = finish_slice(wait);
    return wish;
}

int control_client_slice(struct control_client *client, const struct control_slice *slice,
                         struct window_result **result, struct error *err) {
    *result = NULL;
    struct slice_wait wait = {.client = client, .slice = slice, .key = clock_monotonic()};
    struct call call;
    call_init(&call, "/api/slice", slice->target);
    call.body = "";
    call.tick = on_slice_tick;
    call.user = &wait;
    call.deadline =
        slice->duration_ns > 0 ? wait.key + MIN(slice->duration_ns, NS_PER_DAY * 365) + SLICE_GRACE : INT64_MAX;
    buffer_printf(&call.url, "key=%d-%" PRId64 "&types=%s", (int)getpid(), wait.key,
                  profile_type_list(slice->types).text);
    if (slice->duration_ns > 0)
        buffer_printf(&call.url, "&seconds=%.3f", clock_seconds(MAX(slice->duration_ns, NS_PER_MS)));
    int code = call_perform(client, &call, err);
    if (code == 0)
        code = slice_message_decode(&call.answer, result, err);
    call_free(&call);
    return code;
}
