/* Decides which feeds about requests are on at each moment. Their bursts last until slow requests have ended, and a
 * longer pause pays for that. */
#ifndef DOTPROF_TARGET_REQUEST_FEEDS_H
#define DOTPROF_TARGET_REQUEST_FEEDS_H

#include "daemon/proc/tracing_look.h"
#include "daemon/session/engine.h"
#include "daemon/target/details_guard.h"
#include "daemon/target/interval_guard.h"
#include "daemon/target/part.h"

/* What the budget allows. */
struct request_allowance {
    bool is_limited;
    double share; /* of the time, for bursts */
    double busy_cores;
    double overhead;
    int64_t hold_until_ns; /* another burst needs their names until then */
};

/* A time of listening, and the pause after it. */
struct spell {
    int64_t started_ns; /* 0 in the pause */
    bool was_early;
    int64_t ended_ns; /* these are set in the pause */
    int64_t length_ns;
    double busy_cores;
    double overhead;
};

/* The fields are private. */
struct request_feeds {
    const struct target_context *context;
    const struct engine *engine;
    struct side_job *job;
    struct {
        int sessions;
        uint64_t started;
    } before_look; /* ours */
    bool has_looked;
    bool is_blind; /* to other tools' sessions */
    bool has_server;
    bool wants_details;
    struct details_guard details;
    struct interval_guard interval;
    bool needs_ids;
    int64_t ids_ns; /* when they were last switched on */
    bool was_limited;
    int64_t wanted_ns; /* since when requests are to be listened to; or 0 */
    bool is_listening;
    struct spell burst;
    int64_t cohort_ns;
    struct spell counting;
    double counting_cost;
};

/* Without an engine, requests get no details. */
void request_feeds_init(struct request_feeds *feeds, const struct target_context *context, const struct engine *engine);
void request_feeds_close(struct request_feeds *feeds);

/* Whether the settings ask for requests; and for a type that puts its stacks under their routes, as its feeds. */
bool requests_are_wanted(const struct target_context *context);
unsigned requests_labelled_feeds(const struct target_context *context);

void request_feeds_step(struct request_feeds *feeds, const struct request_allowance *allowance, int64_t now_ns);
unsigned request_feeds_on(const struct request_feeds *feeds);
bool request_feeds_are_awaited(const struct request_feeds *feeds);

/* Whether FEEDS_WITH_COUNTERS must all be off now. */
bool request_feeds_let_go(const struct request_feeds *feeds);

/* Whether a burst of requests has run for long enough that most requests in flight have their names. */
bool request_feeds_give_names(const struct request_feeds *feeds);

/* What ASP.NET Core's counters cost beside the requests' events, as a share like the budget's. */
double request_feeds_counting_cost(const struct request_feeds *feeds);

/* A sentence if requests lack their details although those are wanted; else NULL. */
const char *request_feeds_problem(const struct request_feeds *feeds);

#endif
