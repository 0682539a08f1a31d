#include "base/side_job.h"

#include "base/clock.h"
#include "base/macros.h"

#include <pthread.h>
#include <stdlib.h>

#define STACK_BYTES MIB

struct side_job {
    const struct side_job_calls *calls;
    void *state;
    uv_async_t finished;  /* only with a loop */
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    unsigned users; /* the owner and the thread */
    bool is_done;
    bool is_abandoned;
};

static void leave(struct side_job *job) {
    pthread_mutex_lock(&job->lock);
    bool is_last = --job->users == 0;
    pthread_mutex_unlock(&job->lock);
    if (!is_last)
        return;
    job->calls->release(job->state);
    free(job);
}

static void *run(void *argument) {
    struct side_job *job = argument;
    job->calls->work(job->state);
    pthread_mutex_lock(&job->lock);
    job->is_done = true;
    pthread_cond_signal(&job->changed);
    if (job->calls->done != NULL && !job->is_abandoned)
        uv_async_send(&job->finished);
    pthread_mutex_unlock(&job->lock);
    leave(job);
    return NULL;
}

static void on_closed(uv_handle_t *handle) {
    leave(handle->data);
}

static void stop_listening(struct side_job *job) {
    pthread_mutex_lock(&job->lock);
    job->is_abandoned = true;
    pthread_mutex_unlock(&job->lock);
    if (job->calls->done != NULL)
        uv_close((uv_handle_t *)&job->finished, on_closed);
}

void side_job_abandon(struct side_job *job) {
    if (job == NULL)
        return;
    stop_listening(job);
    if (job->calls->done == NULL)
        leave(job);
}

static void on_finished(uv_async_t *handle) {
    struct side_job *job = handle->data;
    stop_listening(job);
    job->calls->done(job->state);
}

static bool start_thread(struct side_job *job) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    bool has_started = pthread_create(&thread, &attributes, run, job) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

struct side_job *side_job_start(uv_loop_t *loop, const struct side_job_calls *calls, void *state) {
    struct side_job *job = malloc(sizeof *job);
    if (job != NULL)
        *job = (struct side_job){calls,
                                 state,
                                 .finished.data = job,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER,
                                 .users = 2};
    if (job == NULL || (calls->done != NULL && uv_async_init(loop, &job->finished, on_finished) < 0)) {
        calls->release(state);
        free(job);
        return NULL;
    }
    if (start_thread(job))
        return job;
    job->users = 1;
    side_job_abandon(job);
    return NULL;
}

bool side_job_wait(struct side_job *job, int64_t timeout_ns) {
    int64_t until_ns = clock_monotonic() + timeout_ns;
    struct timespec until = {until_ns / NS_PER_SECOND, until_ns % NS_PER_SECOND};
    pthread_mutex_lock(&job->lock);
    while (!job->is_done && pthread_cond_clockwait(&job->changed, &job->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    bool is_done = job->is_done;
    pthread_mutex_unlock(&job->lock);
    return is_done;
}
