#include "daemon/findings/ranking.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"
#include "daemon/profile/amount.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SLACK_MS 35000 /* some rules know time only by the window */
#define TOUCHING_MS 2000
#define HANDOVER_MS 10000 /* two readings of the vitals */
#define RESTART_GAP_MS 600000

enum { RESTARTS_IN_A_LOOP = 3 };

static int64_t shared_ms(const struct finding *cause, const struct finding *effect, int64_t slack_ms) {
    return MIN(cause->until_ms + slack_ms, effect->until_ms) - MAX(cause->since_ms - slack_ms, effect->since_ms);
}

/* Threads that spin for a lock take CPU, but only in the method that waits. */
static bool may_explain(const struct finding *cause, const struct finding *effect) {
    if (cause->kind == FINDING_CONTENTION && effect->kind == FINDING_CPU)
        return strcmp(cause->site.method, effect->site.method) == 0;
    return cause->kind != effect->kind && ((cause->explains & FINDING_BIT(effect->kind)) != 0 ||
                                           (effect->explained_by & FINDING_BIT(cause->kind)) != 0);
}

/* What ends as another thing begins is not its effect. An exit is told with what led up to it. */
static bool came_before(const struct finding *cause, const struct finding *effect) {
    return cause->kind != FINDING_EXIT && effect->since_ms < cause->since_ms - HANDOVER_MS &&
           effect->until_ms <= cause->since_ms + HANDOVER_MS && effect->until_ms < cause->until_ms - HANDOVER_MS;
}

static bool brings_about(const struct finding *cause, const struct finding *effect) {
    return may_explain(cause, effect) && !came_before(cause, effect) && shared_ms(cause, effect, TOUCHING_MS) >= 0 &&
           2 * shared_ms(cause, effect, SLACK_MS) >= effect->until_ms - effect->since_ms;
}

/* Where causes form a chain, its first link takes them all. Of two that explain each other, the heavier stays. */
static struct finding *cause_of(const struct findings *findings, const struct finding *effect) {
    struct finding *found = NULL;
    for (struct finding *cause = findings->items; cause < findings->items + findings->count; cause++)
        if (brings_about(cause, effect) && !(brings_about(effect, cause) && effect->weight >= cause->weight) &&
            (found == NULL || cause->weight > found->weight))
            found = cause;
    return found;
}

static struct finding *first_cause_of(const struct findings *findings, struct finding *effect) {
    struct finding *cause = effect;
    for (size_t links = 0; links < findings->count; links++) {
        struct finding *earlier = cause_of(findings, cause);
        if (earlier == NULL)
            return cause;
        cause = earlier;
    }
    return effect; /* a circle, in which all stay */
}

/* Where requests wait is told by their cause, so the first sentence is enough. */
static int told_length(const struct finding *effect) {
    bool is_of_requests = effect->kind == FINDING_SLOW_REQUESTS || effect->kind == FINDING_STUCK_REQUESTS;
    const char *end = is_of_requests ? strstr(effect->summary, ". ") : NULL;
    return (int)(end != NULL ? (size_t)(end - effect->summary) + 1 : strlen(effect->summary));
}

void ranking_absorb_effects(struct findings *findings) {
    for (size_t i = 0; i < findings->count; i++) {
        struct finding *effect = &findings->items[i];
        struct finding *cause = first_cause_of(findings, effect);
        if (cause == effect)
            continue;
        effect->occurrences = 0;
        if ((cause->told & FINDING_BIT(effect->kind)) == 0 && strstr(cause->summary, effect->summary) == NULL)
            finding_show(cause, "It also brought %s: %.*s", finding_kind_info(effect->kind)->title, told_length(effect),
                         effect->summary);
        cause->told |= FINDING_BIT(effect->kind);
    }
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].occurrences > 0)
            memmove(&findings->items[kept++], &findings->items[i], sizeof *findings->items);
    findings->count = kept;
}

static double weight_of(const struct finding *finding) {
    double minutes = (double)(finding->until_ms - finding->since_ms) / 60000;
    return finding->weight * (1 + log10(1 + minutes)) * (finding->is_suspected ? 0.7 : 1) * (finding->is_open ? 2 : 1);
}

