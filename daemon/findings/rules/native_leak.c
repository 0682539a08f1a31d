/* Resident memory keeps growing and the heap does not, and the line that first touches it. */
#include "base/macros.h"
#include "daemon/findings/leaks.h"

#include <string.h>

#define LEAST_SHARE 0.4
#define UNPROVEN_FACTOR 3 /* of the threshold: warming up, and the GC touching what it has committed, grow too */

static bool is_no_runtime_work(const struct placed_stack *placed, const void *context) {
    (void)context;
    static const char *const RUNTIME_WORK[] = {"[GC]", "[JIT]", "[compiled code]", "[thread stacks]"};
    for (size_t i = 0; i < ARRAY_LENGTH(RUNTIME_WORK); i++)
        if (stack_has_frame(placed, SIZE_MAX, RUNTIME_WORK[i]))
            return false;
    return true;
}

void rule_native_leak(struct exam *exam) {
    struct growth growth;
    if (!leak_find(exam, CHART_OUTSIDE_HEAP, -1, &growth))
        return;
    const struct chart *chart = &exam->chart;
    double gain = growth.to_bytes - growth.from_bytes;
    double from = chart_min(chart, growth.stretch, VITAL_RESIDENT),
           to = chart_max(chart, growth.stretch, VITAL_RESIDENT);
    struct finding finding = leak_finding(exam, FINDING_NATIVE_LEAK, &growth);
    struct comparison_of_sites sites = leak_compare(exam, PROFILE_NATIVE, &finding, is_no_runtime_work);
    double least_bytes = (double)exam->thresholds->leak_bytes;
    double culprit_gain = sites.culprit.amount - sites.culprit.base;
    bool is_named = sites.culprit.share >= LEAST_SHARE && culprit_gain >= least_bytes / 2;
    bool has_collected = chart_max(chart, growth.stretch, VITAL_COLLECTIONS) > 0;
    bool is_plain =
        gain >= UNPROVEN_FACTOR * least_bytes &&
        (sites.has_profile ? sites.total - sites.base_total >= least_bytes : has_collected || gain > to / 2);
    if (to - from < gain / 2 || (!is_named && !is_plain))
        return;
    finding_say(&finding, "Resident memory grew from %s to %s, %s of that outside the managed heap.",
                text_of_bytes(from).text, text_of_bytes(to).text,
                text_of_bytes(gain < to - from ? gain : to - from).text);
    if (sites.has_profile)
        finding_link(&finding, PROFILE_NATIVE, (struct period){finding.since_ms, exam->until_ms});
    if (is_named && strcmp(sites.culprit.site.method, PROFILE_FRAME_NOT_SAMPLED) != 0) {
        finding_blame(&finding, &sites.culprit.site);
        finding_say(&finding, " %s first touched %s that was never given back.", site_text(&sites.culprit.site).text,
                    text_of_bytes(culprit_gain).text);
        finding_advise(&finding, "Free or dispose what that %s allocates or fills, on every path.",
                       sites.culprit.site.is_own ? "line" : "code");
        finding_explain_foreign(&finding, &sites.culprit.site);
    } else {
        finding.is_suspected = true;
        finding_advise(&finding, "While it grows, `sudo dotprof record %d -t native -d 1m --lines` names the line.",
                       finding.pid);
    }
    exam_report(exam, &finding);
}
