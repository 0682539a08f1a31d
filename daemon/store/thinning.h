/* A busy route's distribution of times is as large as ten vitals. So after a day, each process's are summed over blocks
 * of ten minutes, into the block's last window. For daemon/store/ only; these work within a transaction. */
#ifndef DOTPROF_STORE_THINNING_H
#define DOTPROF_STORE_THINNING_H

#include "daemon/store/row_range.h"

/* Does a bounded amount. `clock_ns` is the store's own time. True if there may be more to do. */
bool thinning_step(struct store *store, int64_t clock_ns);

/* Moves each end that lies in a thinned block out to that block's edge. */
struct store_range thinning_widen(struct store *store, struct store_range range);

#endif
