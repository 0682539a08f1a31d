/* Much time in the GC's pauses, or a long one, and what brings the collections about. */
#include "daemon/findings/exam.h"
#include "daemon/profile/thread_dump.h"

#include <math.h>
#include <string.h>

#define LEAST_MS 15000
#define LARGE_OBJECT_BYTES 85000
#define LEAST_SHARE 0.3

enum { MAX_DUMPS = 16 };

struct callers {
    struct tally tally;
    int dumps;
};

static bool tally_callers(void *context, struct thread_dump *dump) {
    struct callers *callers = context;
    struct sites sites;
    bool is_open = sites_open(&sites, dump->names);
    for (const struct dumped_thread *thread = dump->threads; is_open && thread < dump->threads + dump->count;
         thread++) {
        if (thread->depth == 0)
            continue;
        struct placed_stack placed = thread_place(&sites, thread);
        tally_add(&callers->tally, &placed, 1);
    }
    sites_close(&sites);
    return ++callers->dumps < MAX_DUMPS;
}

/* The workstation GC collects on the caller's thread. */
static bool is_in_cpu_profile(struct exam *exam, const struct episode *episode, const struct site *caller) {
    struct comparison_of_sites cpu = exam_compare(exam, PROFILE_CPU, episode->calm, episode->worst, NULL, NULL);
    return strcmp(cpu.culprit.site.method, caller->method) == 0;
}

static void explain_induced(struct exam *exam, const struct episode *episode, struct finding *finding) {
    struct callers callers = {0};
    struct period period = {episode->worst.since_ms - (int64_t)VITALS_INTERVAL_MS, episode->worst.until_ms};
    exam_visit_dumps(exam, DUMP_GC_CALLERS, period, tally_callers, &callers);
    struct culprit culprit = tally_culprit(&callers.tally);
    tally_free(&callers.tally);
    finding_blame(finding, &culprit.site);
    if (culprit.site.is_own && is_in_cpu_profile(exam, episode, &culprit.site))
        finding_link(finding, PROFILE_CPU, episode->worst);
    if (culprit.share > 0) {
        finding_say(finding, " %s forces them, with GC.Collect.", site_text(&culprit.site).text);
        finding_advise(finding, "Remove that call: the GC knows when to collect.");
    } else {
        finding_say(finding, " They were forced, and by no managed code that was seen.");
        finding_advise(finding, "A heap dump or a snapshot does that. If none was taken, look for GC.Collect.");
    }
}

static bool is_large(const struct placed_stack *placed, const void *context) {
    (void)context;
    return placed->stack.value / LARGE_OBJECT_BYTES >= placed->stack.count;
}

static void explain_allocation(struct exam *exam, const struct episode *episode, bool of_large,
                               struct finding *finding) {
    struct comparison_of_sites sites =
        exam_compare(exam, PROFILE_ALLOC, episode->calm, episode->worst, of_large ? is_large : NULL, NULL);
    const struct culprit *culprit = &sites.culprit;
    if (sites.has_profile)
        finding_link(finding, PROFILE_ALLOC, episode->worst);
    if (of_large)
        finding_say(finding, " Large objects bring on full collections.");
    if (culprit->site.is_own && culprit->share >= LEAST_SHARE) {
        finding_blame(finding, &culprit->site);
        finding_say(finding, " %s allocates %s/s%s.", site_text(&culprit->site).text,
                    text_of_bytes(culprit->amount).text, of_large ? " of them" : "");
        finding_show(finding, "That is %.0f%% of %s, most of all as `%s`.", 100 * culprit->share,
                     sites.has_base ? "what was added" : "all", culprit->leaf);
    }
    finding_advise(finding, of_large ? "Reuse those buffers, as with ArrayPool<T>, or keep each under 85,000 bytes."
                                     : "Allocate less, or keep the objects for less time: a pause lasts longer the "
                                       "more objects survive it.");
}

static void explain(struct exam *exam, const struct episode *episode, struct finding *finding) {
    const struct chart *chart = &exam->chart;
    struct stretch stretch = episode->stretch;
    double full = chart_mean(chart, stretch, VITAL_FULL_COLLECTIONS);
    double all = chart_mean(chart, stretch, VITAL_COLLECTIONS);
    double induced = chart_mean(chart, stretch, VITAL_GC_INDUCED);
    double for_large = chart_mean(chart, stretch, VITAL_GC_FOR_LARGE);
    bool mostly_large =
        chart_mean(chart, stretch, VITAL_LARGE_ALLOCATED) > chart_mean(chart, stretch, VITAL_ALLOCATED) / 2;
    if (induced > 0 && induced >= full / 2 && (full > 0 || induced >= all / 2))
        explain_induced(exam, episode, finding);
    else
        explain_allocation(exam, episode, (for_large > 0 && for_large >= full / 2) || mostly_large, finding);
    if (chart_mean(chart, stretch, VITAL_GC_FOR_LOW_MEMORY) > all / 4)
        finding_advise(finding, " The GC was short of memory, so a higher limit would help too.");
}

static void judge(struct exam *exam, const struct episode *episode) {
    const struct chart *chart = &exam->chart;
    struct stretch stretch = episode->stretch;
    double longest = chart_max(chart, stretch, VITAL_LONGEST_PAUSE);
    int64_t least_ms = exam->is_brief ? (exam->until_ms - exam->since_ms) / 3 : LEAST_MS;
    if (episode->shown_ms < least_ms && !(longest >= clock_seconds(exam->thresholds->gc_pause_ns)))
        return;
    struct finding finding = exam_finding(exam, FINDING_GC, episode->period);
    finding.explains = FINDING_BIT(FINDING_CPU) | FINDING_BIT(FINDING_SLOW_REQUESTS) | FINDING_BIT(FINDING_CONTENTION);
    finding_say(&finding, "Collections stopped it for %.0f%% of the time, and for up to %s at once.",
                100 * fmin(chart_mean(chart, stretch, VITAL_PAUSE), 1), text_of_ms(1000 * longest).text);
    double seconds = (double)(episode->period.until_ms - episode->period.since_ms) / 1000;
    finding_show(&finding, "Collections: %s, of which %s in generation 2. The heap was up to %s.",
                 text_of_count(seconds * chart_mean(chart, stretch, VITAL_COLLECTIONS)).text,
                 text_of_count(seconds * chart_mean(chart, stretch, VITAL_FULL_COLLECTIONS)).text,
                 text_of_bytes(chart_max(chart, stretch, VITAL_HEAP)).text);
    if (episode->shown_ms < least_ms) { /* one long pause */
        finding.weight *= 0.6;
        finding.delayed_threads = chart_mean(chart, stretch, VITAL_PAUSE);
    }
    explain(exam, episode, &finding);
    exam_report(exam, &finding);
}

void rule_gc(struct exam *exam) {
    exam_episodes(exam, &(struct episode_search){symptom_gc, VITAL_PAUSE, 1, judge});
}
