/* Which processes a read sees. For daemon/store/ only. */
#ifndef DOTPROF_STORE_CHOSEN_H
#define DOTPROF_STORE_CHOSEN_H

#include "base/where.h"
#include "daemon/profile/groups.h"
#include "daemon/profile/life.h"
#include "daemon/store/row_range.h"

/* The start of a query for the processes that have had a window: their id, then what chosen_read_life takes. */
#define FOLLOWED_PROCESSES                                                                                 \
    "SELECT p.id, p.instance, p.pid, p.runtime, p.labels, version, informal_version FROM processes p JOIN" \
    " services s ON s.id = service_id LEFT JOIN lives l ON service = name AND l.instance = p.instance AND" \
    " l.pid = p.pid WHERE"

/* Begins a transaction in which the conditions of row_range.h pass only the range's processes. */
void chosen_begin(struct store *store, const struct store_range *range);

/* Within one: sorts the processes that make up the span's profile by their value of `key`, and names the groups. Then
 * store->chosen.group, counted from 1, narrows to one. */
void chosen_make_groups(struct store *store, const struct row_range *span, bool is_level, const char *key,
                        struct profile_groups *groups);

/* "pod=shop-7", or "pod=(none)". */
struct where_text chosen_group_name(const struct process_life *life, const char *key);

/* Reads the columns instance, pid, runtime, labels, version and informal_version, from `first` on. */
void chosen_read_life(sqlite3_stmt *query, int first, struct process_life *life);

bool chosen_includes(const struct store_range *range, const struct process_life *life);

/* A where_test for a process_life. */
bool chosen_has_value(const struct where_condition *condition, const void *life);

/* "" if the process has none. A label comes before the pid, instance, version or runtime of the same name. */
struct where_text chosen_value_of(const struct process_life *life, const char *key);

#endif
