/* A cycle of lock owners, with each thread's line. Owners are known only of waits that were seen to begin, so threads
 * that merely never get their lock are a suspicion. */
#include "base/macros.h"
#include "daemon/findings/blocking.h"
#include "daemon/findings/exam.h"
#include "daemon/profile/thread_dump.h"

#include <string.h>

#define LEAST_BLOCKED_NS NS_PER_SECOND /* a wait with a time-out can close a cycle for a moment */
#define LEAST_STILL_MS 3000
#define IDLE_CORES 0.5
#define EXPLAINED                                                                                             \
    (FINDING_BIT(FINDING_CONTENTION) | FINDING_BIT(FINDING_STARVATION) | FINDING_BIT(FINDING_SLOW_REQUESTS) | \
     FINDING_BIT(FINDING_STUCK_REQUESTS) | FINDING_BIT(FINDING_MANAGED_LEAK) | FINDING_BIT(FINDING_NATIVE_LEAK))

enum { MAX_DUMPS = 12, MAX_SUSPECTS = 64, MAX_LISTED = 6 };

struct suspect {
    uint32_t thread;
    struct site site;
};

struct search {
    struct exam *exam;
    int dumps;
    int64_t newest_ms;
    struct suspect suspects[MAX_SUSPECTS]; /* of the newest dump, that have been there in each since `still_ms` */
    size_t suspect_count;
    int64_t still_ms;
    bool is_proven;
};

static void list_cycle(const struct sites *sites, const struct thread_dump *dump, struct finding *finding) {
    const struct dumped_thread *first = thread_dump_deadlock(dump, 1);
    const struct dumped_thread *thread = first;
    size_t count = 0;
    do {
        struct placed_stack placed = thread_place(sites, thread);
        struct site site = stack_site(&placed);
        if (finding->site.method[0] == '\0')
            finding_blame(finding, &site);
        if (count++ < MAX_LISTED) {
            finding_say(finding, "%s %s", count == 1 ? "" : ";", site_text(&site).text);
            finding_show(finding, "Thread %u waits in %s for a lock that thread %u holds.", thread->id,
                         site_text(&site).text, thread->waits_for);
        }
        thread = thread_dump_find(dump, thread->waits_for);
    } while (thread != first);
    finding_say(finding, ".");
}

static bool report_cycle(struct search *search, const struct sites *sites, const struct thread_dump *dump) {
    int64_t blocked_ns = INT64_MAX;
    size_t in_cycle = 0, behind = 0;
    for (const struct dumped_thread *thread = dump->threads; thread < dump->threads + dump->count; thread++) {
        if (thread->deadlock == 1 && thread->depth == 0)
            return false;
        blocked_ns = thread->deadlock == 1 ? MIN(blocked_ns, thread->blocked_ns) : blocked_ns;
        in_cycle += thread->deadlock == 1;
        behind += thread->deadlock != 1 && thread->stays_blocked;
    }
    if (in_cycle == 0 || blocked_ns < LEAST_BLOCKED_NS)
        return false;
    struct exam *exam = search->exam;
    struct period period = {dump_time_ms(dump) - blocked_ns / NS_PER_MS,
                            search->dumps == 0 ? exam->until_ms : dump_time_ms(dump)};
    struct finding finding = exam_finding(exam, FINDING_DEADLOCK, period);
    finding.explains = EXPLAINED;
    finding_say(&finding, "%zu threads each hold a lock that the next one waits for:", in_cycle);
    list_cycle(sites, dump, &finding);
    if (behind > 0)
        finding_show(&finding, "%zu more threads were waiting for a lock.", behind);
    finding_link(&finding, PROFILE_LOCKS,
                 (struct period){MAX(period.since_ms, period.until_ms - 60000), period.until_ms});
    finding_advise(&finding, "Restart the process. Then take those locks in the same order everywhere.");
    exam_report(exam, &finding);
    return true;
}

