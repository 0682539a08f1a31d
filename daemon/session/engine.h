/* Opens, guards and stops the sessions in one process, for every command. Lives on the loop.
 *
 * A session cannot be changed, so when the plan changes, a successor starts before the old session stops. Callbacks
 * only wake the owner: all that follows from them is done in engine_step. */
#ifndef DOTPROF_SESSION_ENGINE_H
#define DOTPROF_SESSION_ENGINE_H

#include "daemon/session/guarded.h"

/* Of a session that is asked for, and is no part of the plan. */
struct session_outcome {
    bool is_pending;
    int64_t requested_ns;
    struct admission admission;
    struct error failure; /* as in session_facts */
    bool is_whole;        /* its stream was read to its end mark */
};

struct engine_state {
    bool is_as_planned;        /* every session of the plan is listening */
    bool is_settled;           /* or else has been tried */
    bool hears_names;          /* a main session is listening */
    bool is_held_back;         /* from the plan's first session, for want of room in the process */
    int64_t names_lost_ns;     /* when load events were last missed; 0 if never */
    struct error problem;      /* why a planned session or a burst is missing, as a sentence; or code 0 */
    unsigned problem_feeds;    /* that it concerns */
    uint64_t cut_buffer_bytes; /* of the main session, if the process's memory made it smaller; else 0 */
    struct error failure;      /* of the plan's first session, without which there is no point in going on */
    bool has_process_ended;
    bool has_broken_off;            /* and its stream lacks its end, so it did not exit in order */
    struct session_outcome rundown; /* the latest */
    struct session_outcome direct;
    bool is_halting;   /* for a standstill: start no burst and no rundown */
    bool stands_still; /* and until its end no session starts or stops */
};

struct engine_totals {
    uint64_t sessions_started;
    uint64_t sessions_open;
    uint64_t events;
    uint64_t events_lost;
    uint64_t memory_bytes;
};

/* `context` is copied. NULL if out of memory. */
struct engine *engine_new(const struct session_context *context);

/* It must be idle. Accepts NULL. */
void engine_free(struct engine *engine);

/* Call it before the merger advances. */
void engine_note_silence(struct engine *engine, int64_t now_ns);

/* Works towards the plan. What has not ended by `give_up_ns` is closed. Returns when to be called again, or NEVER. */
int64_t engine_step(struct engine *engine, const struct plan *plan, int64_t give_up_ns, int64_t now_ns);

/* Whether a burst may start: no other session carries its feeds, and no rundown could keep it from being stopped. */
bool engine_is_quiet(const struct engine *engine);
void engine_start_burst(struct engine *engine, struct session_spec spec, int64_t duration_ns, int64_t now_ns);

/* Whether a session that has not ended has one of these. */
bool engine_carries(const struct engine *engine, unsigned feeds);

/* How many sessions have a thread in the process; -1 while one is starting or stopping. */
int engine_steady_sessions(const struct engine *engine);

/* One at a time. Its outcome is pending until all its events have been merged. */
void engine_start_rundown(struct engine *engine, const struct rundown_request *request, int64_t now_ns);

/* One at a time. It lasts until engine_stop_direct, unless it stops at once. */
void engine_start_direct(struct engine *engine, const struct direct_request *request, int64_t now_ns);
void engine_stop_direct(struct engine *engine);

/* Has the runtime forget the keywords that another tool's session may have left in force. */
void engine_request_reset(struct engine *engine);

/* While a heap dump's session is open, every other one that starts or stops forces a collection. This ends any burst,
 * lets changes that are under way finish, and then leaves the sessions as they are until `until_ns`, or until there is
 * a time to give up by. */
void engine_stand_still(struct engine *engine, int64_t until_ns);

/* Whether all that was lost before `time_ns` is told by the events up to `merged_ns`. Where the runtime is slow to
 * tell, it is made to: the session is replaced. */
bool engine_has_told_losses(struct engine *engine, int64_t time_ns, int64_t merged_ns);

/* No session but a reset is open, and no event of one is left to merge. */
bool engine_has_drained(const struct engine *engine);

/* No session is open or owed, and no event of one is left to merge. */
bool engine_is_idle(const struct engine *engine);

const struct engine_state *engine_state(const struct engine *engine);
struct engine_totals engine_totals(const struct engine *engine);

#endif
