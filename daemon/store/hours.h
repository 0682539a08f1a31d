/* Merged hours: they make a long range quick to read, and outlive their windows' own profiles when room is short. */
#ifndef DOTPROF_STORE_HOURS_H
#define DOTPROF_STORE_HOURS_H

#include "base/clock.h"
#include "daemon/store/database.h"
#include "daemon/store/store.h"

/* Hours are UTC's. */
static inline int64_t hour_start(int64_t unix_ns) {
    return unix_ns - unix_ns % NS_PER_HOUR;
}

/* Within a transaction, makes one row of `hours` from profiles of an hour that is over, and if they are of several
 * processes, a row of `process_hours` for each. False if none are left. */
bool hours_merge_one(struct store *store, int64_t now_unix_ns);

/* Merges the pprofs that a query yields, and counts them. A damaged one is passed over, and `into` gets a note on it.
 */
size_t merge_stored_pprofs(struct store *store, const char *sql, const struct sql_value *values, struct profile *into);

#endif
