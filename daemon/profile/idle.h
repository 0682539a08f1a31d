/* The waits of an `await` profile that keep nobody waiting: idle connections, and timers' loops. */
#ifndef DOTPROF_PROFILE_IDLE_H
#define DOTPROF_PROFILE_IDLE_H

#include "daemon/profile/profile.h"

#define PROFILE_FRAME_IDLE "[idle]" /* the root of their stacks */

bool profile_stack_is_idle(const struct profile *profile, const struct profile_stack *stack);

int64_t profile_idle_value(const struct profile *profile);

/* Gives a copy without them, which the caller frees; or NULL if there are none, or nothing else. Accepts NULL.
 * Returns 0 or -ENOMEM. */
int profile_without_idle(const struct profile *profile, struct profile **rest, struct error *err);

#endif