/* Before .NET 9, waiting for a monitor has no frame of its own. */
static bool may_wait_for_lock(const struct dumped_thread *thread, const struct placed_stack *placed) {
    return thread->blocked_ns == 0 && placed->is_own && (placed->level == 0 || blocking_of(placed) == BLOCKING_LOCK);
}

static bool is_at(const struct sites *sites, const struct dumped_thread *thread, struct site *site) {
    if (thread == NULL || thread->depth == 0)
        return false;
    struct placed_stack placed = thread_place(sites, thread);
    *site = stack_site(&placed);
    return may_wait_for_lock(thread, &placed);
}

static void follow_suspects(struct search *search, const struct sites *sites, const struct thread_dump *dump) {
    struct site site;
    if (search->dumps == 0) {
        search->newest_ms = search->still_ms = dump_time_ms(dump);
        for (size_t i = 0; i < dump->count && search->suspect_count < MAX_SUSPECTS; i++)
            if (is_at(sites, &dump->threads[i], &site))
                search->suspects[search->suspect_count++] = (struct suspect){dump->threads[i].id, site};
    } else if (search->newest_ms - search->still_ms < LEAST_STILL_MS) {
        size_t kept = 0;
        for (const struct suspect *suspect = search->suspects; suspect < search->suspects + search->suspect_count;
             suspect++)
            if (is_at(sites, thread_dump_find(dump, suspect->thread), &site) && site.line == suspect->site.line &&
                strcmp(site.method, suspect->site.method) == 0)
                search->suspects[kept++] = *suspect;
        search->suspect_count = kept;
        search->still_ms = dump_time_ms(dump);
    }
}

static bool look_at(void *context, struct thread_dump *dump) {
    struct search *search = context;
    struct sites sites;
    if (sites_open(&sites, dump->names)) {
        search->is_proven = report_cycle(search, &sites, dump);
        follow_suspects(search, &sites, dump);
    }
    sites_close(&sites);
    return !search->is_proven && ++search->dumps < MAX_DUMPS;
}

/* Only for a brief recording: a daemon has heard most waits begin, and a thread in a native call looks the same. */
static void report_suspects(const struct search *search) {
    struct exam *exam = search->exam;
    struct period period = {search->still_ms, search->newest_ms};
    struct stretch stretch = chart_stretch(&exam->chart, period.since_ms, period.until_ms);
    if (search->suspect_count < 2 || period.until_ms - period.since_ms < LEAST_STILL_MS ||
        !(chart_mean(&exam->chart, stretch, VITAL_CPU) < IDLE_CORES) || !exam->is_brief)
        return;
    struct finding finding = exam_finding(exam, FINDING_DEADLOCK, period);
    finding.is_suspected = true;
    finding.explains = EXPLAINED;
    finding_blame(&finding, &search->suspects[0].site);
    finding_link(&finding, PROFILE_WALL, period);
    finding_say(&finding, "%zu threads did not move in %s, and seem to wait for locks, among them %s and %s.",
                search->suspect_count, text_of_ms((double)(period.until_ms - period.since_ms)).text,
                site_text(&search->suspects[0].site).text, site_text(&search->suspects[1].site).text);
    for (size_t i = 0; i < MIN(search->suspect_count, MAX_LISTED); i++)
        finding_show(&finding, "Thread %u stayed in %s.", search->suspects[i].thread,
                     site_text(&search->suspects[i].site).text);
    finding_advise(&finding, "Their waits began before dotprof listened, so the locks' owners are not known. Check "
                             "whether each holds a lock that another needs; `syncblk` in dotnet-dump tells.");
    exam_report(exam, &finding);
}

void rule_deadlock(struct exam *exam) {
    struct search search = {.exam = exam};
    exam_visit_dumps(exam, DUMP_ALL_THREADS, (struct period){exam->chart.start_ms, exam->until_ms}, look_at, &search);
    if (!search.is_proven)
        report_suspects(&search);
}
