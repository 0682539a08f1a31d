/* Far more CPU than before, or a core kept busy, by one method of the user's. More of everything is load. */
#include "daemon/findings/exam.h"

#include <math.h>

#define LEAST_MS 15000
#define LEAST_SHARE 0.5
#define BUSY_CORES 0.75
#define NOTICEABLE_CORES 0.02
#define WITHOUT_LOAD_CORES 0.4 /* nothing tells a worker's busy hour from a fault, so it takes more */
#define SERVING_ITEMS 100.0    /* of the pool, a second */
#define MOST_UNSAMPLED 0.85

static double cores_of(double ns_per_second) {
    return ns_per_second / NS_PER_SECOND;
}

struct evidence {
    struct comparison_of_sites sites;
    double unsampled; /* the share of the CPU time that `sites` leaves out */
};

static bool names_cause(const struct culprit *culprit) {
    return culprit->site.is_own && culprit->share >= LEAST_SHARE;
}

static bool is_sampled(const struct placed_stack *placed, const void *context) {
    (void)context;
    return !stack_has_frame(placed, 1, PROFILE_FRAME_NOT_SAMPLED);
}

/* Short bursts can miss most of a load that comes in lumps. Then the part that they saw is judged by itself. */
static struct evidence find_evidence(struct exam *exam, struct period calm, struct period worst) {
    struct comparison_of_sites all = exam_compare(exam, PROFILE_CPU, calm, worst, NULL, NULL);
    if (names_cause(&all.culprit) || all.total == 0)
        return (struct evidence){.sites = all};
    struct comparison_of_sites sampled = exam_compare(exam, PROFILE_CPU, calm, worst, is_sampled, NULL);
    double unsampled = 1 - sampled.total / all.total;
    return unsampled <= MOST_UNSAMPLED ? (struct evidence){sampled, unsampled} : (struct evidence){.sites = all};
}

static struct finding blame(struct exam *exam, const struct episode *episode, const struct evidence *evidence) {
    const struct culprit *culprit = &evidence->sites.culprit;
    struct finding finding = exam_finding(exam, FINDING_CPU, episode->period);
    finding.explains = FINDING_BIT(FINDING_SLOW_REQUESTS) | FINDING_BIT(FINDING_STUCK_REQUESTS);
    finding_blame(&finding, &culprit->site);
    finding_link(&finding, PROFILE_CPU, episode->worst);
    double per_request = chart_mean(&exam->chart, episode->stretch, CHART_CPU_PER_REQUEST);
    double usual = episode->usual.values[CHART_CPU_PER_REQUEST];
    if (per_request > usual)
        finding_show(&finding, "Each request took %s of CPU time, against %s before.",
                     text_of_ms(1000 * per_request).text, text_of_ms(1000 * usual).text);
    finding_show(&finding, "That method took %s, with what it calls in the framework.",
                 vital_text(VITAL_CPU, cores_of(culprit->amount)).text);
    if (evidence->unsampled > 0)
        finding_show(&finding, "%.0f%% of the CPU time was not sampled. That method's figures are of the rest.",
                     100 * evidence->unsampled);
    return finding;
}

static void report(struct exam *exam, struct finding *finding, const struct evidence *evidence) {
    finding->is_suspected |= evidence->unsampled > 0;
    exam_report(exam, finding);
}

static bool outgrew_the_rest(const struct comparison_of_sites *sites) {
    const struct culprit *culprit = &sites->culprit;
    double least = NOTICEABLE_CORES * NS_PER_SECOND;
    double rest = fmax(sites->total - culprit->amount, least) / fmax(sites->base_total - culprit->base, least);
    return culprit->amount / fmax(culprit->base, least) >= 2 * fmax(rest, 1);
}

static bool pool_work_explains(const struct exam *exam, const struct episode *episode, double cores) {
    const float *usual = episode->usual.values;
    return usual[VITAL_POOL_ITEMS] >= 1 &&
           chart_mean(&exam->chart, episode->stretch, VITAL_POOL_ITEMS) / usual[VITAL_POOL_ITEMS] >=
               cores / usual[VITAL_CPU] / 2;
}

