/* The thread pool grows or queues while its threads are blocked, and the line that blocks them. */
#include "daemon/findings/blocking.h"
#include "daemon/findings/exam.h"
#include "daemon/profile/thread_dump.h"

#include <math.h>

#define LEAST_MS 10000
#define UNPROVEN_LEAST_MS 30000
#define EXPLAINED                                                                                                   \
    (FINDING_BIT(FINDING_SLOW_REQUESTS) | FINDING_BIT(FINDING_STUCK_REQUESTS) | FINDING_BIT(FINDING_MANAGED_LEAK) | \
     FINDING_BIT(FINDING_NATIVE_LEAK))

enum { MAX_DUMPS = 8, LEAST_BLOCKED = 4 };

struct blocker {
    struct culprit culprit;
    enum blocking blocking;
};

/* Of the dump in which most threads were blocked. */
struct blockade {
    double running; /* threads that the process's CPU time accounts for */
    int dumps;
    double blocked;
    struct blocker first;
    struct blocker second; /* of another kind. It may be the cause: some calls block only once the pool is starved */
    int64_t at_ms;
};

static void tally_blocked(const struct thread_dump *dump, struct tally tallies[BLOCKING_COUNT]) {
    struct sites sites;
    bool is_open = sites_open(&sites, dump->names);
    for (const struct dumped_thread *thread = dump->threads; is_open && thread < dump->threads + dump->count;
         thread++) {
        if (thread->depth == 0)
            continue;
        struct placed_stack placed = thread_place(&sites, thread);
        enum blocking blocking = blocking_of(&placed);
        if (blocking == BLOCKING_UNKNOWN && thread->blocked_ns > 0)
            blocking = BLOCKING_LOCK;
        if (stack_is_pool_work(&placed) && (blocking != BLOCKING_UNKNOWN || stack_may_be_blocked(&placed)))
            tally_add(&tallies[blocking], &placed, 1);
    }
    sites_close(&sites);
}

static void rank(struct blockade *blockade, const struct blocker *blocker) {
    if (blocker->culprit.amount > blockade->first.culprit.amount) {
        blockade->second = blockade->first;
        blockade->first = *blocker;
    } else if (blocker->culprit.amount > blockade->second.culprit.amount) {
        blockade->second = *blocker;
    }
}

static bool look_at(void *context, struct thread_dump *dump) {
    struct blockade *worst = context;
    struct blockade found = {worst->running, worst->dumps + 1, .at_ms = dump_time_ms(dump)};
    struct tally tallies[BLOCKING_COUNT] = {0};
    tally_blocked(dump, tallies);
    for (enum blocking blocking = 0; blocking < BLOCKING_COUNT; blocking++) {
        bool may_be_running = blocking == BLOCKING_UNKNOWN && tallies[blocking].total < 2 * worst->running + 2;
        if (!may_be_running) {
            found.blocked += tallies[blocking].total;
            rank(&found, &(struct blocker){tally_culprit(&tallies[blocking]), blocking});
        }
        tally_free(&tallies[blocking]);
    }
    if (found.blocked > worst->blocked)
        *worst = found;
    worst->dumps = found.dumps;
    return worst->dumps < MAX_DUMPS;
}

static struct finding describe(const struct exam *exam, const struct episode *episode) {
    struct finding finding = exam_finding(exam, FINDING_STARVATION, episode->period);
    finding.explains = EXPLAINED;
    double threads = chart_max(&exam->chart, episode->stretch, VITAL_POOL_THREADS);
    double queue = chart_max(&exam->chart, episode->stretch, VITAL_POOL_QUEUE);
    if (threads > episode->usual.values[VITAL_POOL_THREADS])
        finding_show(&finding, "The pool grew from %s to %s threads, and up to %s work items waited for one.",
                     text_of_count(episode->usual.values[VITAL_POOL_THREADS]).text, text_of_count(threads).text,
                     text_of_count(queue).text);
    else if (!isnan(threads))
        finding_show(&finding, "The pool had %s threads, and up to %s work items waited for one.",
                     text_of_count(threads).text, text_of_count(queue).text);
    double cores = chart_mean(&exam->chart, episode->stretch, VITAL_CPU);
    if (!isnan(cores))
        finding_show(&finding, "The process used %s meanwhile.", vital_text(VITAL_CPU, cores).text);
    return finding;
}

