/* Keeping history within its age and size. Each of these works within a transaction. */
#ifndef DOTPROF_STORE_RETENTION_H
#define DOTPROF_STORE_RETENTION_H

#include <stdbool.h>
#include <stdint.h>

struct store;

struct store_retention {
    int64_t max_age_ns;
    uint64_t max_bytes;
};

/* Age is told by a clock of the store's own, which no step of the wall clock can move. It runs while the machine
 * does, with or without a daemon, and stands still from the last window of one boot to the first start in the next. */
void retention_start_clock(struct store *store);
int64_t retention_clock(const struct store *store);

/* Of the main file, less its free pages. */
uint64_t retention_used_bytes(struct store *store);

/* The sizes that the limits and the disk allow. */
struct retention_plan {
    int64_t max_age_ns;
    uint64_t log_bytes;
    uint64_t file_bytes;       /* that the setting allows the main file */
    uint64_t used_bytes;       /* the same, or less on a disk that is nearly full */
    unsigned windows_per_step; /* to remove. On a full disk, a step must fit the room that the log already has */
};

/* Leaves room for `incoming_bytes`. With `is_full`, the disk has refused a write whatever it claims to have free. */
struct retention_plan retention_plan(struct store *store, const struct store_retention *limits, uint64_t incoming_bytes,
                                     bool is_full);

/* Removes a bounded amount. True if there may be more to do. */
bool retention_step(struct store *store, const struct retention_plan *plan);

/* Removes the oldest windows until the database is no larger than its file already is. */
void retention_fit_file(struct store *store);

/* Outside a transaction. */
void retention_size_log(struct store *store, const struct retention_plan *plan);

#endif
