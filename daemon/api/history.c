#include "daemon/api/history.h"

#include "base/macros.h"
#include "config/settings.h"
#include "daemon/api/history_query.h"

#include <microhttpd.h>
#include <stdlib.h>

#define LARGEST_MERGE_BYTES (64 * MIB)

struct history_job {
    struct settings settings; /* a copy, since a reload can change them while the job runs */
    history_answer_fn *answer;
    struct history_query query;
};

static unsigned status_of(int code) {
    if (code == -EINVAL)
        return MHD_HTTP_BAD_REQUEST;
    return code == -ENOENT || code == -ENODATA ? MHD_HTTP_NOT_FOUND : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

static void run_job(void *context, struct http_reply *reply) {
    const struct history_job *job = context;
    struct error err;
    struct store *store = NULL;
    int result = store_open_reader(job->settings.state_dir, &store, &err);
    if (result == 0)
        result = store_question_check(store, &job->query.question, &err);
    if (result == 0)
        result = job->answer(store, &job->query, reply, &err);
    store_close(store);
    if (result < 0)
        http_reply_error(reply, status_of(result), "%s", err.text);
}

static void start_job(struct http_request *request, const struct settings *settings, history_answer_fn *answer,
                      enum history_subject subject) {
    struct history_job *job = calloc(1, sizeof *job);
    if (job == NULL) {
        http_send_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory");
        return;
    }
    job->settings = *settings;
    job->answer = answer;
    struct error err;
    if (subject != HISTORY_NO_QUERY && history_query_parse(&job->query, request, subject, &err) < 0) {
        free(job);
        http_send_error(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
        return;
    }
    job->query.settings = &job->settings;
    job->query.shares_source = settings->share_source;
    job->query.user_code.prefixes = setting_list_texts(&job->settings.own_code);
    if (settings->share_source)
        job->query.user_code.source_dirs = setting_list_texts(&job->settings.source_dirs);
    /* There can be two profiles, and the answer is made beside them. */
    job->query.merge_limit_bytes = MIN(http_work_limit_bytes(request) / 2, LARGEST_MERGE_BYTES);
    http_defer(request, run_job, job, free);
}

static void handle_services(struct http_request *request, void *settings) {
    start_job(request, settings, history_answer_services, HISTORY_NO_QUERY);
}

static void handle_timeline(struct http_request *request, void *settings) {
    start_job(request, settings, history_answer_timeline, HISTORY_ONE_SERVICE);
}

static void handle_profile(struct http_request *request, void *settings) {
    start_job(request, settings, history_answer_profile, HISTORY_ONE_SERVICE);
}

static void handle_vitals(struct http_request *request, void *settings) {
    start_job(request, settings, history_answer_vitals, HISTORY_ANY_SERVICE);
}

static void handle_processes(struct http_request *request, void *settings) {
    start_job(request, settings, history_answer_processes, HISTORY_ANY_SERVICE);
}

static void handle_findings(struct http_request *request, void *settings) {
    start_job(request, settings, history_answer_findings, HISTORY_ANY_SERVICE);
}

int history_add_routes(struct server *server, const struct settings *settings, struct error *err) {
    const struct http_route routes[] = {
        {"/api/history/services", HTTP_ACCESS_READ, handle_services, (void *)settings},
        {"/api/history/timeline", HTTP_ACCESS_READ, handle_timeline, (void *)settings},
        {"/api/history/profile", HTTP_ACCESS_READ, handle_profile, (void *)settings},
        {"/api/history/vitals", HTTP_ACCESS_READ, handle_vitals, (void *)settings},
        {"/api/history/findings", HTTP_ACCESS_READ, handle_findings, (void *)settings},
        {"/api/history/processes", HTTP_ACCESS_READ, handle_processes, (void *)settings},
    };
    int result = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(routes) && result == 0; i++)
        result = server_add_route(server, &routes[i], err);
    return result;
}
