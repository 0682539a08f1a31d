#include "daemon/target/request_feeds.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/runtime_traits.h"

#include <math.h>

#define DETAILS_PATIENCE_NS (2 * NS_PER_SECOND) /* before requests are listened to without them */
#define IDS_INTERVAL_NS (2 * NS_PER_SECOND)
#define SHORTEST_COHORT_NS (50 * NS_PER_MS)
#define SHORTEST_WAIT_NS (REQUEST_LONG_NS + NS_PER_SECOND) /* for a cohort, so that one that hangs gets listed */
#define LONGEST_WAIT_NS (30 * NS_PER_SECOND)
#define WAIT_CREDIT_NS NS_PER_MINUTE /* a wait may use up the allowance of so much time */
#define NAMING_NS (500 * NS_PER_MS)
#define NOTABLE_CORES 0.1

/* While ASP.NET Core counts, each request pays this; and the second, once requests have ids. See docs/performance.md.
 */
#define COUNTING_SECONDS 0.4e-6
#define COUNTING_WITH_IDS_SECONDS 2e-6
#define COUNTING_SHARE_OF_BUDGET 0.05 /* beside requests */
#define COUNTING_SHARE_FOR_VITALS 0.03

void request_feeds_init(struct request_feeds *feeds, const struct target_context *context,
                        const struct engine *engine) {
    *feeds = (struct request_feeds){context, engine, .is_blind = engine == NULL, .has_looked = engine == NULL};
}

void request_feeds_close(struct request_feeds *feeds) {
    side_job_abandon(feeds->job);
    feeds->job = NULL;
}

static bool may_cycle_sessions(const struct target_context *context) {
    return runtime_traits(context->candidate.version.major)->survives_session_churn;
}

unsigned requests_labelled_feeds(const struct target_context *context) {
    const struct settings *settings = &context->settings;
    return plan_feeds(settings->types, true) &
           (FEED_BIT(FEED_AWAITS) | (settings->exception_details ? FEED_BIT(FEED_EXCEPTIONS) : 0));
}

/* Before .NET 8, the end of a session also switches off other tools' counters of the providers that it named. */
bool requests_are_wanted(const struct target_context *context) {
    const struct settings *settings = &context->settings;
    if (!may_cycle_sessions(context))
        return false;
    if (settings_was_given(settings, "requests"))
        return settings->requests;
    return settings->requests ? settings->types != 0 : requests_labelled_feeds(context) != 0;
}

static struct requests *requests_of(const struct request_feeds *feeds) {
    return pipeline_context(feeds->context->pipeline)->requests;
}

static const struct request_signs *signs_of(const struct request_feeds *feeds) {
    return requests_signs(requests_of(feeds));
}

/* Other tools */

static int64_t hurried_ns(const struct request_feeds *feeds) {
    bool can_let_go = feeds->engine != NULL && may_cycle_sessions(feeds->context);
    return can_let_go ? pipeline_context(feeds->context->pipeline)->hurried_counter_ns : 0;
}

static void on_look(void *context, const struct tracing_look *look) {
    struct request_feeds *feeds = context;
    feeds->job = NULL;
    if (!feeds->has_looked) {
        feeds->has_server = look->has_server;
        feeds->needs_ids = look->has_server || look->has_client;
    }
    feeds->has_looked = true;
    feeds->is_blind = look->sessions < 0;
    feeds->wants_details &= feeds->has_server && !feeds->is_blind;
    int own = engine_steady_sessions(feeds->engine);
    bool is_steady = own >= 0 && own == feeds->before_look.sessions &&
                     engine_totals(feeds->engine).sessions_started == feeds->before_look.started;
    int others = MAX(look->sessions - MAX(own, 0), 0);
    if (look->sessions <= 0 || is_steady)
        details_guard_see(&feeds->details, others, feeds->wants_details, signs_of(feeds), clock_monotonic());
    if (is_steady)
        interval_guard_see(&feeds->interval, others, hurried_ns(feeds), clock_monotonic());
    feeds->context->wake(feeds->context->target);
}

static void start_look(struct request_feeds *feeds) {
    const struct target_context *context = feeds->context;
    if (feeds->job != NULL || (feeds->has_looked && engine_steady_sessions(feeds->engine) < 0))
        return;
    feeds->before_look.sessions = engine_steady_sessions(feeds->engine);
    feeds->before_look.started = engine_totals(feeds->engine).sessions_started;
    feeds->job = tracing_look_start(context->loop, context->candidate.proc_pid, !feeds->has_looked, on_look, feeds);
}

