/* A crash or a kill for memory, and what led up to it. It runs after the other rules, and draws on their findings. */
#include "base/text.h"
#include "daemon/findings/exam.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#define LAST_MS 60000
#define CALM_MS 300000
#define SHELL_SIGNAL_BASE 128

static int signal_of(const struct process_exit *exit) {
    return exit->kind == EXIT_KIND_EXITED && exit->code > SHELL_SIGNAL_BASE ? exit->code - SHELL_SIGNAL_BASE
                                                                            : exit->signal;
}

static bool was_asked_to_stop(const struct process_exit *exit) {
    int signal = signal_of(exit);
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

static void tell_memory(const struct exam *exam, struct finding *finding) {
    const struct chart *chart = &exam->chart;
    struct stretch last = chart_stretch(chart, exam->until_ms - LAST_MS, exam->until_ms);
    double resident = chart_max(chart, last, VITAL_RESIDENT);
    if (resident > 0)
        finding_show(
            finding, "In its last minute, its resident memory went from %s to %s, of which the GC had up to %s.",
            text_of_bytes(chart_min(chart, last, VITAL_RESIDENT)).text, text_of_bytes(resident).text,
            text_of_bytes(fmax(chart_max(chart, last, VITAL_COMMITTED), chart_max(chart, last, VITAL_HEAP))).text);
    double limit = chart_max(chart, last, VITAL_MEMORY_LIMIT);
    if (limit > 0)
        finding_show(finding, "Its memory limit was %s.", text_of_bytes(limit).text);
}

/* A leak that ends in want of memory is the same incident. */
static void take_leak(struct exam *exam, struct finding *finding) {
    for (size_t i = 0; i < exam->findings.count; i++) {
        const struct finding *leak = &exam->findings.items[i];
        if ((leak->kind != FINDING_MANAGED_LEAK && leak->kind != FINDING_NATIVE_LEAK) ||
            leak->until_ms < exam->until_ms - LAST_MS)
            continue;
        finding->since_ms = leak->since_ms;
        finding->explains = ~0U;
        finding_blame(finding, &leak->site);
        finding_say(finding, " %s", leak->summary);
        finding_advise(finding, "%s",
                       leak->site.is_own && leak->kind == FINDING_NATIVE_LEAK
                           ? leak->remedy
                           : "It leaked. Once its successor has grown, `dotprof diagnose TARGET -d 1m --snapshot` "
                             "looks for the cause.");
        if (leak->has_profile)
            finding_link(finding, leak->profile_type, (struct period){leak->profile_since_ms, leak->profile_until_ms});
        return;
    }
    finding_advise(finding, "Raise its memory limit, or find what it allocated last.");
    struct period last = {exam->until_ms - LAST_MS / 2, exam->until_ms};
    struct comparison_of_sites sites =
        exam_compare(exam, PROFILE_ALLOC, (struct period){last.since_ms - CALM_MS, last.since_ms}, last, NULL, NULL);
    if (sites.culprit.site.is_own && sites.culprit.share >= 0.5) {
        finding_link(finding, PROFILE_ALLOC, last);
        finding_show(finding, "At the end, %s allocated %s/s.", site_text(&sites.culprit.site).text,
                     text_of_bytes(sites.culprit.amount).text);
    }
}

/* The runtime aborts after an unhandled exception. That one is in the last window, and as a rule in none before. */
static bool tell_last_exception(struct exam *exam, struct finding *finding) {
    struct period last = {exam->until_ms - 1, exam->until_ms};
    struct profile *profile = exam_profile(exam, PROFILE_EXCEPTIONS, last);
    if (profile == NULL)
        return false;
    last.since_ms = profile_get_info(profile)->start_ns / NS_PER_MS;
    struct profile *base =
        exam_base_profile(exam, PROFILE_EXCEPTIONS, (struct period){last.since_ms - CALM_MS, last.since_ms});
    struct tally tally = {0};
    tally_add_profile(&tally, profile, false, NULL, NULL);
    tally_add_profile(&tally, base, true, NULL, NULL);
    struct culprit culprit = tally_newcomer(&tally);
    tally_free(&tally);
    profile_free(profile);
    profile_free(base);
    if (culprit.share == 0 || !text_starts_with(culprit.leaf, "throw "))
        return false;
    finding_blame(finding, &culprit.site);
    finding_link(finding, PROFILE_EXCEPTIONS, last);
    finding_say(finding, " Just before, %s threw %s for the first time, which probably went unhandled.",
                site_text(&culprit.site).text, culprit.leaf + strlen("throw "));
    return strstr(culprit.leaf, "OutOfMemory") != NULL;
}

static void tell_lead_up(const struct exam *exam, struct finding *finding) {
    for (size_t i = 0; i < exam->findings.count && finding->explains == 0; i++) {
        const struct finding *earlier = &exam->findings.items[i];
        if (earlier->until_ms >= exam->until_ms - LAST_MS)
            finding_show(finding, "Before it ended, it had %s: %s", finding_kind_info(earlier->kind)->title,
                         earlier->summary);
    }
}

void rule_exit(struct exam *exam) {
    const struct process_life *life = exam->life;
    const struct process_exit *exit = &life->exit;
    if (!process_exit_is_failure(exit) || was_asked_to_stop(exit))
        return;
    int64_t at_ms = exit->at_unix_ns / NS_PER_MS;
    struct finding finding = exam_finding(exam, FINDING_EXIT, (struct period){at_ms, at_ms});
    finding.is_only_for_loop = exit->kind == EXIT_KIND_KILLED; /* whoever kills a process knows why */
    finding.is_suspected = exit->kind == EXIT_KIND_BROKE_OFF;  /* a crash, or such a kill */
    if (exit->kind == EXIT_KIND_EXITED && exit->code < SHELL_SIGNAL_BASE)
        finding.weight /= 15;
    finding_say(&finding, "It %s", process_exit_text(exit).text);
    if (life->started_unix_ns != 0)
        finding_say(&finding, ", after %s", units_duration(exit->at_unix_ns - life->started_unix_ns).text);
    finding_say(&finding, ".");
    bool may_have_thrown =
        signal_of(exit) == SIGABRT || signal_of(exit) == SIGSEGV || exit->kind == EXIT_KIND_BROKE_OFF;
    bool lacked_memory = exit->kind == EXIT_KIND_OUT_OF_MEMORY;
    if (may_have_thrown && exam->chart.count > 0)
        lacked_memory = tell_last_exception(exam, &finding);
    if (lacked_memory) {
        tell_memory(exam, &finding);
        take_leak(exam, &finding);
    } else {
        finding_advise(&finding, "Its standard error or the journal has the reason. DOTNET_DbgEnableMiniDump=1 keeps a "
                                 "dump of the next crash.");
    }
    tell_lead_up(exam, &finding);
    exam_report(exam, &finding);
}
