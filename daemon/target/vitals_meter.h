/* Takes a target's vitals, puts them into its windows, and keeps the latest. None of them needs a thread of the
 * process's pool: the runtime polls its counters on a thread of their own. */
#ifndef DOTPROF_TARGET_VITALS_METER_H
#define DOTPROF_TARGET_VITALS_METER_H

#include "daemon/target/part.h"

/* It becomes the pipeline's observer. NULL if out of memory. */
struct vitals_meter *vitals_meter_new(const struct target_context *context);

/* Accepts NULL. */
void vitals_meter_free(struct vitals_meter *meter);

/* After the merger has advanced, and before windows are finished. */
void vitals_meter_step(struct vitals_meter *meter, int64_t now_ns);

/* Whether the pool's own events would tell something now. */
bool vitals_meter_wants_pool_events(const struct vitals_meter *meter);

/* Those that are not out of date. */
struct vitals vitals_meter_latest(const struct vitals_meter *meter, int64_t now_ns);

#endif
