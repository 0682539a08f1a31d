/* What two snapshots add to a live diagnosis: whether the heap has grown across full collections, and who holds that.
 */
#ifndef DOTPROF_DIAGNOSE_HOLDERS_H
#define DOTPROF_DIAGNOSE_HOLDERS_H

#include "daemon/diagnose/live.h"
#include "daemon/heap/summary.h"

/* Takes a snapshot, with all its guards. The caller closes the summary in any case. */
int holders_take(const struct invocation *invocation, struct heap_summary *summary, struct error *err);

/* Adds to the finding of a managed leak, or adds one, or else a note. 0 or -ENOMEM. */
int holders_tell(const struct heap_summary *before, const struct heap_summary *after, const struct settings *settings,
                 struct live_diagnosis *live, struct error *err);

#endif
