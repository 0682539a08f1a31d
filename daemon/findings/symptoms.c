#include "daemon/findings/symptoms.h"

#include "base/macros.h"

#include <math.h>

#define BRIEF_REQUEST_SECONDS 0.02
#define FALL_MS 10000.0 /* these two are the time constants of the usual */
#define RISE_MS 120000.0

#define NOTABLE_CORES 0.15
#define WHOLE_CORE 0.85 /* a thread that never waits still loses some time to others */
#define FULL_COLLECTIONS_PER_SECOND 1.0

enum { ROUTE_LEAST_COUNT = 3, ROUTE_NORM_COUNT = 10, ROUTE_TAIL_COUNT = 20, ROUTE_SLOWER_FACTOR = 3 };

static double or_zero(float value) {
    return isnan(value) ? 0 : value;
}

/* More requests explain more CPU. */
static bool load_explains_cpu(const float *now, const float *usual) {
    return !isnan(now[CHART_CPU_PER_REQUEST]) && !(now[CHART_CPU_PER_REQUEST] >= 1.5 * usual[CHART_CPU_PER_REQUEST]);
}

bool symptom_cpu_grew(const struct readings *now, const struct readings *usual, const struct thresholds *thresholds) {
    (void)thresholds;
    double before = usual->values[VITAL_CPU];
    return now->values[VITAL_CPU] >= before + CLAMP(before, NOTABLE_CORES, WHOLE_CORE) &&
           !load_explains_cpu(now->values, usual->values);
}

double cores_wanted(double cores, double waiting_threads) {
    return cores + fmin(fmax(waiting_threads, 0), 3 * cores);
}

bool symptom_core_saturated(const struct readings *now, const struct readings *usual,
                            const struct thresholds *thresholds) {
    (void)usual;
    (void)thresholds;
    return cores_wanted(now->values[VITAL_CPU], now->values[VITAL_CPU_WAIT]) >= WHOLE_CORE;
}

bool symptom_throttled(const struct readings *now, const struct readings *usual, const struct thresholds *thresholds) {
    (void)usual;
    return now->values[VITAL_THROTTLED_SHARE] >= thresholds->throttled_share;
}

/* Full collections in the background take cores rather than pauses. */
bool symptom_gc(const struct readings *now, const struct readings *usual, const struct thresholds *thresholds) {
    (void)usual;
    const float *values = now->values;
    return values[VITAL_PAUSE] >= thresholds->gc_share ||
           values[VITAL_LONGEST_PAUSE] >= clock_seconds(thresholds->gc_pause_ns) ||
           (values[VITAL_FULL_COLLECTIONS] >= FULL_COLLECTIONS_PER_SECOND &&
            values[VITAL_PAUSE] >= thresholds->gc_share / 5);
}

bool symptom_exceptions(const struct readings *now, const struct readings *usual, const struct thresholds *thresholds) {
    (void)usual;
    return now->values[VITAL_EXCEPTIONS] >= (double)thresholds->exceptions_per_second;
}

bool symptom_contention(const struct readings *now, const struct readings *usual, const struct thresholds *thresholds) {
    (void)usual;
    return now->values[CHART_LOCK_WAITERS] >= thresholds->lock_share;
}

bool symptom_starvation(const struct readings *now, const struct readings *usual, const struct thresholds *thresholds) {
    enum { NOTABLE_THREADS = 6 };
    const float *values = now->values;
    bool is_sluggish = vital_pool_is_sluggish(values[VITAL_POOL_ITEMS], values[VITAL_POOL_THREADS]);
    double usual_threads =
        isnan(usual->values[VITAL_POOL_THREADS]) ? NOTABLE_THREADS : usual->values[VITAL_POOL_THREADS];
    bool has_grown =
        values[VITAL_POOL_THREADS] >= usual_threads + NOTABLE_THREADS / 2.0; /* one blocked call adds one */
    return (values[VITAL_POOL_STARVATIONS] > 0 && has_grown) ||
           (is_sluggish && (values[VITAL_POOL_QUEUE] >= (double)thresholds->pool_queue ||
                            values[VITAL_POOL_THREADS] >= 1.5 * usual_threads + NOTABLE_THREADS));
}

/* The number in flight varies by about its square root. Divided by the rate it is their mean time, and a crowd that
 * passes in a few milliseconds has only been waiting for a core. */
bool symptom_requests_pile_up(const struct readings *now, const struct readings *usual,
                              const struct thresholds *thresholds) {
    (void)thresholds;
    double before = or_zero(usual->values[VITAL_IN_FLIGHT]);
    double passing = or_zero(now->values[VITAL_REQUESTS]) * BRIEF_REQUEST_SECONDS;
    return now->values[VITAL_IN_FLIGHT] >= fmax(2 * before + 3 * sqrt(before) + 3, passing);
}

void usual_learn(struct readings *usual, const struct readings *now, int64_t step_ms) {
    double fall = fmin((double)step_ms / FALL_MS, 1);
    double rise = fmin((double)step_ms / RISE_MS, 1);
    for (int channel = 0; channel < CHART_CHANNELS; channel++) {
        float *value = &usual->values[channel];
        double change = now->values[channel] - *value;
        if (isnan(*value))
            *value = now->values[channel];
        else if (!isnan(change))
            *value += (float)(change * (change < 0 ? fall : rise));
    }
}

static bool is_slower(double now_ms, double usual_ms, double notable_ms) {
    return now_ms >= ROUTE_SLOWER_FACTOR * usual_ms && now_ms - usual_ms >= notable_ms;
}

static float follow(float usual, float now, bool is_first) {
    return is_first ? now : usual + (now - usual) / (now < usual ? 1.25F : 5);
}

enum route_pace route_judge(struct route_norm *norm, const struct route_span *span,
                            const struct thresholds *thresholds) {
    double slow_ms = (double)thresholds->slow_request_ns / NS_PER_MS;
    bool has_norm = norm->count >= ROUTE_NORM_COUNT;
    if (has_norm && (is_slower(span->p50_ms, norm->p50_ms, slow_ms / 5) ||
                     (span->count >= ROUTE_TAIL_COUNT && is_slower(span->p90_ms, norm->p90_ms, slow_ms / 2))))
        return span->count >= ROUTE_LEAST_COUNT ? ROUTE_IS_SLOWER : ROUTE_IS_USUAL;
    if (!has_norm && span->p50_ms >= slow_ms)
        return span->count >= ROUTE_LEAST_COUNT ? ROUTE_IS_SLOW : ROUTE_IS_USUAL;
    if (span->count > 0)
        *norm = (struct route_norm){norm->count + span->count, follow(norm->p50_ms, span->p50_ms, norm->count == 0),
                                    follow(norm->p90_ms, span->p90_ms, norm->count == 0)};
    return ROUTE_IS_USUAL;
}