/* A server with a protocol of its own has no requests to count. Its load shows as work items of the pool. */
static bool has_begun_to_serve(const struct exam *exam, const struct episode *episode) {
    return isnan(chart_mean(&exam->chart, episode->stretch, CHART_CPU_PER_REQUEST)) &&
           chart_mean(&exam->chart, episode->stretch, VITAL_POOL_ITEMS) >= SERVING_ITEMS &&
           !(episode->usual.values[VITAL_POOL_ITEMS] >= SERVING_ITEMS);
}

static void judge_growth(struct exam *exam, const struct episode *episode) {
    double cores = chart_mean(&exam->chart, episode->stretch, VITAL_CPU);
    bool knows_load = !isnan(chart_mean(&exam->chart, episode->stretch, CHART_CPU_PER_REQUEST));
    if (!knows_load && (cores < WITHOUT_LOAD_CORES || pool_work_explains(exam, episode, cores)))
        return;
    struct evidence evidence = find_evidence(exam, episode->calm, episode->worst);
    struct comparison_of_sites sites = evidence.sites;
    if (!names_cause(&sites.culprit) || (sites.has_base && !outgrew_the_rest(&sites)))
        return;
    struct finding finding = blame(exam, episode, &evidence);
    finding.is_suspected = (!knows_load && cores < BUSY_CORES) || has_begun_to_serve(exam, episode);
    finding_say(&finding, "CPU use rose from %s to %s. %.0f%% of %s is in %s.",
                vital_text(VITAL_CPU, episode->usual.values[VITAL_CPU]).text, vital_text(VITAL_CPU, cores).text,
                100 * sites.culprit.share, sites.has_base ? "the rise" : "it", site_text(&sites.culprit.site).text);
    finding_advise(&finding, finding.is_suspected
                                 ? "Check whether it had more work to do. If not, look at what that line does."
                                 : "Look at what that line does, and at what changed in its input just then.");
    report(exam, &finding, &evidence);
}

static void judge_saturation(struct exam *exam, const struct episode *episode) {
    const struct chart *chart = &exam->chart;
    double per_request = chart_mean(chart, episode->stretch, CHART_CPU_PER_REQUEST);
    double cores = chart_mean(chart, episode->stretch, VITAL_CPU);
    bool was_serving = isnan(per_request) && episode->usual.values[VITAL_POOL_ITEMS] >= SERVING_ITEMS;
    if (per_request < 1.5 * episode->usual.values[CHART_CPU_PER_REQUEST] ||
        (was_serving && pool_work_explains(exam, episode, cores)))
        return;
    struct evidence evidence = find_evidence(exam, (struct period){0}, episode->worst);
    struct comparison_of_sites sites = evidence.sites;
    double wanted_cores = cores_wanted(cores, chart_mean(chart, episode->stretch, VITAL_CPU_WAIT));
    if (!names_cause(&sites.culprit) || sites.culprit.share * wanted_cores < BUSY_CORES)
        return;
    struct finding finding = blame(exam, episode, &evidence);
    finding.is_suspected = (!isnan(per_request) && isnan(episode->usual.values[CHART_CPU_PER_REQUEST])) ||
                           has_begun_to_serve(exam, episode);
    finding.weight *= 0.9; /* the growth of the same method says more */
    finding_say(&finding, "%s kept a core busy: it is %.0f%% of the %s that the process used.",
                site_text(&sites.culprit.site).text, 100 * sites.culprit.share, vital_text(VITAL_CPU, cores).text);
    finding_advise(&finding, finding.is_suspected
                                 ? "There is no calmer time to compare with. Check whether the load explains it."
                                 : "Unless that is its job, look for a loop that does not end or does not wait.");
    report(exam, &finding, &evidence);
}

void rule_cpu(struct exam *exam) {
    exam_episodes(exam, &(struct episode_search){symptom_cpu_grew, VITAL_CPU, LEAST_MS, judge_growth});
    exam_episodes(exam, &(struct episode_search){symptom_core_saturated, VITAL_CPU, LEAST_MS, judge_saturation});
}
