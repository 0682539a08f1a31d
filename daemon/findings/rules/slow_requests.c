/* Routes that are slower than before, or slow while the CPU is idle. All that are slow at one time make one finding. */
#include "base/macros.h"
#include "daemon/findings/route_waits.h"

#include <math.h>
#include <stdlib.h>

#define LONGEST_BREAK_MS 60000
#define CALM_MS 180000
#define WARM_UP_JIT 0.15
#define LEAST_COUNT 5

enum { MAX_REPORTS = 8 };

/* One route or host within an episode. */
struct slowness {
    struct route_norm norm;
    double count;
    double added_ms;        /* in all its slow spans */
    struct route_span peak; /* the span that added most */
    double peak_added_ms;
    enum route_pace pace;
};

struct scan {
    struct exam *exam;
    struct slowness *routes;
    struct period period; /* of the open episode; all zeros if there is none */
    int reports;
};

static const struct slowness *worst_of(const struct scan *scan, bool is_outbound, size_t *count) {
    const struct chart *chart = &scan->exam->chart;
    const struct slowness *worst = NULL;
    *count = 0;
    for (size_t route = 0; route < chart->route_count; route++) {
        const struct slowness *slowness = &scan->routes[route];
        if (chart->routes[route].is_outbound != is_outbound || slowness->count < LEAST_COUNT)
            continue;
        ++*count;
        if (worst == NULL || slowness->pace > worst->pace ||
            (slowness->pace == worst->pace && slowness->added_ms > worst->added_ms))
            worst = slowness;
    }
    return worst;
}

static void say_times(struct finding *finding, const char *name, const struct slowness *slowness) {
    bool is_tail = slowness->pace == ROUTE_IS_SLOWER && slowness->peak.p50_ms < 3 * slowness->norm.p50_ms;
    finding_say(finding, is_tail ? "The slowest tenth of %s took %s or more" : "%s took %s at the median", name,
                text_of_ms(is_tail ? slowness->peak.p90_ms : slowness->peak.p50_ms).text);
    if (slowness->pace == ROUTE_IS_SLOWER)
        finding_say(finding, ", against %s before.",
                    text_of_ms(is_tail ? slowness->norm.p90_ms : slowness->norm.p50_ms).text);
    else
        finding_say(finding, ", with little CPU in use.");
}

/* Returns whether calls to a host account for much of it. */
static bool tell_host(const struct scan *scan, const struct slowness *route, struct finding *finding) {
    size_t count;
    const struct slowness *host = worst_of(scan, true, &count);
    if (host == NULL || host->added_ms < route->added_ms / 3)
        return false;
    const char *name = scan->exam->chart.routes[host->peak.route].name;
    finding_say(finding, " Calls to %s were slow too.", name);
    finding_show(finding, "Calls to %s took %s at the median, and a tenth of them %s or more.", name,
                 text_of_ms(host->peak.p50_ms).text, text_of_ms(host->peak.p90_ms).text);
    finding_advise(finding, "Look at %s, and at the way there. Give the call a time-out.", name);
    return true;
}

struct call_load {
    double per_second;
    double at_once;
};

static struct call_load load_on(const struct chart *chart, uint32_t host, struct period period) {
    double count = 0, total_ms = 0;
    for (const struct route_span *span = chart->spans; span < chart->spans + chart->span_count; span++) {
        bool is_within = span->route == host && span->since_ms >= period.since_ms && span->until_ms <= period.until_ms;
        count += is_within ? span->count : 0;
        total_ms += is_within ? span->total_ms : 0;
    }
    double span_ms = (double)MAX(period.until_ms - period.since_ms, 1);
    return (struct call_load){1000 * count / span_ms, total_ms / span_ms};
}

/* Returns whether there were so many more calls to a host that they account for much of it. */
static bool tell_more_calls(const struct scan *scan, double at_once, struct finding *finding) {
    const struct chart *chart = &scan->exam->chart;
    struct period calm = {MAX(scan->period.since_ms - CALM_MS, chart->start_ms), scan->period.since_ms};
    for (uint32_t host = 0; host < chart->route_count && calm.until_ms > calm.since_ms; host++) {
        if (!chart->routes[host].is_outbound)
            continue;
        struct call_load now = load_on(chart, host, scan->period), before = load_on(chart, host, calm);
        if (now.per_second < 3 * before.per_second || now.at_once - before.at_once < at_once / 3)
            continue;
        finding_say(finding, " Calls to %s rose from %.1f to %.1f a second.", chart->routes[host].name,
                    before.per_second, now.per_second);
        finding_advise(finding,
                       "Make fewer calls for each request: ask for many items at once, or run the calls side by side.");
        return true;
    }
    return false;
}