static void show_second(struct finding *finding, const struct blockade *blockade) {
    const struct culprit *culprit = &blockade->second.culprit;
    if (culprit->site.is_own && culprit->amount >= fmax(LEAST_BLOCKED, blockade->blocked / 10))
        finding_show(finding, "Another %.0f were blocked in %s, %s.", culprit->amount, site_text(&culprit->site).text,
                     blocking_text(blockade->second.blocking));
}

static void report_blockade(struct exam *exam, const struct episode *episode, const struct blockade *blockade) {
    struct finding finding = describe(exam, episode);
    const struct culprit *culprit = &blockade->first.culprit;
    enum blocking blocking = blockade->first.blocking;
    if (blocking == BLOCKING_LOCK || blocking == BLOCKING_UNKNOWN)
        finding.explained_by = FINDING_BIT(FINDING_CONTENTION);
    else
        finding.explains |= FINDING_BIT(FINDING_CONTENTION);
    if (blocking == BLOCKING_UNKNOWN) /* they may all be running, or waiting for a core */
        finding.explained_by |= FINDING_BIT(FINDING_CPU);
    finding_blame(&finding, &culprit->site);
    finding_link(&finding, PROFILE_WALL,
                 (struct period){blockade->at_ms - CAPTURE_LAG_MS, blockade->at_ms + CAPTURE_LAG_MS});
    bool is_own = culprit->site.is_own;
    finding_say(&finding, "%.0f threads of the pool were blocked%s%s%s %s.", culprit->amount, is_own ? " in " : "",
                is_own ? site_text(&culprit->site).text : "", is_own ? "," : "", blocking_text(blocking));
    finding_show_caller(&finding, culprit);
    show_second(&finding, blockade);
    finding_advise(&finding, "%s", blocking_remedy(blocking));
    finding_explain_foreign(&finding, &culprit->site);
    exam_report(exam, &finding);
}

static void report_suspicion(struct exam *exam, const struct episode *episode) {
    struct finding finding = describe(exam, episode);
    finding.is_suspected = true;
    finding.explained_by = FINDING_BIT(FINDING_CONTENTION) | FINDING_BIT(FINDING_CPU) | FINDING_BIT(FINDING_GC) |
                           FINDING_BIT(FINDING_THROTTLED);
    finding_say(&finding, "The pool kept adding threads, with little CPU in use, as it does when they are blocked. No "
                          "stacks were captured.");
    finding_advise(&finding, "While it lasts, run `dotprof stacks`. With `captures` on, the daemon does that itself.");
    exam_report(exam, &finding);
}

static void judge(struct exam *exam, const struct episode *episode) {
    const struct chart *chart = &exam->chart;
    struct blockade blockade = {.running = fmax(chart_mean(chart, episode->stretch, VITAL_CPU), 0) +
                                           fmax(chart_mean(chart, episode->stretch, VITAL_CPU_WAIT), 0)};
    struct period period = {episode->period.since_ms, episode->period.until_ms + CAPTURE_LAG_MS};
    exam_visit_dumps(exam, DUMP_ALL_THREADS, period, look_at, &blockade);
    double threads = chart_max(chart, episode->stretch, VITAL_POOL_THREADS);
    double threads_then =
        chart_min(chart, chart_stretch(chart, blockade.at_ms - CAPTURE_LAG_MS / 4, blockade.at_ms), VITAL_POOL_THREADS);
    if (blockade.blocked >= LEAST_BLOCKED && !(blockade.blocked < threads_then / 2))
        report_blockade(exam, episode, &blockade);
    else if (blockade.dumps == 0 && episode->shown_ms >= UNPROVEN_LEAST_MS && blockade.running < threads / 10 &&
             threads >= 2 * fmax(episode->usual.values[VITAL_POOL_THREADS], LEAST_BLOCKED) + LEAST_BLOCKED)
        report_suspicion(exam, episode);
}

void rule_starvation(struct exam *exam) {
    exam_episodes(exam, &(struct episode_search){symptom_starvation, VITAL_POOL_THREADS, LEAST_MS, judge});
}
