/* How many processes and requests a profile stands for. For daemon/store/ only; it works within a transaction. */
#ifndef DOTPROF_STORE_BASIS_H
#define DOTPROF_STORE_BASIS_H

#include "daemon/store/row_range.h"

/* `profile` has been read from the range, of the processes that are chosen now. A level has no amount per request, and
 * is taken per process. */
struct profile_basis basis_measure(struct store *store, const struct store_range *range, enum profile_per per,
                                   const struct profile *profile);

#endif
