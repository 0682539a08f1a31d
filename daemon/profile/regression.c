#include "daemon/profile/regression.h"

#include "base/error.h"
#include "base/macros.h"
#include "daemon/profile/inlining.h"
#include "daemon/profile/moved_work.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The most by which a machine is taken to have been slower in one run. */
#define MOST_SLOWDOWN 1.25

/* One method in both profiles, with the scaled amount that a sample of it stands for in each. */
struct pair {
    struct measure before;
    struct measure after;
    double before_step;
    double after_step;
};

static double step_of(struct measure measure) {
    return measure.variance > 0 ? measure.variance / measure.amount : 0;
}

static struct pair pair_of(const struct measured *base, const struct measured *now, uint32_t frame) {
    uint32_t twin = measured_twin(now, frame, base);
    struct pair pair = {twin != 0 ? base->methods[twin] : (struct measure){0}, .after = now->methods[frame]};
    pair.before_step = step_of(pair.before);
    pair.after_step = pair.after.variance > 0 ? step_of(pair.after) : pair.after.amount;
    double to_base = base->scale / now->scale;
    if (measured_is_waiting_time(now->profile)) { /* a few waits say little about how long one can be */
        pair.after_step = fmax(pair.after_step, pair.before_step / to_base);
        pair.before_step = pair.after_step * to_base;
    } else if (pair.before_step == 0) {
        pair.before_step = base->total.variance > 0 ? step_of(base->total) : pair.after_step * to_base;
    }
    return pair;
}

/* If the method had grown by just `factor`, its samples would fall on either side like tosses of a biased coin. The
 * chance that as many fall on the later side is then at most exp(-evidence), however few they are (Chernoff's bound).
 */
static double evidence(const struct pair *pair, double factor) {
    double before = pair->before.amount / pair->before_step;
    double after = pair->after.amount / pair->after_step;
    double odds = factor * pair->before_step / pair->after_step;
    double expected_before = (before + after) / (1 + odds);
    double expected_after = expected_before * odds;
    if (after <= expected_after)
        return 0;
    return after * log(after / expected_after) + (before > 0 ? before * log(before / expected_before) : 0);
}

static double relative_variance(struct measure measure) {
    return measure.amount > 0 ? measure.variance / (measure.amount * measure.amount) : 0;
}

/* How much slower the machine may have been, going by all other code. Where that has fewer samples than the method,
 * the difference in their errors counts for the method. */
static double slowdown(const struct measured *base, const struct measured *now, const struct pair *pair) {
    if (profile_type_info(profile_get_type(now->profile))->unit != UNIT_NANOSECONDS)
        return 1;
    struct measure before = {base->total.amount - pair->before.amount, base->total.variance - pair->before.variance};
    struct measure after = {now->total.amount - pair->after.amount, now->total.variance - pair->after.variance};
    if (before.amount <= 0 || after.amount <= 0)
        return MOST_SLOWDOWN;
    double doubt = relative_variance(before) + relative_variance(after) - relative_variance(pair->before) -
                   relative_variance(pair->after);
    double factor = after.amount / before.amount * exp(2 * sqrt(fmax(doubt, 0)));
    return CLAMP(factor, 1, MOST_SLOWDOWN);
}

/* Bursts can miss or hit a peak, which moves all methods at once. */
static double burst_factor(const struct measured *base, const struct measured *now, double bar) {
    const struct measured *sides[] = {base, now};
    double variance = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(sides); i++) {
        const struct profile *profile = sides[i]->profile;
        variance += pow((double)profile_get_info(profile)->error / fmax((double)profile_total_value(profile), 1), 2);
    }
    return 1 + sqrt(2 * bar * variance);
}

/* The runtime's own work and the markers are in brackets. */
static bool is_judged(const struct measured *now, uint32_t frame) {
    return now->methods[frame].amount > 0 && profile_frame_name(now->profile, frame)[0] != '[';
}

