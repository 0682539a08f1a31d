#include "daemon/findings/leaks.h"

#include "base/macros.h"

#define LEAST_MS 35000
#define CERTAIN_MS 600000
#define BASE_MS 120000

bool leak_find(const struct exam *exam, int channel, int only_with, struct growth *growth) {
    int64_t least_ms = exam->is_brief ? MIN(LEAST_MS, (exam->until_ms - exam->since_ms) / 2) : LEAST_MS;
    return growth_find(&exam->chart,
                       &(struct growth_search){channel, only_with, least_ms, (double)exam->thresholds->leak_bytes},
                       growth);
}

struct finding leak_finding(const struct exam *exam, enum finding_kind kind, const struct growth *growth) {
    struct period period = exam_period(exam, growth->stretch);
    struct finding finding = exam_finding(exam, kind, period);
    double span_ms = (double)MAX(period.until_ms - period.since_ms, 1);
    double per_ms = (growth->to_bytes - growth->from_bytes) / span_ms;
    finding.is_suspected = span_ms < CERTAIN_MS;
    finding_show(&finding, "That is %s a minute, for %s.%s", text_of_bytes(60000 * per_ms).text,
                 text_of_ms(span_ms).text,
                 finding.is_suspected ? " So short a growth could also be a cache that is still filling." : "");
    const float *last = exam->chart.steps[growth->stretch.end - 1].values;
    double left_bytes = last[VITAL_MEMORY_LIMIT] - last[VITAL_GROUP_MEMORY];
    if (left_bytes > 0 && exam->life->exit.kind == EXIT_KIND_NONE)
        finding_show(&finding, "At that pace, it reaches its limit of %s in %s.",
                     text_of_bytes(last[VITAL_MEMORY_LIMIT]).text, text_of_ms(left_bytes / per_ms).text);
    return finding;
}

struct comparison_of_sites leak_compare(struct exam *exam, enum profile_type type, const struct finding *finding,
                                        stack_test *wanted) {
    return exam_compare(exam, type, (struct period){finding->since_ms - BASE_MS, finding->since_ms},
                        (struct period){finding->since_ms, exam->until_ms}, wanted, NULL);
}
