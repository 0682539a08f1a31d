#include "daemon/findings/exam.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/profile/thread_dump.h"

#include <math.h>
#include <string.h>

#define LONGEST_BREAK_MS 30000
#define EVIDENCE_MS 180000
#define LARGEST_NUMBER 1e15 /* as microseconds too, whose nanoseconds must fit */

#define CROWDED_THREADS 0.5
#define CROWDED_FACTOR 4 /* of the cores used */
#define SLOWED_BY_CROWDING \
    (FINDING_BIT(FINDING_GC) | FINDING_BIT(FINDING_CONTENTION) | FINDING_BIT(FINDING_SLOW_REQUESTS))

enum { MAX_EPISODES = 4, MAX_FINDINGS = 64 };

struct period exam_period(const struct exam *exam, struct stretch stretch) {
    return (struct period){chart_time_ms(&exam->chart, stretch.first),
                           MIN(chart_time_ms(&exam->chart, stretch.end), exam->until_ms)};
}

struct finding exam_finding(const struct exam *exam, enum finding_kind kind, struct period period) {
    return finding_new(kind, &exam->life->process, period.since_ms, period.until_ms);
}

/* Whatever takes time takes longer while threads wait for a core, so the code may be blameless. Returns whether it
 * stands. */
static bool mind_crowding(const struct exam *exam, struct finding *finding) {
    struct stretch stretch = chart_stretch(&exam->chart, finding->since_ms, finding->until_ms);
    double waiting = chart_mean(&exam->chart, stretch, VITAL_CPU_WAIT);
    double cores = chart_mean(&exam->chart, stretch, VITAL_CPU);
    if ((FINDING_BIT(finding->kind) & SLOWED_BY_CROWDING) == 0 ||
        !(waiting >= CROWDED_THREADS && waiting >= CROWDED_FACTOR * cores))
        return true;
    if (finding->delayed_threads > 0 && finding->delayed_threads <= waiting / 2)
        return false;
    char remedy[sizeof finding->remedy];
    memcpy(remedy, finding->remedy, sizeof remedy);
    finding->remedy[0] = '\0';
    finding->is_suspected = true;
    finding_show(finding, "On average %.1f threads waited for a core, while the process used only %s.", waiting,
                 vital_text(VITAL_CPU, cores).text);
    finding_advise(finding, "The machine was overloaded, so first see what else took its CPU. If that is not it: %s",
                   remedy);
    return true;
}

void exam_report(struct exam *exam, const struct finding *finding) {
    struct findings *list = &exam->findings;
    if (finding->until_ms < exam->since_ms || list->count == MAX_FINDINGS)
        return;
    if (!ARRAY_RESERVE(list->items, list->capacity, list->count + 1)) {
        error_out_of_memory(&exam->error);
        return;
    }
    list->items[list->count] = *finding;
    if (mind_crowding(exam, &list->items[list->count]))
        list->count++;
    else
        exam->crowded_out++;
}

/* Episodes */

struct scan {
    const struct exam *exam;
    const struct episode_search *search;
    struct episode open; /* while `shown_ms` is not 0 */
    size_t worst_step;
    size_t calm_step; /* where the episode before ended */
    struct episode kept[MAX_EPISODES];
    size_t count;
};

/* The latest always stays, since it may be going on. */
static void keep(struct scan *scan, const struct episode *episode) {
    size_t shortest = 0;
    for (size_t i = 1; i < scan->count; i++)
        shortest = scan->kept[i].shown_ms < scan->kept[shortest].shown_ms ? i : shortest;
    scan->kept[scan->count < MAX_EPISODES ? scan->count++ : shortest] = *episode;
}

static void end_episode(struct scan *scan) {
    const struct exam *exam = scan->exam;
    struct episode *episode = &scan->open;
    struct period period = episode->period = exam_period(exam, episode->stretch);
    int64_t worst_ms = chart_time_ms(&exam->chart, scan->worst_step);
    episode->worst.since_ms = MAX(period.since_ms, MIN(worst_ms - EVIDENCE_MS / 2, period.until_ms - EVIDENCE_MS));
    episode->worst.until_ms = MIN(period.until_ms, episode->worst.since_ms + EVIDENCE_MS);
    episode->calm = (struct period){MAX(chart_time_ms(&exam->chart, scan->calm_step), period.since_ms - EVIDENCE_MS),
                                    period.since_ms};
    int64_t least_ms = scan->search->least_ms;
    if (exam->is_brief)
        least_ms = MIN(least_ms, (exam->until_ms - exam->since_ms) / 3);
    if (episode->shown_ms >= least_ms) {
        scan->calm_step = episode->stretch.end;
        if (period.until_ms >= exam->since_ms)
            keep(scan, episode);
    }
    episode->shown_ms = 0;
}

static void extend_episode(struct scan *scan, size_t step, const struct readings *usual) {
    const struct chart *chart = &scan->exam->chart;
    int channel = scan->search->channel;
    if (scan->open.shown_ms == 0) {
        scan->open = (struct episode){.stretch.first = step, .usual = *usual};
        scan->worst_step = step;
    }
    bool is_wanted = chart_time_ms(chart, scan->worst_step) >= scan->exam->since_ms;
    if (!is_wanted || chart->steps[step].values[channel] > chart->steps[scan->worst_step].values[channel])
        scan->worst_step = step;
    scan->open.stretch.end = step + 1;
    scan->open.shown_ms += chart->step_ms;
}

