/* The cgroup's CPU quota holds the process back. */
#include "daemon/findings/exam.h"

#include <math.h>

#define LEAST_MS 15000
#define WARM_UP_JIT_SHARE 0.3

static void judge(struct exam *exam, const struct episode *episode) {
    const struct chart *chart = &exam->chart;
    double cores = chart_mean(chart, episode->stretch, VITAL_CPU);
    double limit = chart_min(chart, episode->stretch, VITAL_CPU_LIMIT);
    double waiting = chart_mean(chart, episode->stretch, VITAL_CPU_WAIT);
    bool is_bystander = cores < limit / 10 && !(waiting > 0.05); /* idle, in a group that another fills */
    if (is_bystander ||
        (chart_mean(chart, episode->stretch, VITAL_JIT) > WARM_UP_JIT_SHARE * (cores + fmax(waiting, 0)) &&
         episode->period.since_ms * NS_PER_MS - exam->life->started_unix_ns < NS_PER_MINUTE))
        return;
    struct finding finding = exam_finding(exam, FINDING_THROTTLED, episode->period);
    finding.explains = FINDING_BIT(FINDING_CPU) | FINDING_BIT(FINDING_GC) | FINDING_BIT(FINDING_CONTENTION) |
                       FINDING_BIT(FINDING_SLOW_REQUESTS) | FINDING_BIT(FINDING_STUCK_REQUESTS);
    finding_say(&finding,
                "Its CPU limit of %s ran out in %.0f%% of the scheduler's periods, and it was stopped for the "
                "rest of each.",
                vital_text(VITAL_CPU_LIMIT, limit).text,
                100 * chart_mean(chart, episode->stretch, VITAL_THROTTLED_SHARE));
    finding_show(&finding, "It used %s, and the limit held its group back for %s each second.",
                 vital_text(VITAL_CPU, cores).text,
                 text_of_ms(1000 * chart_mean(chart, episode->stretch, VITAL_THROTTLED_TIME)).text);
    struct comparison_of_sites sites = exam_compare(exam, PROFILE_CPU, episode->calm, episode->worst, NULL, NULL);
    if (sites.has_profile)
        finding_link(&finding, PROFILE_CPU, episode->worst);
    if (sites.culprit.site.is_own && sites.culprit.share >= 0.5) {
        finding_blame(&finding, &sites.culprit.site);
        finding_show(&finding, "%.0f%% of %s is in %s.", 100 * sites.culprit.share,
                     sites.has_base ? "the added CPU time" : "its CPU time", site_text(&sites.culprit.site).text);
    }
    finding_advise(&finding, "Raise or remove the CPU limit, or do less work.");
    exam_report(exam, &finding);
}

void rule_throttled(struct exam *exam) {
    exam_episodes(exam, &(struct episode_search){symptom_throttled, VITAL_THROTTLED_SHARE, LEAST_MS, judge});
}
