/* Decides when the session for FEED_REQUEST_DETAILS may be opened and stopped. Pure.
 *
 * DiagnosticSource has one subscription for all tools. The start of any session that names it replaces that, and the
 * end of any ends it. So ours opens only while no other tool has a session, and if one has come since, it stops only
 * once the subscription is seen to be still ours, or the other has left. */
#ifndef DOTPROF_TARGET_DETAILS_GUARD_H
#define DOTPROF_TARGET_DETAILS_GUARD_H

#include "base/backoff.h"
#include "daemon/collect/requests.h"

/* All zeros is the start. */
struct details_guard {
    bool is_held;
    int64_t held_ns;
    int others;           /* sessions of other tools, at the latest look */
    int64_t others_ns;    /* since when there have been so many */
    int64_t look_ns;      /* no look is needed before this */
    struct backoff retry; /* after they stopped coming */
};

/* Whether it would change `is_held`, but must look at the process first. */
bool details_guard_needs_look(const struct details_guard *guard, bool is_wanted, const struct request_signs *signs,
                              int64_t now_ns);

/* Takes a look that has just been made, and acts on it. */
void details_guard_see(struct details_guard *guard, int others, bool is_wanted, const struct request_signs *signs,
                       int64_t now_ns);

/* It is held, but its events have stopped coming. */
bool details_guard_is_overruled(const struct details_guard *guard, const struct request_signs *signs);

#endif
