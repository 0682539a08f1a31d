/* From what /proc and cgroups say to vitals. Pure. */
#ifndef DOTPROF_TARGET_USAGE_VITALS_H
#define DOTPROF_TARGET_USAGE_VITALS_H

#include "daemon/proc/usage.h"
#include "daemon/profile/vitals.h"

/* `before` may hold no reading. `managed_bytes` is what the GC had at that moment, or negative. */
void vitals_of_usage(const struct usage *before, const struct usage *now, double managed_bytes, struct vitals *out);

#endif
