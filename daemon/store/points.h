/* How a window's series are stored. For daemon/store/ only. */
#ifndef DOTPROF_STORE_POINTS_H
#define DOTPROF_STORE_POINTS_H

#include "daemon/profile/series.h"
#include "daemon/store/database.h"

/* Within a transaction. */
void points_insert(struct store *store, int64_t window_id, int64_t middle_ns, const struct series_set *set);

#endif
