#include "daemon/profile/vitals_report.h"

#include "base/macros.h"

#include <stdlib.h>

/* A reading after a gap does not stand for the gap. */
#define LONGEST_WEIGHT_MS (1.5 * (double)VITALS_INTERVAL_NS / (double)NS_PER_MS)

static void add_to_trend(struct vital_summary *summary, struct series_point reading, int64_t since_ms,
                         int64_t until_ms) {
    double share = ((double)reading.at - (double)since_ms) / MAX((double)until_ms - (double)since_ms, 1);
    unsigned step = (unsigned)CLAMP(share * VITAL_TREND_STEPS, 0, VITAL_TREND_STEPS - 1);
    if ((summary->trend_known >> step & 1) == 0 || reading.value > summary->trend[step])
        summary->trend[step] = (float)reading.value;
    summary->trend_known |= UINT32_C(1) << step;
}

void vital_summary_add(struct vital_summary *summary, struct series_point reading, int64_t since_ms, int64_t until_ms) {
    bool is_first = summary->count++ == 0;
    if (is_first || reading.value < summary->min)
        summary->min = reading.value;
    if (is_first || reading.value > summary->max) {
        summary->max = reading.value;
        summary->max_at_ms = reading.at;
    }
    double weight = is_first ? 0 : CLAMP((double)reading.at - (double)summary->last_at_ms, 1, LONGEST_WEIGHT_MS);
    if (is_first)
        summary->first = reading.value;
    if (summary->count == 2) { /* the first is taken to stand for as long as the second */
        summary->weighted_sum = weight * summary->first;
        summary->weight = weight;
    }
    summary->weighted_sum += weight * reading.value;
    summary->weight += weight;
    summary->last = reading.value;
    summary->last_at_ms = reading.at;
    add_to_trend(summary, reading, since_ms, until_ms);
}

double vital_summary_mean(const struct vital_summary *summary) {
    return summary->weight > 0 ? CLAMP(summary->weighted_sum / summary->weight, summary->min, summary->max)
                               : summary->last;
}

void vitals_report_free(struct vitals_report *report) {
    for (size_t i = 0; i < report->service_count; i++) {
        free(report->services[i].processes);
        series_set_free(&report->services[i].requests);
    }
    free(report->services);
    *report = (struct vitals_report){0};
}
