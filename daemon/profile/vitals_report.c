#include "daemon/profile/vitals_report.h"

#include "base/macros.h"

#include <stdlib.h>

static unsigned step_at(double at_ms, int64_t since_ms, int64_t until_ms) {
    double share = (at_ms - (double)since_ms) / MAX((double)until_ms - (double)since_ms, 1);
    return (unsigned)CLAMP(share * VITAL_TREND_STEPS, 0, VITAL_TREND_STEPS - 1);
}

/* The steps between two readings are the later one's. */
static void add_to_trend(struct vital_summary *summary, double value, unsigned first, unsigned last) {
    for (unsigned step = first; step <= last; step++) {
        bool is_known = (summary->trend_known >> step & 1) != 0;
        if (!is_known || (step == last && value > summary->trend[step]))
            summary->trend[step] = (float)value;
        summary->trend_known |= UINT32_C(1) << step;
    }
}

void vital_summary_add(struct vital_summary *summary, struct series_point reading, int64_t since_ms, int64_t until_ms) {
    bool is_first = summary->count++ == 0;
    if (is_first || reading.value < summary->min)
        summary->min = reading.value;
    if (is_first || reading.value > summary->max) {
        summary->max = reading.value;
        summary->max_at_ms = reading.at;
    }
    double elapsed_ms = (double)reading.at - (double)(is_first ? since_ms : summary->last_at_ms);
    double weight =
        elapsed_ms <= VITALS_GAP_MS ? MAX(elapsed_ms, 1) : VITALS_INTERVAL_MS; /* it does not stand for a gap */
    if (summary->count == 2 && weight < summary->weight) { /* only now is it known how often they come */
        summary->weighted_sum = weight * summary->last;
        summary->weight = weight;
    }
    summary->weighted_sum += weight * reading.value;
    summary->weight += weight;
    summary->last = reading.value;
    summary->last_at_ms = reading.at;
    add_to_trend(summary, reading.value, step_at((double)reading.at - weight, since_ms, until_ms),
                 step_at((double)reading.at, since_ms, until_ms));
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
