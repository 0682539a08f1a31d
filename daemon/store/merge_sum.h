/* Summing a span's profiles from the fewest stored ones. For daemon/store/ only; these work within a transaction. */
#ifndef DOTPROF_STORE_MERGE_SUM_H
#define DOTPROF_STORE_MERGE_SUM_H

#include "daemon/store/row_range.h"

/* A span, and how it had to be changed because single windows are gone. */
struct sum_span {
    struct row_range rows;
    bool is_shortened;
    bool is_widened;
};

/* Moves the start past the hours in which the chosen processes can no longer be told from the others. */
void sum_span_shorten(struct store *store, struct sum_span *span);
/* Then makes it begin or end with an hour, where only that is left. */
void sum_span_widen(struct store *store, struct sum_span *span);

/* Adds the stacks of the chosen processes, and returns from how many stored profiles. */
size_t sum_span_merge(struct store *store, const struct sum_span *span, struct profile *into);

/* Gives a profile of so many stored ones its gaps and notes. Fails with -ENODATA if the shortening has left none. */
void sum_span_describe(struct store *store, const struct sum_span *span, size_t merged, struct profile *profile);

#endif