/* The methods with enough samples to pass the margin if all fell on the later side. They share the false alarms. */
static size_t count_contenders(const struct measured *base, const struct measured *now, double margin) {
    size_t count = 0;
    for (uint32_t frame = 0; frame < profile_frame_count(now->profile); frame++) {
        struct pair pair = pair_of(base, now, frame);
        count += is_judged(now, frame) &&
                 pair.after.amount + pair.before.amount * pair.after_step / pair.before_step > margin;
    }
    return count;
}

/* `moved` may have come to the method from others. */
static enum growth_verdict judge(const struct measured *base, const struct measured *now, struct pair pair,
                                 double moved, double margin, double bar) {
    double bursts = burst_factor(base, now, bar);
    if (evidence(&pair, bursts) <= bar)
        return GROWTH_CHANCE;
    double slower = slowdown(base, now, &pair);
    if (pair.after.amount - pair.before.amount * slower <= margin || evidence(&pair, bursts * slower) <= bar)
        return GROWTH_MACHINE;
    pair.before.amount += moved;
    if (pair.after.amount - pair.before.amount * slower <= margin || evidence(&pair, bursts * slower) <= bar)
        return GROWTH_MOVED;
    return GROWTH_REGRESSION;
}

static int compare_growths(const void *left, const void *right) {
    const struct growth *a = left;
    const struct growth *b = right;
    double difference = (b->after - b->before) - (a->after - a->before);
    int order = (b->verdict == GROWTH_REGRESSION) - (a->verdict == GROWTH_REGRESSION);
    return order != 0 ? order : difference != 0 ? (difference > 0) - (difference < 0) : strcmp(a->name, b->name);
}

static int list_growths(const struct measured *base, const struct measured *now, const double *moved,
                        struct regression_rule rule, struct growths *growths, struct error *err) {
    double margin = rule.share * base->total.amount;
    size_t contenders = count_contenders(base, now, margin);
    double bar = log(fmax((double)contenders, 1) / rule.false_alarms);
    growths->base_total = base->total.amount;
    growths->rows = calloc(profile_frame_count(now->profile), sizeof *growths->rows);
    if (growths->rows == NULL)
        return error_out_of_memory(err);
    for (uint32_t frame = 0; frame < profile_frame_count(now->profile); frame++) {
        struct pair pair = pair_of(base, now, frame);
        if (!is_judged(now, frame) || pair.after.amount - pair.before.amount <= margin)
            continue;
        struct growth row = {strdup(profile_frame_name(now->profile, frame)), pair.before.amount, pair.after.amount,
                             judge(base, now, pair, moved[frame], margin, bar)};
        if (row.name == NULL)
            return error_out_of_memory(err);
        growths->rows[growths->count++] = row;
        growths->regressions += row.verdict == GROWTH_REGRESSION;
    }
    qsort(growths->rows, growths->count, sizeof *growths->rows, compare_growths);
    return 0;
}

int regression_find(const struct profile *base, const struct profile *profile, struct regression_rule rule,
                    struct growths *growths, struct error *err) {
    *growths = (struct growths){0};
    struct comparison compared;
    struct measured before = {0}, after = {0};
    int rc = comparison_open(&compared, base, profile, err);
    if (rc == 0)
        rc = measured_open(&before, compared.base, err);
    if (rc == 0)
        rc = measured_open(&after, compared.profile, err);
    double *moved = rc == 0 ? moved_work_find(&before, &after) : NULL;
    if (rc == 0)
        rc = moved != NULL ? list_growths(&before, &after, moved, rule, growths, err) : error_out_of_memory(err);
    free(moved);
    measured_close(&before);
    measured_close(&after);
    comparison_close(&compared);
    return rc;
}

void growths_free(struct growths *growths) {
    for (size_t i = 0; i < growths->count; i++)
        free(growths->rows[i].name);
    free(growths->rows);
    *growths = (struct growths){0};
}
