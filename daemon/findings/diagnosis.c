#include "daemon/findings/diagnosis.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/findings/exam.h"
#include "daemon/findings/ranking.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/vitals_report.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define LEAD_IN_NS NS_PER_HOUR /* to learn what is usual, and how long a symptom has lasted */
#define OPEN_SLACK_MS 45000
#define FRESH_EXIT_MS 600000

enum { MAX_PROCESSES = 1000, ALWAYS = -1, WITH_ROUTES = -2 };

/* In the order in which they run. */
static const struct {
    enum finding_kind kind;
    rule *examine;
    int needs; /* a channel, or one of the two above */
} RULES[] = {
    {FINDING_CPU, rule_cpu, VITAL_CPU},
    {FINDING_THROTTLED, rule_throttled, VITAL_CPU},
    {FINDING_GC, rule_gc, VITAL_PAUSE},
    {FINDING_EXCEPTIONS, rule_exceptions, VITAL_EXCEPTIONS},
    {FINDING_CONTENTION, rule_contention, CHART_LOCK_WAITERS},
    {FINDING_DEADLOCK, rule_deadlock, CHART_LOCK_WAITERS},
    {FINDING_STARVATION, rule_starvation, VITAL_POOL_THREADS},
    {FINDING_SLOW_REQUESTS, rule_slow_requests, WITH_ROUTES},
    {FINDING_STUCK_REQUESTS, rule_stuck_requests, WITH_ROUTES},
    {FINDING_MANAGED_LEAK, rule_managed_leak, VITAL_COLLECTIONS},
    {FINDING_NATIVE_LEAK, rule_native_leak, CHART_OUTSIDE_HEAP},
    {FINDING_EXIT, rule_exit, ALWAYS},
};

struct making {
    struct store *store;
    const struct diagnosis_order *order;
    struct text_list own_code;
    struct diagnosis *diagnosis;
    unsigned checked; /* kinds, in any process */
    size_t omitted;
    size_t killed;
    size_t crowded_out;
};

void diagnosis_note(struct diagnosis *diagnosis, const char *format, ...) {
    if (diagnosis->note_count == DIAGNOSIS_MAX_NOTES)
        return;
    char *note = diagnosis->notes[diagnosis->note_count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, FINDING_SENTENCE_SIZE, format, arguments);
    va_end(arguments);
    text_clean(note);
}

static bool can_check(const struct chart *chart, int needs) {
    if (needs == WITH_ROUTES)
        return chart->route_count > 0;
    return needs == ALWAYS || !isnan(chart_max(chart, (struct stretch){0, chart->count}, needs));
}

static void read_chart(const struct making *making, const struct process_vitals *process, struct exam *exam) {
    struct store_range range = {process->life.process.service, process->since_ns, process->until_ns,
                                .process = &process->life.process};
    int64_t step_ms = making->order->step_ms != 0 ? making->order->step_ms : (int64_t)VITALS_INTERVAL_MS;
    exam->chart.step_ms = step_ms;
    if (process->until_ns == 0)
        return;
    if (chart_open(&exam->chart, range.since_ns / NS_PER_MS, range.until_ns / NS_PER_MS, step_ms))
        (void)store_read_chart(making->store, &range, &exam->chart, &exam->error);
    else
        error_out_of_memory(&exam->error);
}

static bool is_open(const struct making *making, const struct exam *exam, const struct finding *finding) {
    int64_t age_ms = making->order->now_ns / NS_PER_MS - finding->until_ms;
    if (finding->kind == FINDING_EXIT)
        return age_ms < FRESH_EXIT_MS;
    int64_t window_ms = making->order->settings->window_ns / NS_PER_MS;
    return exam->life->exit.kind == EXIT_KIND_NONE && exam->until_ms - finding->until_ms < OPEN_SLACK_MS / 3 &&
           age_ms < window_ms + 2 * (int64_t)OPEN_SLACK_MS;
}

static void count_in(struct making *making, const struct exam *exam, int64_t since_ms) {
    struct diagnosis *diagnosis = making->diagnosis;
    since_ms = MIN(MAX(since_ms, exam->since_ms), exam->until_ms);
    diagnosis->since_ms = diagnosis->processes++ == 0 ? since_ms : MIN(diagnosis->since_ms, since_ms);
    diagnosis->until_ms = MAX(diagnosis->until_ms, exam->until_ms);
    making->killed += exam->life->exit.kind == EXIT_KIND_KILLED;
}