static void advise(const struct route_wait *wait, struct finding *finding) {
    if (!wait->site.is_own)
        finding_advise(finding, "Where they wait was not seen. While it lasts, run `dotprof diagnose %d -d 15s`.",
                       finding->pid);
    else if (wait->is_await)
        finding_advise(finding, "Find out why what that line awaits takes so long.");
    else
        finding_advise(finding, "%s", blocking_remedy(wait->blocking));
}

static void report(struct scan *scan, const struct slowness *route, size_t slow_routes) {
    struct exam *exam = scan->exam;
    const char *name = exam->chart.routes[route->peak.route].name;
    struct stretch stretch = chart_stretch(&exam->chart, scan->period.since_ms, scan->period.until_ms);
    double at_once = route->added_ms / (double)MAX(scan->period.until_ms - scan->period.since_ms, 1);
    double waiting = chart_mean(&exam->chart, stretch, VITAL_CPU_WAIT);
    if (route->pace == ROUTE_IS_SLOW && chart_mean(&exam->chart, stretch, VITAL_CPU) + fmax(waiting, 0) > at_once / 2)
        return;
    struct finding finding = exam_finding(exam, FINDING_SLOW_REQUESTS, scan->period);
    finding.is_suspected = route->pace == ROUTE_IS_SLOW;
    finding.delayed_threads = slow_routes > 1 ? at_once : 0;
    say_times(&finding, name, route);
    finding_show(&finding, "%s requests were affected%s.", text_of_count(route->count).text,
                 finding.is_suspected ? ", and there is no faster time to compare with" : "");
    if (slow_routes > 1)
        finding_show(&finding, "%zu other %s slow at the same time.", slow_routes - 1,
                     slow_routes > 2 ? "routes were" : "route was");
    struct route_wait wait = route_wait_find(exam, name, scan->period, at_once / 4);
    route_wait_tell(&wait, &finding);
    if (!tell_host(scan, route, &finding) && !tell_more_calls(scan, at_once, &finding))
        advise(&wait, &finding);
    exam_report(exam, &finding);
    scan->reports++;
}

static void end_episode(struct scan *scan, bool is_last) {
    size_t count;
    const struct slowness *route = worst_of(scan, false, &count);
    if (route != NULL && scan->period.until_ms >= scan->exam->since_ms && (is_last || scan->reports < MAX_REPORTS))
        report(scan, route, count);
    for (size_t i = 0; i < scan->exam->chart.route_count; i++)
        scan->routes[i] = (struct slowness){.norm = scan->routes[i].norm};
    scan->period = (struct period){0};
}

static void add_slow_span(struct scan *scan, const struct route_span *span, enum route_pace pace) {
    struct slowness *slowness = &scan->routes[span->route];
    double added_ms = fmax(span->total_ms - span->count * slowness->norm.p50_ms, 0);
    slowness->pace = MAX(slowness->pace, pace);
    slowness->count += span->count;
    slowness->added_ms += added_ms;
    if (added_ms >= slowness->peak_added_ms) {
        slowness->peak = *span;
        slowness->peak_added_ms = added_ms;
    }
    scan->period = (struct period){scan->period.since_ms != 0 ? scan->period.since_ms : span->since_ms, span->until_ms};
}

static bool is_warming_up(const struct chart *chart, const struct route_span *span) {
    return chart_mean(chart, chart_stretch(chart, span->since_ms, span->until_ms), VITAL_JIT) > WARM_UP_JIT;
}

void rule_slow_requests(struct exam *exam) {
    const struct chart *chart = &exam->chart;
    struct scan scan = {exam, .routes = calloc(chart->route_count + 1, sizeof *scan.routes)};
    if (scan.routes == NULL) {
        error_out_of_memory(&exam->error);
        return;
    }
    for (size_t i = 0; i < chart->span_count; i++) {
        const struct route_span *span = &chart->spans[i];
        if (scan.period.since_ms != 0 && span->since_ms - scan.period.until_ms > LONGEST_BREAK_MS)
            end_episode(&scan, false);
        enum route_pace pace = route_judge(&scan.routes[span->route].norm, span, exam->thresholds);
        if (pace == ROUTE_IS_SLOWER || (pace == ROUTE_IS_SLOW && !is_warming_up(chart, span)))
            add_slow_span(&scan, span, pace);
    }
    end_episode(&scan, true);
    free(scan.routes);
}
