#include "daemon/push/sender.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/push/credentials.h"

#include <curl/curl.h>
#include <jansson.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PUSH_PATH "/push.v1.PusherService/Push"

enum { MAX_ANSWER_BYTES = 4096, MAX_POLL_MS = 1000 };

struct sender {
    const struct settings *settings;
    CURLM *multi; /* lets another thread end a wait */
    CURL *easy;
    _Atomic int64_t deadline;
    struct credentials credentials;
    struct buffer answer;
    char detail[CURL_ERROR_SIZE];
};

static size_t keep_answer_start(char *bytes, size_t size, size_t count, void *user) {
    struct buffer *answer = user;
    buffer_append(answer, bytes, MIN(size * count, MAX_ANSWER_BYTES - answer->size));
    return size * count;
}

static int see_sent_headers(CURL *easy, curl_infotype type, char *text, size_t size, void *credentials) {
    (void)easy;
    if (type == CURLINFO_HEADER_OUT)
        credentials_see_headers(credentials, text, size);
    return 0;
}

/* The URL may be the server's root, a prefix behind a proxy, or the whole path. */
static bool append_push_path(CURLU *url) {
    char *given = NULL;
    if (curl_url_get(url, CURLUPART_PATH, &given, 0) != CURLUE_OK)
        return false;
    for (size_t length = strlen(given); length > 0 && given[length - 1] == '/'; length--)
        given[length - 1] = '\0';
    struct buffer path = {0};
    buffer_printf(&path, "%s%s", given, text_ends_with(given, PUSH_PATH) ? "" : PUSH_PATH);
    bool appended = curl_url_set(url, CURLUPART_PATH, buffer_text(&path), 0) == CURLUE_OK && !path.failed;
    buffer_free(&path);
    curl_free(given);
    return appended;
}

static const char *url_problem(CURLUcode code) {
#if CURL_AT_LEAST_VERSION(7, 80, 0)
    return curl_url_strerror(code);
#else
    return code == CURLUE_UNSUPPORTED_SCHEME ? "Unsupported URL scheme" : "Malformed URL";
#endif
}

static int set_url(struct sender *sender, struct error *err) {
    CURLU *url = curl_url();
    if (url == NULL)
        return error_out_of_memory(err);
    char *whole = NULL;
    CURLUcode parsed = curl_url_set(url, CURLUPART_URL, sender->settings->push, 0);
    int code = 0;
    if (parsed != CURLUE_OK)
        code = error_set(err, -EINVAL, "push: %s; give a URL such as http://pyroscope:4040", url_problem(parsed));
    else if (!append_push_path(url) || curl_url_get(url, CURLUPART_URL, &whole, 0) != CURLUE_OK ||
             curl_easy_setopt(sender->easy, CURLOPT_URL, whole) != CURLE_OK)
        code = error_out_of_memory(err);
    curl_free(whole);
    curl_url_cleanup(url);
    return code;
}

static int configure(struct sender *sender, struct error *err) {
    const struct settings *settings = sender->settings;
    CURL *easy = sender->easy;
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "dotprof/" DOTPROF_VERSION);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)MAX(settings->push_timeout_ns / NS_PER_MS, 1));
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, sender->detail);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_answer_start);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &sender->answer);
    curl_easy_setopt(easy, CURLOPT_DEBUGFUNCTION, see_sent_headers);
    curl_easy_setopt(easy, CURLOPT_DEBUGDATA, &sender->credentials);
    curl_easy_setopt(easy, CURLOPT_VERBOSE, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* a name look-up that hangs must not hold up our exit */
#endif
    if (settings->push_ca_file[0] != '\0') {
        if (access(settings->push_ca_file, R_OK) < 0)
            return error_system(err, -errno, "push_ca_file: cannot read %s", settings->push_ca_file);
        if (curl_easy_setopt(easy, CURLOPT_CAINFO, settings->push_ca_file) != CURLE_OK)
            return error_out_of_memory(err);
    }
    return set_url(sender, err) < 0 ? err->code : credentials_read(settings, &sender->credentials, err);
}

int sender_open(const struct settings *settings, struct sender **sender, struct error *err) {
    *sender = NULL;
    struct sender *opened = calloc(1, sizeof *opened);
    if (opened == NULL)
        return error_out_of_memory(err);
    opened->settings = settings;
    atomic_init(&opened->deadline, INT64_MAX);
    opened->easy = curl_easy_init();
    opened->multi = curl_multi_init();
    int code = opened->easy != NULL && opened->multi != NULL ? configure(opened, err) : error_out_of_memory(err);
    if (code < 0)
        sender_close(opened);
    else
        *sender = opened;
    return code;
}

void sender_close(struct sender *sender) {
    if (sender == NULL)
        return;
    curl_easy_cleanup(sender->easy);
    curl_multi_cleanup(sender->multi);
    buffer_free(&sender->answer);
    explicit_bzero(&sender->credentials, sizeof sender->credentials);
    free(sender);
}

void sender_set_deadline(struct sender *sender, int64_t deadline) {
    atomic_store(&sender->deadline, deadline);
    curl_multi_wakeup(sender->multi);
}

