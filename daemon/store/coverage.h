/* How much time a span's windows stand for. Each of these works within a transaction. */
#ifndef DOTPROF_STORE_COVERAGE_H
#define DOTPROF_STORE_COVERAGE_H

#include "daemon/store/row_range.h"

struct coverage {
    struct time_covered time;
    int64_t gap_ns; /* between the windows */
    int64_t start_ns;
    int64_t end_ns;
};

struct coverage coverage_measure(struct store *store, const struct row_range *span);

/* Where the processes' windows do not line up, or one's newest is not yet stored, the time covered holds more than the
 * span's `total`: of its type, or else of allocated bytes. Returns the span's share. */
double coverage_share(struct store *store, const struct row_range *span, const struct coverage *coverage, double total);

/* Sets the gaps and the ragged ends of the span's merged profile. */
void coverage_describe(struct store *store, const struct row_range *span, struct profile *profile);

#endif
