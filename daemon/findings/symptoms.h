/* Symptoms: what the readings of one moment say, beside the usual ones. Pure. The daemon starts its captures by them,
 * and the rules find their episodes by them. A symptom is no finding: it says where to look. */
#ifndef DOTPROF_FINDINGS_SYMPTOMS_H
#define DOTPROF_FINDINGS_SYMPTOMS_H

#include "config/settings.h"
#include "daemon/profile/chart.h"

typedef bool symptom(const struct readings *now, const struct readings *usual, const struct thresholds *thresholds);

symptom symptom_cpu_grew, symptom_core_saturated, symptom_throttled, symptom_gc, symptom_exceptions, symptom_contention,
    symptom_starvation, symptom_requests_pile_up;

/* What a process would use on an idle machine. Threads that wake often wait too, so the waiting counts only so far. */
double cores_wanted(double cores, double waiting_threads);

/* Takes in a moment without the symptom. The usual follows a fall at once, since a process is at its worst when it
 * starts, and a rise within minutes, since load comes and goes. */
void usual_learn(struct readings *usual, const struct readings *now, int64_t step_ms);

/* How long a route's requests usually take. All zeros knows nothing. */
struct route_norm {
    float count;
    float p50_ms;
    float p90_ms;
};

enum route_pace { ROUTE_IS_USUAL, ROUTE_IS_SLOW, ROUTE_IS_SLOWER };

/* ROUTE_IS_SLOW is for one that has no norm to be slower than. The norm learns from a span that is usual. */
enum route_pace route_judge(struct route_norm *norm, const struct route_span *span,
                            const struct thresholds *thresholds);

#endif
