/* The requests of a target's closed windows, for its status. Pure. */
#ifndef DOTPROF_TARGET_REQUEST_TOTALS_H
#define DOTPROF_TARGET_REQUEST_TOTALS_H

#include "daemon/profile/series.h"

/* All zeros has none. */
struct request_totals {
    struct series_set all;
    struct series_set latest;
};

/* Takes a window's series. Names past a limit are left out of `all`. */
void request_totals_add(struct request_totals *totals, const struct series_set *window);

size_t request_totals_bytes(const struct request_totals *totals);
void request_totals_free(struct request_totals *totals);

#endif
