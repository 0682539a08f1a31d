#include "daemon/target/page_looks.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/side_job.h"
#include "daemon/collect/native_memory.h"
#include "daemon/proc/pagemap.h"

#include <stdlib.h>

/* Beside those at the ends of windows. A process that has ended cannot be looked at, so the latest has to do. */
#define INTERVAL_NS (10 * NS_PER_SECOND)
#define SHORT_INTERVAL_NS (NS_PER_SECOND / 4)
#define LONGEST_WAIT_NS (2 * NS_PER_SECOND)

/* A look holds up the process's calls of mmap, for moments. The pause after one is so many times its CPU time. */
enum { PAUSE_FACTOR = 200 };

struct look_job {
    struct page_looks *looks;
    pid_t pid;
    struct page_look look;
    int failure;
    int64_t cpu_ns;
};

static void look_on_thread(void *state) {
    struct look_job *job = state;
    job->failure = pagemap_look(job->pid, &job->look);
    job->cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
}

static void on_looked(void *state) {
    const struct look_job *job = state;
    struct page_looks *looks = job->looks;
    struct native_memory *memory = pipeline_context(looks->context->pipeline)->native;
    looks->job = NULL;
    looks->looked_ns = job->look.time_ns;
    looks->allowed_ns = job->look.time_ns + PAUSE_FACTOR * job->cpu_ns;
    looks->failure = job->failure;
    looks->heap = job->look.heap;
    if (job->failure == 0 && memory != NULL)
        native_memory_end_look(memory, &job->look);
    looks->context->wake(looks->context->target);
}

static void free_job(void *state) {
    struct look_job *job = state;
    free(job->look.addresses);
    free(job->look.states);
    free(job);
}

static void begin_look(struct page_looks *looks, struct page_tracker *tracker, int64_t drained_ns) {
    static const struct side_job_calls calls = {look_on_thread, on_looked, free_job};
    struct look_job *job = malloc(sizeof *job);
    if (job == NULL)
        return;
    *job = (struct look_job){looks, looks->context->candidate.proc_pid, .look = {drained_ns, .heap = looks->heap}};
    if (page_tracker_begin_look(tracker, &job->look))
        looks->job = side_job_start(looks->context->loop, &calls, job);
    else
        free_job(job);
}

static bool is_due(const struct page_looks *looks, const struct native_memory *memory, int64_t drained_ns) {
    const struct target_context *context = looks->context;
    bool is_awaited = looks->wanted_ns > looks->looked_ns && drained_ns >= looks->wanted_ns;
    if (context->phase.stopped_ns != 0)
        return is_awaited;
    if (!memory->totals.has_looked && looks->failure == 0)
        return true;
    bool is_hurried =
        context->one_window || (!memory->totals.has_looked && drained_ns - memory->burst.start_ns < INTERVAL_NS);
    bool is_filling = memory->tracker.added > memory->tracker.limit / 4;
    bool is_old = drained_ns - looks->looked_ns >= (is_hurried ? SHORT_INTERVAL_NS : INTERVAL_NS);
    return drained_ns >= looks->allowed_ns && (is_awaited || is_filling || is_old);
}

void page_looks_step(struct page_looks *looks, int64_t drained_ns) {
    struct native_memory *memory = pipeline_context(looks->context->pipeline)->native;
    if (memory != NULL && looks->job == NULL && is_due(looks, memory, drained_ns))
        begin_look(looks, &memory->tracker, drained_ns);
}

bool page_looks_cover(struct page_looks *looks, int64_t time_ns) {
    looks->wanted_ns = MAX(looks->wanted_ns, time_ns);
    bool is_far_off = looks->context->phase.stopped_ns == 0 && looks->allowed_ns - time_ns > LONGEST_WAIT_NS;
    return looks->looked_ns >= time_ns || is_far_off;
}

void page_looks_close(struct page_looks *looks) {
    side_job_abandon(looks->job);
    *looks = (struct page_looks){.context = looks->context, .heap = looks->heap};
}