static int examine(struct making *making, const struct process_vitals *process, struct error *err) {
    const struct diagnosis_order *order = making->order;
    const struct process_life *life = &process->life;
    int64_t until_ns = process->until_ns != 0 ? process->until_ns : MAX(life->exit.at_unix_ns, life->seen_unix_ns);
    if (MAX(until_ns, life->exit.at_unix_ns) < order->range.since_ns)
        return 0;
    struct exam exam = {making->store,
                        &order->settings->thresholds,
                        &making->own_code,
                        order->limit_bytes,
                        order->is_brief,
                        life,
                        order->range.since_ns / NS_PER_MS,
                        .until_ms = until_ns / NS_PER_MS};
    count_in(making, &exam, (process->until_ns != 0 ? process->since_ns : life->seen_unix_ns) / NS_PER_MS);
    read_chart(making, process, &exam);
    for (size_t i = 0; i < ARRAY_LENGTH(RULES) && exam.error.code == 0; i++) {
        if (!can_check(&exam.chart, RULES[i].needs))
            continue;
        making->checked |= FINDING_BIT(RULES[i].kind);
        RULES[i].examine(&exam);
    }
    making->crowded_out += exam.crowded_out;
    ranking_absorb_effects(&exam.findings);
    for (size_t i = 0; i < exam.findings.count && exam.error.code == 0; i++) {
        exam.findings.items[i].is_open = is_open(making, &exam, &exam.findings.items[i]);
        if (!ranking_add(&making->diagnosis->findings, &exam.findings.items[i]))
            error_out_of_memory(&exam.error);
    }
    findings_free(&exam.findings);
    chart_close(&exam.chart);
    *err = exam.error;
    return err->code;
}

static void list_kinds(unsigned kinds, struct buffer *list) {
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if ((kinds & FINDING_BIT(kind)) != 0)
            buffer_printf(list, "%s%s",
                          list->size == 0            ? ""
                          : kinds >> (kind + 1) == 0 ? " and "
                                                     : ", ",
                          finding_kind_info(kind)->title);
}

static void note_what_was_checked(const struct making *making) {
    struct diagnosis *diagnosis = making->diagnosis;
    struct buffer checked = {0}, unchecked = {0};
    list_kinds(making->checked, &checked);
    list_kinds(~making->checked & (FINDING_BIT(FINDING_KIND_COUNT) - 1), &unchecked);
    diagnosis_note(diagnosis, "Checked %zu %s from %s to %s, for %s.", diagnosis->processes,
                   diagnosis->processes == 1 ? "process" : "processes",
                   amount_time_text(diagnosis->since_ms * NS_PER_MS).text,
                   amount_time_text(diagnosis->until_ms * NS_PER_MS).text, buffer_text(&checked));
    if (unchecked.size > 0)
        diagnosis_note(diagnosis, "Not checked, since no such readings or requests were recorded: %s.",
                       buffer_text(&unchecked));
    if (making->killed > 0)
        diagnosis_note(diagnosis,
                       "%zu ended by a signal from outside. SIGKILL is a finding only if it repeats; `dotprof vitals` "
                       "lists the ends.",
                       making->killed);
    if (making->crowded_out > 0)
        diagnosis_note(
            diagnosis,
            "The machine was overloaded at times, and threads waited for a core. Delays which that alone explains "
            "are left out: %zu. `dotprof vitals` shows when.",
            making->crowded_out);
    if (making->omitted > 0)
        diagnosis_note(diagnosis, "%zu earlier processes were left out. Ask for a shorter range, or for one service.",
                       making->omitted);
    buffer_free(&checked);
    buffer_free(&unchecked);
}

int diagnosis_make(struct store *store, const struct diagnosis_order *order, struct diagnosis *diagnosis,
                   struct error *err) {
    *diagnosis = (struct diagnosis){0};
    struct making making = {store, order, setting_list_texts(&order->settings->own_code), .diagnosis = diagnosis};
    struct store_range range = order->range;
    range.since_ns = MAX(range.since_ns, LEAD_IN_NS) - LEAD_IN_NS;
    struct vitals_report lives;
    int code = store_read_lives(store, &range, MAX_PROCESSES, &lives, err);
    for (size_t i = 0; code == 0 && i < lives.service_count; i++) {
        making.omitted += lives.services[i].omitted;
        for (size_t k = 0; code == 0 && k < lives.services[i].process_count; k++)
            code = examine(&making, &lives.services[i].processes[k], err);
    }
    vitals_report_free(&lives);
    ranking_finish(&diagnosis->findings);
    if (diagnosis->processes > 0)
        note_what_was_checked(&making);
    return code;
}

void diagnosis_free(struct diagnosis *diagnosis) {
    findings_free(&diagnosis->findings);
}
