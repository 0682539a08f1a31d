#include "daemon/api/open_findings.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/side_job.h"
#include "daemon/findings/diagnosis.h"

#include <stdlib.h>

#define LOOK_BACK_NS (10 * NS_PER_MINUTE)
#define LONGEST_KEPT_NS (30 * NS_PER_SECOND) /* a finding also closes when nothing more is stored */
#define SHORTEST_REST_NS NS_PER_SECOND
#define PROFILE_LIMIT_BYTES (4 * MIB)

enum { REST_FACTOR = 300 }; /* of the CPU time that it took */

struct job {
    struct open_findings *open;
    struct settings settings;
    struct diagnosis diagnosis;
    int code;
    int64_t cpu_ns;
};

static void diagnose(void *state) {
    struct job *job = state;
    int64_t now_ns = clock_unix();
    struct diagnosis_order order = {
        {.since_ns = now_ns - LOOK_BACK_NS, .until_ns = now_ns}, &job->settings, PROFILE_LIMIT_BYTES, .now_ns = now_ns};
    struct store *store = NULL;
    struct error err;
    job->code = store_open_reader(job->settings.state_dir, &store, &err);
    if (job->code == 0)
        job->code = diagnosis_make(store, &order, &job->diagnosis, &err);
    store_close(store);
    job->cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
}

/* A history that cannot be read must not end an alert, so what was found before stays. */
static void take(void *state) {
    struct job *job = state;
    struct open_findings *open = job->open;
    open->job = NULL;
    open->made_ns = clock_monotonic();
    open->rest_until_ns = open->made_ns + MAX(REST_FACTOR * job->cpu_ns, SHORTEST_REST_NS);
    if (job->code < 0)
        return;
    struct findings *found = &job->diagnosis.findings;
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++)
        if (found->items[i].is_open)
            found->items[kept++] = found->items[i];
    found->count = kept;
    findings_free(&open->latest);
    open->latest = *found;
    *found = (struct findings){0};
}

static void release(void *state) {
    diagnosis_free(&((struct job *)state)->diagnosis);
    free(state);
}

static void refresh_if_due(struct open_findings *open) {
    static const struct side_job_calls calls = {diagnose, take, release};
    int64_t now_ns = clock_monotonic();
    bool is_due = open->is_wanted && (open->is_stale || now_ns - open->made_ns >= LONGEST_KEPT_NS) &&
                  now_ns >= open->rest_until_ns;
    struct job *job = is_due && open->job == NULL && open->loop != NULL ? malloc(sizeof *job) : NULL;
    if (job == NULL)
        return;
    *job = (struct job){open, .settings = *open->settings};
    open->is_stale = false;
    open->job = side_job_start(open->loop, &calls, job);
}

void open_findings_init(struct open_findings *open, uv_loop_t *loop, const struct settings *settings) {
    *open = (struct open_findings){.loop = loop, settings, .is_wanted = settings->listen.host[0] != '\0'};
}

void open_findings_close(struct open_findings *open) {
    side_job_abandon(open->job);
    findings_free(&open->latest);
    *open = (struct open_findings){0};
}

void open_findings_note_change(struct open_findings *open) {
    open->is_stale = true;
    refresh_if_due(open);
}

void open_findings_note_interest(struct open_findings *open) {
    open->is_wanted = true;
    refresh_if_due(open);
}
