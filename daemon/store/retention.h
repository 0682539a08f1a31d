/* Keeping history within its age and size. Each of these works within a transaction. */
#ifndef DOTPROF_STORE_RETENTION_H
#define DOTPROF_STORE_RETENTION_H

#include "daemon/store/database.h"
#include "daemon/store/store_writer.h"

/* Age is told by a clock of the store's own, which no step of the wall clock can move. It runs while the machine
 * does, with or without a daemon, and stands still from the last window of one boot to the first start in the next. */
void retention_start_clock(struct store *store);
int64_t retention_clock(const struct store *store);

/* Of the main file, less its free pages. */
uint64_t retention_used_bytes(struct store *store);

/* Removes a bounded amount. True if there may be more to do. */
bool retention_step(struct store *store, const struct store_retention *limits);

/* Sizes the log to suit the limit. Outside a transaction. */
void retention_size_log(struct store *store, const struct store_retention *limits);

#endif
