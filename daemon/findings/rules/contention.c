/* Much waiting for locks, and the line that waits. */
#include "daemon/findings/blocking.h"
#include "daemon/findings/exam.h"

#define LEAST_MS 10000

/* With wait_handles, the profile also has the waits of idle threads. */
static bool is_for_lock(const struct placed_stack *placed, const void *context) {
    (void)context;
    enum blocking blocking = blocking_of(placed);
    return blocking == BLOCKING_LOCK || blocking == BLOCKING_UNKNOWN;
}

static void judge(struct exam *exam, const struct episode *episode) {
    struct comparison_of_sites sites =
        exam_compare(exam, PROFILE_LOCKS, episode->calm, episode->worst, is_for_lock, NULL);
    const struct culprit *culprit = &sites.culprit;
    double waiters = sites.total / NS_PER_SECOND;
    bool is_of_warm_up = !culprit->site.is_own && chart_mean(&exam->chart, episode->stretch, VITAL_JIT) > 0.1;
    if (waiters < exam->thresholds->lock_share || culprit->share == 0 || is_of_warm_up)
        return;
    struct finding finding = exam_finding(exam, FINDING_CONTENTION, episode->period);
    finding.explains = FINDING_BIT(FINDING_SLOW_REQUESTS) | FINDING_BIT(FINDING_STUCK_REQUESTS);
    finding.delayed_threads = waiters;
    finding_blame(&finding, &culprit->site);
    finding_link(&finding, PROFILE_LOCKS, episode->worst);
    finding_say(&finding, "On average %.1f threads waited for a lock, %.1f of them in %s.", waiters,
                culprit->amount / NS_PER_SECOND, site_text(&culprit->site).text);
    finding_show_caller(&finding, culprit);
    if (sites.has_base)
        finding_show(&finding, "Before, %.2f threads did.", sites.base_total / NS_PER_SECOND);
    double waits = chart_mean(&exam->chart, episode->stretch, VITAL_LOCK_WAITS);
    if (waits > 0)
        finding_show(&finding, "The runtime counted %.1f waits a second.", waits);
    finding_advise(&finding,
                   "Do less while holding that lock, and no I/O. Or split it, or use a concurrent collection.");
    exam_report(exam, &finding);
}

void rule_contention(struct exam *exam) {
    exam_episodes(exam, &(struct episode_search){symptom_contention, CHART_LOCK_WAITERS, LEAST_MS, judge});
}
