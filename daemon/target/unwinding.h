/* Has the code read that a target's kernel samples wait for, and then lets them go on. */
#ifndef DOTPROF_TARGET_UNWINDING_H
#define DOTPROF_TARGET_UNWINDING_H

#include "daemon/target/part.h"

/* NULL if out of memory. */
struct unwinding *unwinding_new(const struct target_context *context);
void unwinding_free(struct unwinding *unwinding); /* accepts NULL */

void unwinding_step(struct unwinding *unwinding, int64_t now_ns);

/* Call it once the names are as complete as they will be. The samples up to then wait for no more than the reading of
 * code. True if none was left; those that are added now may want names of their own. */
bool unwinding_is_done(struct unwinding *unwinding, int64_t time_ns, int64_t now_ns);

#endif