static bool has_same_cause(const struct finding *a, const struct finding *b) {
    if (a->kind != b->kind || strcmp(a->service, b->service) != 0)
        return false;
    if (a->kind == FINDING_EXIT)
        return b->until_ms - a->last_ms <= RESTART_GAP_MS && a->first_ms - b->until_ms <= RESTART_GAP_MS;
    return a->pid == b->pid && a->instance == b->instance && strcmp(a->site.method, b->site.method) == 0;
}

static bool tells_more(const struct finding *a, const struct finding *b) {
    if (a->is_only_for_loop != b->is_only_for_loop)
        return b->is_only_for_loop;
    if (a->site.is_own != b->site.is_own)
        return a->site.is_own;
    return a->is_open != b->is_open ? a->is_open : weight_of(a) >= weight_of(b);
}

static void merge(struct finding *into, const struct finding *other) {
    bool is_same_time =
        into->kind != FINDING_EXIT && other->since_ms < into->last_ms && into->first_ms < other->until_ms;
    unsigned occurrences = into->occurrences + !is_same_time;
    int64_t first_ms = MIN(into->first_ms, other->since_ms);
    int64_t last_ms = MAX(into->last_ms, other->until_ms);
    bool is_open = into->is_open || other->is_open;
    if (tells_more(other, into))
        *into = *other;
    into->occurrences = occurrences;
    into->first_ms = first_ms;
    into->last_ms = last_ms;
    into->is_open = is_open;
}

bool ranking_add(struct findings *all, const struct finding *finding) {
    struct finding *lightest = NULL;
    for (size_t i = 0; i < all->count; i++) {
        struct finding *other = &all->items[i];
        if (has_same_cause(other, finding)) {
            merge(other, finding);
            return true;
        }
        lightest = lightest == NULL || tells_more(lightest, other) ? other : lightest;
    }
    bool is_full = lightest != NULL && all->count == RANKING_MAX_FINDINGS;
    if (!is_full && !ARRAY_RESERVE(all->items, all->capacity, all->count + 1))
        return false;
    struct finding *place = is_full ? lightest : &all->items[all->count++];
    if (!is_full || tells_more(finding, lightest)) {
        *place = *finding;
        place->first_ms = finding->since_ms;
        place->last_ms = finding->until_ms;
    }
    return true;
}

static void tell_repeats(struct finding *finding) {
    if (finding->kind == FINDING_EXIT && finding->occurrences >= RESTARTS_IN_A_LOOP) {
        char one[sizeof finding->summary];
        memcpy(one, finding->summary, sizeof one);
        finding->summary[0] = '\0';
        finding_say(finding, "A restart loop: %u processes failed within %s. This is one of them. %s",
                    finding->occurrences, units_duration((finding->last_ms - finding->first_ms) * NS_PER_MS).text, one);
        finding->since_ms = finding->first_ms;
        finding->until_ms = finding->last_ms;
        finding->weight = finding_kind_info(FINDING_EXIT)->weight;
        finding->is_only_for_loop = false;
    } else if (finding->occurrences > 1) {
        finding->evidence_count = MIN(finding->evidence_count, FINDING_MAX_EVIDENCE - 1);
        finding->evidence[finding->evidence_count][0] = '\0';
        finding_show(finding, "It happened %u times or more, from %s to %s.", finding->occurrences,
                     amount_time_text(finding->first_ms * NS_PER_MS).text,
                     amount_time_text(finding->last_ms * NS_PER_MS).text);
    }
}

static int by_weight(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    double more = weight_of(b) - weight_of(a);
    return more != 0 ? (more > 0) - (more < 0) : (b->until_ms > a->until_ms) - (b->until_ms < a->until_ms);
}

void ranking_sort(struct findings *all) {
    if (all->count > 1)
        qsort(all->items, all->count, sizeof *all->items, by_weight);
}

void ranking_finish(struct findings *all) {
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        tell_repeats(&all->items[i]);
        if (!all->items[i].is_only_for_loop)
            memmove(&all->items[kept++], &all->items[i], sizeof *all->items);
    }
    all->count = kept;
    ranking_sort(all);
}