static bool add_header(struct curl_slist **headers, const char *start, const char *value) {
    struct buffer line = {0};
    buffer_printf(&line, "%s%s", start, value);
    const char *text = buffer_text(&line);
    struct curl_slist *longer = line.failed ? NULL : curl_slist_append(*headers, text);
    buffer_free(&line);
    if (longer != NULL)
        *headers = longer;
    return longer != NULL;
}

static int build_headers(struct sender *sender, struct curl_slist **headers, struct error *err) {
    struct credentials *credentials = &sender->credentials;
    const char *tenant = sender->settings->push_tenant;
    if (credentials_read(sender->settings, credentials, err) < 0)
        return err->code;
    bool built = add_header(headers, "Content-Type: ", "application/proto") && add_header(headers, "Expect:", "") &&
                 (tenant[0] == '\0' || add_header(headers, "X-Scope-OrgID: ", tenant));
    if (credentials->password != NULL)
        built = built && curl_easy_setopt(sender->easy, CURLOPT_USERNAME, credentials->secret) == CURLE_OK &&
                curl_easy_setopt(sender->easy, CURLOPT_PASSWORD, credentials->password) == CURLE_OK;
    else if (credentials->secret[0] != '\0')
        built = built && add_header(headers, "Authorization: Bearer ", credentials->secret);
    return built ? 0 : error_out_of_memory(err);
}

static CURLcode transfer(struct sender *sender) {
    if (curl_multi_add_handle(sender->multi, sender->easy) != CURLM_OK)
        return CURLE_OUT_OF_MEMORY;
    int running = 1;
    while (curl_multi_perform(sender->multi, &running) == CURLM_OK && running > 0) {
        int64_t left_ms = (atomic_load(&sender->deadline) - clock_monotonic()) / NS_PER_MS;
        if (left_ms <= 0)
            break;
        curl_multi_poll(sender->multi, NULL, 0, (int)MIN(left_ms, MAX_POLL_MS), NULL);
    }
    const CURLMsg *message = curl_multi_info_read(sender->multi, &running);
    CURLcode result = message != NULL ? message->data.result : CURLE_OPERATION_TIMEDOUT;
    curl_multi_remove_handle(sender->multi, sender->easy);
    return result;
}

static const char *remedy_for(long status) {
    if (status == 401 || status == 403)
        return "; check push_basic_auth_file, push_token_file and push_tenant";
    if (status == 404 || status == 405 || status / 100 == 3)
        return "; check that the push URL is Pyroscope's, after any redirection";
    return status == 413 ? "; lower push_max_profile_size" : "";
}

/* Only the message of Pyroscope's own JSON errors is quoted: a proxy's page is noise, and may echo our headers. */
static void describe_answer(struct sender *sender, long status, struct error *problem) {
    json_t *answer = json_loads(buffer_text(&sender->answer), 0, NULL);
    const char *message = json_string_value(json_object_get(answer, "message"));
    if (message == NULL || credentials_appear_in(&sender->credentials, message))
        error_set(problem, -EPROTO, "the server answered %ld%s", status, remedy_for(status));
    else
        error_set(problem, -EPROTO, "the server answered %ld (%.140s)%s", status, message, remedy_for(status));
    json_decref(answer);
}

/* Only these are about the profile itself. Any other refusal is about us, the URL or the server, and can be mended. */
static enum delivery_outcome outcome_of(long status) {
    if (status == 400 || status == 413 || status == 415 || status == 422)
        return DELIVERY_REFUSED;
    return status == 429 ? DELIVERY_LIMITED : status == 500 ? DELIVERY_SERVER_ERROR : DELIVERY_FAILED;
}

static void judge_answer(struct sender *sender, struct delivery *delivery) {
    long status = 0;
    curl_off_t retry_after_seconds = 0;
    curl_easy_getinfo(sender->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(sender->easy, CURLINFO_RETRY_AFTER, &retry_after_seconds);
    if (status / 100 == 2) {
        delivery->outcome = DELIVERY_TAKEN;
        return;
    }
    delivery->retry_after_ns = CLAMP(retry_after_seconds, 0, NS_PER_DAY / NS_PER_SECOND) * NS_PER_SECOND;
    delivery->outcome = outcome_of(status);
    describe_answer(sender, status, &delivery->problem);
}

void sender_post(struct sender *sender, const struct buffer *body, struct delivery *delivery) {
    *delivery = (struct delivery){.outcome = DELIVERY_FAILED};
    struct curl_slist *headers = NULL;
    if (build_headers(sender, &headers, &delivery->problem) == 0) {
        buffer_free(&sender->answer);
        sender->detail[0] = '\0';
        curl_easy_setopt(sender->easy, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(sender->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
        curl_easy_setopt(sender->easy, CURLOPT_POSTFIELDS, body->bytes);
        CURLcode result = transfer(sender);
        if (result == CURLE_OK)
            judge_answer(sender, delivery);
        else
            error_set(&delivery->problem, -EIO, "%s%s",
                      sender->detail[0] != '\0' ? sender->detail : curl_easy_strerror(result),
                      result == CURLE_PEER_FAILED_VERIFICATION ? "; for a private authority, set push_ca_file" : "");
    }
    curl_slist_free_all(headers);
}
