/* The push thread: when to work through the backlog, and when to pause. */
#include "daemon/push/push.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"
#include "daemon/push/backlog.h"

#include <stdlib.h>
#include <uv.h>

#define FIRST_PAUSE (500 * NS_PER_MS)
#define LONGEST_PAUSE NS_PER_MINUTE
#define LONGEST_REQUESTED_PAUSE (5 * NS_PER_MINUTE)
#define PAUSE_AFTER_PARKING (100 * NS_PER_MS)
#define CLOSING_TIME (1500 * NS_PER_MS)

struct push {
    struct settings settings;
    struct backlog backlog; /* the thread's own */
    uv_thread_t thread;
    uv_mutex_t lock; /* guards the rest, and is never held across I/O */
    uv_cond_t changed;
    struct push_health health;
    bool has_news;
    int64_t closing_deadline; /* monotonic; 0 until push_close */
};

struct pacing {
    struct backoff backoff;
    int64_t resume_at;  /* monotonic; NEVER until there is news */
    int64_t not_before; /* whatever the news */
    int64_t probe_at;
    struct random random;
};

static void plan_next_step(struct pacing *pacing, enum backlog_step step, const struct backlog *backlog) {
    int64_t now = clock_monotonic();
    /* An empty profile is passed without a request, which says nothing about the server. */
    if (backlog->server_works)
        *pacing = (struct pacing){.random = pacing->random};
    if (step == BACKLOG_EMPTY || step == BACKLOG_ADVANCED) {
        int64_t idle_until = backlog->progress.parked_count > 0 ? MAX(pacing->probe_at, now + FIRST_PAUSE) : NEVER;
        pacing->resume_at = step == BACKLOG_EMPTY ? idle_until : 0;
        return;
    }
    backoff_extend(&pacing->backoff, now, FIRST_PAUSE, LONGEST_PAUSE);
    /* The random part keeps a fleet from coming back all at once. */
    pacing->probe_at =
        pacing->backoff.until_ns - (int64_t)random_below(&pacing->random, (uint64_t)pacing->backoff.pause_ns / 4);
    int64_t requested = now + CLAMP(backlog->retry_after_ns, PAUSE_AFTER_PARKING, LONGEST_REQUESTED_PAUSE);
    pacing->resume_at = pacing->not_before = step == BACKLOG_PARKED ? requested : MAX(pacing->probe_at, requested);
}

/* Publishes the health, and sleeps until the next step is due, a window is stored or we are closing. */
static int64_t await_turn(struct push *push, int64_t resume_at, bool *has_news) {
    uv_mutex_lock(&push->lock);
    push->health = push->backlog.health;
    for (int64_t now; !push->has_news && push->closing_deadline == 0 && (now = clock_monotonic()) < resume_at;)
        uv_cond_timedwait(&push->changed, &push->lock, (uint64_t)MIN(resume_at - now, NS_PER_HOUR));
    *has_news = push->has_news;
    push->has_news = false;
    int64_t closing_deadline = push->closing_deadline;
    uv_mutex_unlock(&push->lock);
    return closing_deadline;
}

static void run_push(void *argument) {
    struct push *push = argument;
    struct pacing pacing = {.random.state = (uint64_t)clock_unix()};
    int64_t closing_deadline;
    bool has_news;
    while ((closing_deadline = await_turn(push, pacing.resume_at, &has_news)) == 0) {
        if (has_news) {
            backlog_count(&push->backlog);
            pacing.resume_at = pacing.not_before;
        }
        if (clock_monotonic() >= pacing.resume_at)
            plan_next_step(&pacing, backlog_step(&push->backlog, clock_monotonic() >= pacing.probe_at), &push->backlog);
    }
    while (clock_monotonic() < closing_deadline && backlog_step(&push->backlog, false) == BACKLOG_ADVANCED)
        continue;
}

static int start_thread(struct push *push, struct error *err) {
    int code = uv_mutex_init(&push->lock);
    if (code == 0 && (code = uv_cond_init(&push->changed)) == 0)
        code = uv_thread_create(&push->thread, run_push, push);
    return code < 0 ? error_system(err, code, "cannot start the push thread") : 0;
}

int push_open(const struct settings *settings, struct push **push, struct error *err) {
    *push = NULL;
    if (settings->push[0] == '\0')
        return 0;
    struct push *opened = calloc(1, sizeof *opened);
    if (opened == NULL)
        return error_out_of_memory(err);
    opened->settings = *settings;
    opened->health.enabled = true;
    opened->has_news = true;
    if (backlog_open(&opened->backlog, &opened->settings, err) < 0 || start_thread(opened, err) < 0) {
        backlog_close(&opened->backlog);
        free(opened);
        return err->code;
    }
    *push = opened;
    return 0;
}

void push_wake(struct push *push) {
    if (push == NULL)
        return;
    uv_mutex_lock(&push->lock);
    push->has_news = true;
    uv_cond_signal(&push->changed);
    uv_mutex_unlock(&push->lock);
}

void push_read_health(struct push *push, struct push_health *health) {
    *health = (struct push_health){0};
    if (push == NULL)
        return;
    uv_mutex_lock(&push->lock);
    *health = push->health;
    uv_mutex_unlock(&push->lock);
}

void push_close(struct push *push) {
    if (push == NULL)
        return;
    int64_t deadline = clock_monotonic() + CLOSING_TIME;
    sender_set_deadline(push->backlog.sender, deadline);
    uv_mutex_lock(&push->lock);
    push->closing_deadline = deadline;
    uv_cond_signal(&push->changed);
    uv_mutex_unlock(&push->lock);
    uv_thread_join(&push->thread);
    uv_cond_destroy(&push->changed);
    uv_mutex_destroy(&push->lock);
    backlog_close(&push->backlog);
    free(push);
}