/* Returns whether they may be about to come. */
static bool step_details(struct request_feeds *feeds, int64_t now_ns) {
    const struct target_context *context = feeds->context;
    feeds->has_server |= signs_of(feeds)->inbound_ns != 0;
    feeds->wants_details = feeds->wanted_ns != 0 && context->settings.request_details && !feeds->is_blind &&
                           context->candidate.aot == NULL && (feeds->has_server || !feeds->has_looked);
    bool is_first = !feeds->has_looked && feeds->wanted_ns != 0;
    bool needs_look =
        is_first || details_guard_needs_look(&feeds->details, feeds->wants_details, signs_of(feeds), now_ns);
    if (needs_look)
        start_look(feeds);
    return needs_look && !feeds->details.is_held;
}

static void step_interval(struct request_feeds *feeds, int64_t now_ns) {
    if (interval_guard_needs_look(&feeds->interval, hurried_ns(feeds), now_ns))
        start_look(feeds);
    if (feeds->interval.lets_go && !engine_carries(feeds->engine, FEEDS_WITH_COUNTERS))
        interval_guard_resume(&feeds->interval, now_ns);
}

bool request_feeds_let_go(const struct request_feeds *feeds) {
    return feeds->interval.lets_go;
}

static void step_ids(struct request_feeds *feeds, int64_t now_ns) {
    if (pipeline_context(feeds->context->pipeline)->feeds.states[FEED_ACTIVITY_IDS].source != 0) {
        feeds->needs_ids = false;
        feeds->ids_ns = now_ns;
    }
    feeds->needs_ids |= signs_of(feeds)->without_id_ns > feeds->ids_ns + IDS_INTERVAL_NS;
}

/* Bursts */

static void end_spell(struct spell *spell, const struct request_allowance *allowance, int64_t now_ns) {
    spell->length_ns = now_ns - spell->started_ns;
    spell->ended_ns = now_ns;
    spell->started_ns = 0;
    spell->busy_cores = allowance->busy_cores;
    spell->overhead = allowance->overhead;
}

/* The pause pays for the spell before it. It can last minutes, so every other one ends early if something has happened
 * to the process: its load has changed, or a capture has raised its budget. */
static void start_spell_if_due(struct spell *spell, const struct request_allowance *allowance, double share,
                               int64_t least_period_ns, int64_t now_ns) {
    double elapsed_ns = (double)(now_ns - spell->ended_ns + spell->length_ns);
    if (spell->started_ns != 0 || (spell->ended_ns != 0 && elapsed_ns < (double)least_period_ns))
        return;
    bool is_paid = elapsed_ns * share >= (double)spell->length_ns || elapsed_ns >= (double)NS_PER_HOUR;
    double lower = MIN(allowance->busy_cores, spell->busy_cores);
    bool has_news = allowance->overhead > spell->overhead ||
                    fabs(allowance->busy_cores - spell->busy_cores) > MAX(lower, NOTABLE_CORES);
    if (is_paid || (has_news && !spell->was_early))
        *spell = (struct spell){now_ns, .was_early = !is_paid};
}

static bool has_heard_cohort(const struct request_feeds *feeds, double share) {
    int64_t burst_ns = signs_of(feeds)->burst_ns;
    int64_t waited_ns = feeds->context->phase.merged_ns - burst_ns - feeds->cohort_ns;
    int64_t patience_ns = CLAMP((int64_t)(share * WAIT_CREDIT_NS), SHORTEST_WAIT_NS, LONGEST_WAIT_NS);
    return burst_ns != 0 && waited_ns >= 0 &&
           (waited_ns >= patience_ns || !requests_cohort_is_open(requests_of(feeds)));
}

/* The first follows the time of listening without a break, so that no request in flight is dropped. */
static bool step_burst(struct request_feeds *feeds, const struct request_allowance *allowance, int64_t now_ns) {
    int64_t interval_ns = feeds->context->settings.burst_interval_ns;
    struct spell *burst = &feeds->burst;
    if (!feeds->was_limited)
        *burst = (struct spell){.started_ns = now_ns};
    else if (signs_of(feeds)->burst_ns == 0)
        start_spell_if_due(burst, allowance, allowance->share, interval_ns, now_ns);
    if (burst->started_ns == now_ns) {
        feeds->cohort_ns = MAX((int64_t)(allowance->share * (double)interval_ns / 2), SHORTEST_COHORT_NS);
        requests_set_cohort(requests_of(feeds), feeds->cohort_ns);
    } else if (burst->started_ns != 0 && now_ns >= allowance->hold_until_ns &&
               has_heard_cohort(feeds, allowance->share)) {
        end_spell(burst, allowance, now_ns);
    }
    return burst->started_ns != 0;
}

