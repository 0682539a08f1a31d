/* A visit to one process, for sessions whose events go straight to a sink. It drives the engine on the loop, and leaves
 * no keyword of its own in force. */
#ifndef DOTPROF_SNAPSHOT_VISIT_H
#define DOTPROF_SNAPSHOT_VISIT_H

#include "daemon/session/engine.h"

/* No session is left by then. `failure` is NULL if the stream was read to its end. It may block, and may start the next
 * session or close the visit. */
typedef void visit_callback(void *context, const struct error *failure);

struct visit_order {
    struct direct_request request;
    bool resets_first;     /* so that the runtime names every type again */
    const bool *is_enough; /* for a session that does not stop at once: it stops when this is true, */
    int64_t duration_ns;   /* or after this time */
    visit_callback *done;
    void *context;
};

/* `candidate` and `settings` are borrowed until it is closed. NULL on failure. */
struct visit *visit_open(uv_loop_t *loop, const struct candidate *candidate, const struct settings *settings,
                         struct error *err);

/* One at a time. */
void visit_start(struct visit *visit, const struct visit_order *order);

/* Stops the session now, and gives up on it after `patience_ns`. One that has not been asked for yet never is. */
void visit_interrupt(struct visit *visit, int64_t patience_ns);

/* Not while an order is under way. The memory is freed as the loop turns. Accepts NULL. */
void visit_close(struct visit *visit);

#endif
