/* How a window's series are stored. For daemon/store/ only. */
#ifndef DOTPROF_STORE_POINTS_H
#define DOTPROF_STORE_POINTS_H

#include "daemon/profile/series.h"
#include "daemon/store/row_range.h"

/* Within a transaction. */
void points_insert(struct store *store, int64_t window_id, int64_t middle_ns, const struct series_set *set);

struct points_window {
    int64_t process_id;
    int64_t middle_ns;
    int64_t duration_ns;
};

/* The series is one window's part, and is borrowed for the call. */
typedef void points_visitor(void *context, const struct points_window *window, const struct series *series);

/* These two work within a transaction, and show the oldest first. `names` is ",one,other,", or NULL for all. */
void points_visit_readings(struct store *store, const struct row_range *span, const char *names, points_visitor *visit,
                           void *context);

/* `process_id` is 0 for all. */
void points_visit_distributions(struct store *store, const struct row_range *span, int64_t process_id,
                                points_visitor *visit, void *context);

#endif