bool request_feeds_give_names(const struct request_feeds *feeds) {
    int64_t burst_ns = signs_of(feeds)->burst_ns;
    return feeds->burst.started_ns != 0 && burst_ns != 0 &&
           feeds->context->phase.merged_ns - burst_ns >= MIN(feeds->cohort_ns, NAMING_NS);
}

/* Counters */

static bool counters_are_wanted(const struct target_context *context) {
    return target_wants_vitals_session(context) && may_cycle_sessions(context);
}

static void step_counting(struct request_feeds *feeds, const struct request_allowance *allowance, int64_t now_ns) {
    const struct request_signs *signs = signs_of(feeds);
    struct spell *spell = &feeds->counting;
    bool has_requests = requests_are_wanted(feeds->context);
    double cost = signs->counted_per_second * (feeds->ids_ns != 0 ? COUNTING_WITH_IDS_SECONDS : COUNTING_SECONDS) /
                  MAX(allowance->busy_cores, 1);
    double allowed = allowance->overhead * (has_requests ? COUNTING_SHARE_OF_BUDGET : COUNTING_SHARE_FOR_VITALS);
    bool is_free = has_requests && !allowance->is_limited;
    bool fits = is_free || cost <= allowed || allowance->overhead >= 1;
    feeds->counting_cost = is_free || !counters_are_wanted(feeds->context) ? 0 : fits ? cost : allowed;
    if (!counters_are_wanted(feeds->context))
        *spell = (struct spell){0};
    else if (spell->started_ns == 0 && fits)
        *spell = (struct spell){.started_ns = now_ns};
    else if (spell->started_ns == 0)
        start_spell_if_due(spell, allowance, allowed / cost, 0, now_ns);
    else if (fits)
        spell->started_ns = MAX(spell->started_ns, signs->counted_ns);
    else if (signs->counted_ns > spell->started_ns)
        end_spell(spell, allowance, now_ns);
}

double request_feeds_counting_cost(const struct request_feeds *feeds) {
    return feeds->counting_cost;
}

void request_feeds_step(struct request_feeds *feeds, const struct request_allowance *allowance, int64_t now_ns) {
    bool is_wanted =
        requests_are_wanted(feeds->context) && (!allowance->is_limited || step_burst(feeds, allowance, now_ns));
    feeds->was_limited = allowance->is_limited;
    feeds->wanted_ns = !is_wanted ? 0 : feeds->wanted_ns != 0 ? feeds->wanted_ns : now_ns;
    bool awaits_details = step_details(feeds, now_ns) && now_ns - feeds->wanted_ns < DETAILS_PATIENCE_NS;
    feeds->is_listening = is_wanted && (feeds->is_listening || !awaits_details);
    step_ids(feeds, now_ns);
    step_interval(feeds, now_ns);
    step_counting(feeds, allowance, now_ns);
}

bool request_feeds_are_awaited(const struct request_feeds *feeds) {
    return feeds->wanted_ns != 0 && !feeds->is_listening;
}

unsigned request_feeds_on(const struct request_feeds *feeds) {
    return (feeds->is_listening && !feeds->interval.lets_go ? FEED_BIT(FEED_REQUESTS) : 0) |
           (feeds->is_listening && feeds->needs_ids ? FEED_BIT(FEED_ACTIVITY_IDS) : 0) |
           (feeds->details.is_held ? FEED_BIT(FEED_REQUEST_DETAILS) : 0) |
           (feeds->counting.started_ns != 0 ? FEED_BIT(FEED_REQUEST_COUNTERS) : 0);
}

const char *request_feeds_problem(const struct request_feeds *feeds) {
    const struct details_guard *details = &feeds->details;
    if (!feeds->has_server || !feeds->context->settings.request_details || !requests_are_wanted(feeds->context))
        return NULL;
    if (feeds->context->candidate.aot != NULL)
        return "Routes are guessed, and only unhandled exceptions count as errors, because Native AOT tells no more.";
    if (feeds->is_blind)
        return "Routes are guessed, and only unhandled exceptions count as errors, because the process's threads "
               "cannot be seen.";
    if (details->is_held ? details_guard_is_overruled(details, signs_of(feeds)) : details->others > 0)
        return "Routes are guessed, and only unhandled exceptions count as errors, while another tool traces the "
               "process.";
    return NULL;
}
