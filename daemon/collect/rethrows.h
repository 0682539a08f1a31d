/* Counts an exception once. The runtime reports it anew at each `await` that it crosses and, before .NET 9, at each
 * `throw;`. Some exceptions, such as a socket's, are put into a task without a throw: their first rethrow counts. */
#ifndef DOTPROF_COLLECT_RETHROWS_H
#define DOTPROF_COLLECT_RETHROWS_H

#include "daemon/collect/collector.h"

#define LEAF_MESSAGE_MARK ": " /* between the type and the message in a leaf, if it has one */

enum { MARK_RETHROWN = 1 }; /* of a sample that the runtime has flagged */

/* Fills the profile with the first throws, and its facts with the number of the others. Returns 0 or -ENOMEM. */
int rethrows_finish(const struct collect_context *context, struct window *window, struct profile *profile,
                    struct error *err);

#endif
