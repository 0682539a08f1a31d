/* The waits that keep nobody waiting: in `await`, idle connections and timers' loops; in `wall`, idle threads. */
#ifndef DOTPROF_PROFILE_IDLE_H
#define DOTPROF_PROFILE_IDLE_H

#include "daemon/profile/profile.h"

#define PROFILE_FRAME_IDLE "[idle]" /* the root of their stacks in `await` */

/* What they are, and where to see them. */
const char *profile_idle_text(const struct profile *profile);

int64_t profile_idle_value(const struct profile *profile);

/* Gives a copy without them, which the caller frees; or NULL if there are none. Also NULL if there is nothing else,
 * in `await` or after a filter. Accepts NULL. Returns 0 or -ENOMEM. */
int profile_without_idle(const struct profile *profile, struct profile **rest, struct error *err);

#endif
