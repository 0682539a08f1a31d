/* Requests that do not end. A WebSocket or a stream does not end either, so it takes a route whose requests used to be
 * brief, or a number in flight that only rises. */
#include "daemon/findings/route_waits.h"

#include <math.h>

#define LONGEST_BREAK_MS 90000 /* between two readings of one request's age, which bursts can set far apart */
#define BRIEF_SHARE 0.1
#define LEAST_RISE 3

struct stall {
    uint32_t route;
    struct period period;
    double oldest_seconds;
};

struct record_of_route {
    double brief;      /* requests that ended quickly, at any time */
    double longest_ms; /* of those that ended during the stall */
    double unfinished; /* in the stall, at the ends of bursts */
};

static struct record_of_route record_of(const struct exam *exam, const struct stall *stall) {
    struct record_of_route record = {0};
    for (size_t i = 0; i < exam->chart.span_count; i++) {
        const struct route_span *span = &exam->chart.spans[i];
        if (span->route != stall->route)
            continue;
        bool is_during = span->until_ms > stall->period.since_ms && span->since_ms < stall->period.until_ms;
        record.brief += span->p50_ms < BRIEF_SHARE * 1000 * stall->oldest_seconds ? span->count : 0;
        record.unfinished += is_during ? span->unfinished : 0;
        record.longest_ms =
            fmax(record.longest_ms,
                 is_during && span->unfinished == 0 && span->until_ms <= stall->period.until_ms ? span->max_ms : 0);
    }
    return record;
}

/* By how many the requests in flight rose from one third of the time to the next, each time; else 0. */
static double steady_rise(const struct chart *chart, struct stretch stretch) {
    size_t third = (stretch.end - stretch.first) / 3;
    double first = chart_min(chart, (struct stretch){stretch.first, stretch.first + third}, VITAL_IN_FLIGHT);
    double middle = chart_min(chart, (struct stretch){stretch.first + third, stretch.end - third}, VITAL_IN_FLIGHT);
    double last = chart_min(chart, (struct stretch){stretch.end - third, stretch.end}, VITAL_IN_FLIGHT);
    return middle > first && last > middle ? last - first : 0;
}

/* Returns whether the stall is a fault. */
static bool judge(struct exam *exam, const struct stall *stall, struct finding *finding) {
    struct stretch stretch = chart_stretch(&exam->chart, stall->period.since_ms, stall->period.until_ms);
    struct record_of_route record = record_of(exam, stall);
    double least_seconds = clock_seconds(exam->thresholds->stuck_request_ns);
    if (exam->is_brief)
        least_seconds = fmin(least_seconds, (double)(exam->until_ms - exam->since_ms) / 2000);
    bool piles_up = steady_rise(&exam->chart, stretch) >= LEAST_RISE;
    bool is_old = stall->oldest_seconds >= least_seconds && 1000 * stall->oldest_seconds > 1.5 * record.longest_ms;
    bool is_cut_off =
        record.unfinished > 0 && (double)(stall->period.until_ms - stall->period.since_ms) >= 1000 * least_seconds;
    if (!(is_old && (record.brief > 0 || piles_up || exam->is_brief)) && !(is_cut_off && piles_up))
        return false;
    const char *name = exam->chart.routes[stall->route].name;
    *finding = exam_finding(exam, FINDING_STUCK_REQUESTS, stall->period);
    finding->is_suspected = record.brief == 0;
    finding->explains =
        FINDING_BIT(FINDING_SLOW_REQUESTS) | FINDING_BIT(FINDING_MANAGED_LEAK) | FINDING_BIT(FINDING_NATIVE_LEAK);
    finding_say(finding, "Requests to %s did not end: one was still in flight after %s.", name,
                text_of_ms(1000 * stall->oldest_seconds).text);
    double in_flight = chart_max(&exam->chart, stretch, VITAL_IN_FLIGHT);
    if (in_flight > 0)
        finding_show(finding, "Up to %s requests of all routes were in flight.", text_of_count(in_flight).text);
    struct route_wait wait = route_wait_find(exam, name, stall->period, 0.2);
    if (!wait.site.is_own || wait.is_await || wait.at_once >= in_flight / 4)
        route_wait_tell(&wait, finding);
    if (finding->is_suspected)
        finding_advise(finding,
                       "None of that route was seen to end quickly, so check that it is no stream or WebSocket. ");
    finding_advise(finding,
                   finding->site.is_own ? "Find out why that wait never ends, and give it a time-out."
                                        : "While it lasts, `dotprof snapshot %d --awaits` shows where they wait.",
                   finding->pid);
    return true;
}

static void tell_host(const struct chart *chart, struct finding *finding) {
    for (size_t i = chart->age_count; i-- > 0;) {
        const struct route_age *age = &chart->ages[i];
        if (chart->routes[age->route].is_outbound && age->at_ms >= finding->since_ms &&
            age->at_ms <= finding->until_ms) {
            finding_show(finding, "A call to %s had no answer after %s.", chart->routes[age->route].name,
                         text_of_ms(1000 * (double)age->seconds).text);
            return;
        }
    }
}

/* The route's latest stall, or its longest. */
static struct stall stall_of(const struct exam *exam, uint32_t route) {
    struct stall best = {0}, open = {.route = route};
    for (size_t i = 0; i < exam->chart.age_count; i++) {
        const struct route_age *age = &exam->chart.ages[i];
        if (age->route != route)
            continue;
        int64_t began_ms = age->at_ms - (int64_t)fmin(1000 * (double)age->seconds, (double)age->at_ms);
        if (began_ms - open.period.until_ms > LONGEST_BREAK_MS)
            open = (struct stall){route, {began_ms, 0}, 0};
        open.period.until_ms = age->at_ms;
        open.oldest_seconds = fmax(open.oldest_seconds, age->seconds);
        bool is_old = open.oldest_seconds >= clock_seconds(exam->thresholds->stuck_request_ns);
        if (age->at_ms >= exam->since_ms &&
            (is_old || open.oldest_seconds >= best.oldest_seconds || open.period.since_ms == best.period.since_ms))
            best = open;
    }
    return best;
}

void rule_stuck_requests(struct exam *exam) {
    enum { MAX_ROUTES_JUDGED = 4 };
    int judged = 0;
    for (uint32_t route = 0; route < exam->chart.route_count && judged < MAX_ROUTES_JUDGED; route++) {
        struct stall stall = exam->chart.routes[route].is_outbound ? (struct stall){0} : stall_of(exam, route);
        struct finding finding;
        if (stall.oldest_seconds == 0 || !judge(exam, &stall, &finding))
            continue;
        judged++;
        tell_host(&exam->chart, &finding);
        exam_report(exam, &finding);
    }
}
