/* A storm of exceptions, and the line that first throws them. */
#include "base/text.h"
#include "daemon/findings/exam.h"

#include <math.h>
#include <string.h>

#define LEAST_MS 15000
#define THROW_SECONDS 10e-6 /* at least */
#define FEW_OF_REQUESTS 0.05
#define HEAVY_FACTOR 10 /* of the threshold: a storm whatever the load */

static bool tells_of_waiting(const char *type) {
    return strstr(type, "Canceled") != NULL || strstr(type, "Timeout") != NULL;
}

static void judge(struct exam *exam, const struct episode *episode) {
    const struct chart *chart = &exam->chart;
    double counted = chart_mean(chart, episode->stretch, VITAL_EXCEPTIONS);
    struct comparison_of_sites sites =
        exam_compare(exam, PROFILE_EXCEPTIONS, episode->calm, episode->worst, NULL, NULL);
    double thrown = sites.has_profile ? sites.total : counted; /* the runtime also counts each rethrow */
    double threshold = exam->thresholds->exceptions_per_second;
    bool is_few = thrown < FEW_OF_REQUESTS * chart_mean(chart, episode->stretch, VITAL_REQUESTS);
    if (thrown < threshold / 4 || (is_few && thrown < HEAVY_FACTOR * threshold))
        return;
    struct finding finding = exam_finding(exam, FINDING_EXCEPTIONS, episode->period);
    const struct culprit *culprit = &sites.culprit;
    finding_say(&finding, "It threw %s exceptions a second.", text_of_count(thrown).text);
    if (!isnan(episode->usual.values[VITAL_EXCEPTIONS]))
        finding_show(&finding, "With rethrows, the runtime counted %s a second, against %s before.",
                     text_of_count(counted).text, text_of_count(episode->usual.values[VITAL_EXCEPTIONS]).text);
    if (culprit->share > 0 && text_starts_with(culprit->leaf, "throw ")) {
        finding_blame(&finding, &culprit->site);
        finding_link(&finding, PROFILE_EXCEPTIONS, episode->worst);
        finding_say(&finding, " %.0f%% of %s came from %s, as %s.", 100 * culprit->share,
                    sites.has_base ? "the rise" : "them", site_text(&culprit->site).text,
                    culprit->leaf + strlen("throw "));
        finding_show_caller(&finding, culprit);
    }
    double errors = chart_mean(chart, episode->stretch, VITAL_REQUEST_ERRORS);
    if (errors > 0)
        finding_show(&finding, "Requests failed at %s.", vital_text(VITAL_REQUEST_ERRORS, errors).text);
    if (tells_of_waiting(culprit->leaf) || !culprit->site.is_own)
        finding.explained_by = FINDING_BIT(FINDING_SLOW_REQUESTS) | FINDING_BIT(FINDING_STUCK_REQUESTS) |
                               FINDING_BIT(FINDING_STARVATION) | FINDING_BIT(FINDING_DEADLOCK);
    else
        finding.explains = FINDING_BIT(FINDING_SLOW_REQUESTS);
    if (counted * THROW_SECONDS >= chart_mean(chart, episode->stretch, VITAL_CPU) / 20)
        finding.explains |= FINDING_BIT(FINDING_CPU);
    finding_advise(&finding, "Fix what makes it fail. Where failure is normal, test first, as with TryParse or "
                             "TryGetValue, and let retries wait.");
    exam_report(exam, &finding);
}

void rule_exceptions(struct exam *exam) {
    exam_episodes(exam, &(struct episode_search){symptom_exceptions, VITAL_EXCEPTIONS, LEAST_MS, judge});
}
