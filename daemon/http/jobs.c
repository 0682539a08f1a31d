/* Answers that are worked out on the thread pool. A connection has one request, so connections bound the queues. */
#include "base/macros.h"
#include "daemon/http/internal.h"

#include <stdlib.h>

struct http_job {
    STAILQ_ENTRY(http_job) link;
    struct server *server;
    struct http_request *request; /* NULL once answered */
    http_work_fn work;
    void *state;
    void (*free_state)(void *state);
    struct http_reply reply;
};

static void job_refuse(struct http_job *job) {
    http_send_error(job->request, MHD_HTTP_SERVICE_UNAVAILABLE,
                    job->server->closing ? MESSAGE_STOPPING : "the client stopped waiting");
    job->request = NULL;
}

static void job_free(struct http_job *job) {
    if (job->free_state != NULL)
        job->free_state(job->state);
    if (!job->reply.body_is_static)
        free(job->reply.body);
    free(job);
}

static void run_job(uv_work_t *work) {
    struct http_job *job = work->data;
    job->work(job->state, &job->reply);
}

static void advance_lane(struct job_lane *lane);

static void on_job_done(uv_work_t *work, int status) {
    (void)status;
    struct job_lane *lane = CONTAINER_OF(work, struct job_lane, work);
    struct http_job *job = lane->running;
    struct server *server = job->server;
    lane->running = NULL;
    if (job->request != NULL)
        http_send(job->request, &job->reply);
    job_free(job);
    advance_lane(lane);
    server_release(server);
}

static struct http_job *take_job(struct job_lane *lane) {
    struct http_job *job = STAILQ_FIRST(&lane->waiting);
    if (job != NULL)
        STAILQ_REMOVE_HEAD(&lane->waiting, link);
    return job;
}

static void advance_lane(struct job_lane *lane) {
    struct http_job *job;
    while (lane->running == NULL && (job = take_job(lane)) != NULL) {
        if (http_client_has_left(job->request)) {
            job_refuse(job);
            job_free(job);
            continue;
        }
        lane->running = job;
        lane->work.data = job;
        job->server->references++;
        uv_queue_work(job->server->loop, &lane->work, run_job, on_job_done);
    }
}

static void defer(struct job_lane *lane, struct http_job wanted) {
    struct http_job *job = malloc(sizeof *job);
    if (job == NULL) {
        http_send_json(wanted.request, NULL);
        if (wanted.free_state != NULL)
            wanted.free_state(wanted.state);
        return;
    }
    *job = wanted;
    job->server = job->request->server;
    STAILQ_INSERT_TAIL(&lane->waiting, job, link);
    advance_lane(lane);
}

void http_defer(struct http_request *request, http_work_fn work, void *job, void (*free_job)(void *job)) {
    defer(&request->server->history_lane,
          (struct http_job){.request = request, .work = work, .state = job, .free_state = free_job});
}

void http_defer_slice(struct http_request *request, http_work_fn work, void *job, void (*free_job)(void *job)) {
    defer(&request->server->slice_lane,
          (struct http_job){.request = request, .work = work, .state = job, .free_state = free_job});
}

void job_lane_close(struct job_lane *lane) {
    if (lane->running != NULL)
        job_refuse(lane->running);
    for (struct http_job *job; (job = take_job(lane)) != NULL;) {
        job_refuse(job);
        job_free(job);
    }
}
