/* The heap keeps growing across full collections. Only `heap` can name the line: `alloc` would blame garbage. */
#include "daemon/findings/leaks.h"

#include <math.h>

#define LEAST_SHARE 0.4

/* Between full collections, any heap grows by its old garbage. */
static double gain_across_full_collections(const struct chart *chart, struct stretch stretch) {
    double first = NAN, last = NAN;
    for (size_t step = stretch.first; step < stretch.end; step++) {
        const float *values = chart->steps[step].values;
        if (!(values[VITAL_FULL_COLLECTIONS] > 0))
            continue;
        last = values[VITAL_HEAP];
        first = isnan(first) ? chart->steps[stretch.first].values[VITAL_HEAP] : first;
    }
    return last - first;
}

void rule_managed_leak(struct exam *exam) {
    struct growth growth;
    if (!leak_find(exam, VITAL_HEAP, VITAL_COLLECTIONS, &growth) ||
        !(gain_across_full_collections(&exam->chart, growth.stretch) >= (growth.to_bytes - growth.from_bytes) / 5))
        return;
    struct finding finding = leak_finding(exam, FINDING_MANAGED_LEAK, &growth);
    finding.explains = FINDING_BIT(FINDING_GC) | FINDING_BIT(FINDING_NATIVE_LEAK);
    finding_say(&finding, "The heap grew from %s to %s, and full collections did not bring it back.",
                text_of_bytes(growth.from_bytes).text, text_of_bytes(growth.to_bytes).text);
    struct comparison_of_sites sites = leak_compare(exam, PROFILE_HEAP, &finding, NULL);
    if (sites.has_profile)
        finding_link(&finding, PROFILE_HEAP, (struct period){finding.since_ms, exam->until_ms});
    if (sites.culprit.site.is_own && sites.culprit.share >= LEAST_SHARE) {
        finding_blame(&finding, &sites.culprit.site);
        finding_say(&finding, " %s allocated %s of what stayed, most of all as `%s`.",
                    site_text(&sites.culprit.site).text, text_of_bytes(sites.culprit.amount - sites.culprit.base).text,
                    sites.culprit.leaf);
    }
    finding_advise(&finding, "While it runs, `dotprof snapshot %d` names what holds the objects.", finding.pid);
    if (!sites.has_profile)
        finding_advise(&finding, " With the type `heap` on, this finding names the line that allocates them.");
    exam_report(exam, &finding);
}