void exam_episodes(struct exam *exam, const struct episode_search *search) {
    const struct chart *chart = &exam->chart;
    struct scan scan = {exam, .search = search};
    struct readings usual = readings_none();
    for (size_t step = 0; step < chart->count; step++) {
        if (search->shows(&chart->steps[step], &usual, exam->thresholds)) {
            extend_episode(&scan, step, &usual);
            continue;
        }
        usual_learn(&usual, &chart->steps[step], chart->step_ms);
        int64_t break_ms = (int64_t)(step + 1 - scan.open.stretch.end) * chart->step_ms;
        if (scan.open.shown_ms != 0 && break_ms >= MIN(LONGEST_BREAK_MS, 2 * scan.open.shown_ms))
            end_episode(&scan);
    }
    if (scan.open.shown_ms != 0)
        end_episode(&scan);
    for (size_t i = 0; i < scan.count; i++)
        search->judge(exam, &scan.kept[i]);
}

/* Evidence */

static struct store_range range_of(const struct exam *exam, struct period period) {
    return (struct store_range){exam->life->process.service, period.since_ms * NS_PER_MS, period.until_ms * NS_PER_MS,
                                .process = &exam->life->process};
}

struct profile *exam_profile(struct exam *exam, enum profile_type type, struct period period) {
    struct store_range range = range_of(exam, period);
    struct profile *profile = NULL;
    struct error err;
    if (exam->error.code != 0 || period.until_ms <= period.since_ms)
        return NULL;
    int code = store_read_profile(exam->store, &range, type, exam->limit_bytes, &profile, &err);
    if (code < 0 && code != -ENOENT && code != -ENODATA)
        exam->error = err;
    if (code < 0 || profile_is_unheard(profile)) {
        profile_free(profile);
        return NULL;
    }
    profile_set_own_code(profile, exam->own_code);
    return profile;
}

static int64_t overhang_ms(const struct profile *profile, struct period period) {
    const struct profile_info *info = profile_get_info(profile);
    return (info->start_ns + info->duration_ns) / NS_PER_MS - period.until_ms;
}

/* A window belongs to the period that holds its middle, so moving the end back by its overhang leaves it out. */
struct profile *exam_base_profile(struct exam *exam, enum profile_type type, struct period period) {
    struct profile *profile = exam_profile(exam, type, period);
    if (profile == NULL || overhang_ms(profile, period) <= 0)
        return profile;
    int64_t back_ms = MAX(overhang_ms(profile, period), LONGEST_BREAK_MS / 2);
    profile_free(profile);
    profile = exam_profile(exam, type, (struct period){period.since_ms, period.until_ms - back_ms});
    if (profile == NULL || overhang_ms(profile, period) <= 0)
        return profile;
    profile_free(profile);
    return NULL;
}

struct comparison_of_sites exam_compare(struct exam *exam, enum profile_type type, struct period calm,
                                        struct period worst, stack_test *wanted, const void *context) {
    struct tally tally = {0};
    struct profile *profile = exam_profile(exam, type, worst);
    struct profile *base = profile != NULL ? exam_base_profile(exam, type, calm) : NULL;
    tally_add_profile(&tally, profile, false, wanted, context);
    tally_add_profile(&tally, base, true, wanted, context);
    struct comparison_of_sites result = {profile != NULL, base != NULL, tally_culprit(&tally), tally.total,
                                         tally.base_total};
    tally_free(&tally);
    profile_free(profile);
    profile_free(base);
    return result;
}

struct dump_visit {
    const struct exam *exam;
    store_dump_visitor *visit;
    void *context;
};

static bool visit_with_own_code(void *context, struct thread_dump *dump) {
    const struct dump_visit *visit = context;
    profile_set_own_code(dump->names, visit->exam->own_code);
    return visit->visit(visit->context, dump);
}

void exam_visit_dumps(struct exam *exam, enum dump_kind kind, struct period period, store_dump_visitor *visit,
                      void *context) {
    struct store_range range = range_of(exam, period);
    if (exam->error.code == 0)
        (void)store_visit_dumps(exam->store, &range, kind, visit_with_own_code,
                                &(struct dump_visit){exam, visit, context}, &exam->error);
}

void finding_link(struct finding *finding, enum profile_type type, struct period period) {
    finding->has_profile = true;
    finding->profile_type = type;
    finding->profile_since_ms = period.since_ms;
    finding->profile_until_ms = period.until_ms;
}

void finding_blame(struct finding *finding, const struct site *site) {
    if (site->is_own)
        finding->site = *site;
}

void finding_show_caller(struct finding *finding, const struct culprit *culprit) {
    if (culprit->caller.is_own)
        finding_show(finding, "Most calls of that method come from %s.", site_text(&culprit->caller).text);
}

void finding_explain_foreign(struct finding *finding, const struct site *site) {
    if (site->is_own)
        return;
    finding_show(finding,
                 "No method of yours is on that stack. The JIT may have inlined one into %s. "
                 "MethodImplOptions.NoInlining keeps a method in sight.",
                 text_starts_with(site->method, "lambda_method") ? "that generated code, which runs a request's handler"
                                                                 : "the framework's code");
}

static int64_t whole(double number) {
    return isnan(number) ? 0 : llround(CLAMP(number, -LARGEST_NUMBER, LARGEST_NUMBER));
}

struct units_text text_of_ms(double ms) {
    return units_duration(whole(ms * 1000) * NS_PER_US);
}

struct units_text text_of_bytes(double bytes) {
    return units_bytes(whole(bytes));
}

struct units_text text_of_count(double count) {
    return units_count(whole(count));
}
