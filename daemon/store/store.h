/* History: the windows of every process, in STATE_DIR/profiles.db. This header is the reading side.
 * Every call blocks, so the daemon makes them on the thread pool. One thread at a time uses a `struct store`; any
 * number may be open, in any process, beside the one writer. All times are Unix nanoseconds. */
#ifndef DOTPROF_STORE_STORE_H
#define DOTPROF_STORE_STORE_H

#include "daemon/format/pprof.h"
#include "daemon/profile/profile.h"

struct gc_summary;
struct heap_growth;
struct process_identity;
struct profile_groups;
struct store;
struct where;

/* Opens read-only, in well under a millisecond. Returns 0; -ENOENT if there is no history; -EACCES; -ENOTSUP for a
 * newer version's; -EBADMSG for a damaged one; or another -errno. */
int store_open_reader(const char *state_dir, struct store **store, struct error *err);
void store_close(struct store *store);

struct store_service {
    char *name;
    int64_t first_ns; /* the start of its oldest window */
    int64_t last_ns;  /* the end of its newest */
    unsigned types;   /* a mask of the types stored */
};

/* The services that have windows, sorted by name. */
int store_list_services(struct store *store, struct store_service **services, size_t *count, struct error *err);
/* The same, and those of which only a life is known. Their times take in the lives. */
int store_list_lived_services(struct store *store, struct store_service **services, size_t *count, struct error *err);
void store_free_services(struct store_service *services, size_t count);

/* The processes with exactly this value of a key; "" is none. */
struct store_group {
    const char *key;
    const char *value;
};

/* A window belongs to the range that holds its middle, so adjacent ranges share none. But a process with no middle in
 * a range brings the windows that touch it. INT64_MIN and INT64_MAX leave an end open. */
struct store_range {
    const char *service;
    int64_t since_ns;
    int64_t until_ns;
    const struct where *where;              /* the processes to read; NULL for all */
    const struct process_identity *process; /* if not NULL, only the one with this instance and pid */
    const struct store_group *group;        /* if not NULL, only those */
};

/* Refuses the range's `where` if no stored process has one of its keys (-EINVAL) or fits it (-ENOENT), and says what
 * there is. It looks at all times, and without a service at all of those. */
int store_check_where(struct store *store, const struct store_range *range, struct error *err);

/* When the first window of the range's processes began and their last ended, whatever its times. -ENOENT if none. */
int store_read_extent(struct store *store, const struct store_range *range, int64_t *first_ns, int64_t *last_ns,
                      struct error *err);

/* Merges the range's windows of one type into a new profile, which the caller frees; its info tells the time really
 * covered. A level (heap) is not summed over time: it is the last value of the processes alive at the range's end,
 * or else of the last to die. Returns 0; -ENOENT if there is no such window; -ENODATA if some processes are wanted of a
 * time that is left only as merged hours; or another -errno. */
int store_read_profile(struct store *store, const struct store_range *range, enum profile_type type, size_t limit_bytes,
                       struct profile **profile, struct error *err);

struct store_grouping {
    const char *key;               /* as for a condition */
    enum profile_per per;          /* process or request */
    struct profile_groups *groups; /* empty; it gets those that have such a window */
};

/* The same, with each stack under its process's value of a key. */
int store_read_groups(struct store *store, const struct store_range *range, enum profile_type type, size_t limit_bytes,
                      const struct store_grouping *grouping, struct profile **profile, struct error *err);

/* Gives a profile that was read from the range its basis, per process or per request. */
int store_read_basis(struct store *store, const struct store_range *range, enum profile_per per,
                     struct profile *profile, struct error *err);

/* The range's collections: counts and pauses summed, sizes as a level. -ENOENT if no window has any such data. */
int store_read_collections(struct store *store, const struct store_range *range, struct gc_summary *summary,
                           struct time_covered *time, struct error *err);

/* How each stack's live bytes moved, in the processes that make up the range's profile of a level. The caller frees it
 * with heap_growth_free. -ENOENT if there is no such window. */
int store_read_heap_growth(struct store *store, const struct store_range *range, enum profile_type type,
                           size_t limit_bytes, struct heap_growth **growth, struct error *err);

struct series;

/* `process` tells the processes apart. The series is one window's part, and is borrowed for the call. */
typedef void store_series_visitor(void *context, int64_t process, const struct series *series);

/* Shows the readings of the range's windows, oldest first, and then their distributions. Those that are older than a
 * day have been summed into the last window of each ten minutes of the clock. */
int store_visit_series(struct store *store, const struct store_range *range, store_series_visitor *visit, void *context,
                       struct error *err);

struct vitals_report;

/* Fills an empty report, which the caller frees in any case. Here a range without a service means all of them, and a
 * reading belongs to the range that holds its own time. It has at most `max_processes`, the latest of each service. */
int store_read_vitals(struct store *store, const struct store_range *range, size_t max_processes,
                      struct vitals_report *report, struct error *err);

/* The same without any vital or request, which is much quicker. */
int store_read_lives(struct store *store, const struct store_range *range, size_t max_processes,
                     struct vitals_report *report, struct error *err);

/* Divides the range as a timeline does, and fills `count` values for each vital of the mask `wanted`, from
 * values[vital * count] on: its mean over time, summed over the processes, or else its peak. NAN is no reading. */
int store_read_vitals_timeline(struct store *store, const struct store_range *range, uint64_t wanted, double *values,
                               size_t count, struct error *err);

/* A window that spans several buckets is shared among them by time. What was not listened to counts as having no
 * window, and so does the time for which some process's window is still to come. */
struct store_bucket {
    int64_t covered_ns; /* how much of the bucket has any window; 0 is a gap, not an idle time */
    unsigned types;     /* a mask of the types that have a window here */
    /* Per second covered, all processes together: ns/s, bytes/s or throws/s. For a level, its mean. */
    double rate[PROFILE_TYPE_COUNT];
    bool has_collections;
    double pause_ns_per_second;
    double allocated_bytes_per_second; /* from the collections, so also without the alloc profile */
    double heap_bytes;                 /* the whole managed heap after a collection, as a mean */
};

/* Divides the range, whose ends must not be open, evenly into `count` buckets and fills them. No profile is decoded.
 * An unknown service gives empty buckets. */
int store_read_timeline(struct store *store, const struct store_range *range, struct store_bucket *buckets,
                        size_t count, struct error *err);

/* One process's profile of one window. */
struct store_row {
    int64_t id; /* rises with every row stored, and is never used again */
    enum profile_type type;
    size_t stack_count;
    struct pprof_bytes pprof; /* gzipped; pprof_decode gives the labels, "service" among them */
};

/* The first row with an id above `after_id` that ended at or after `not_before_ns`. `skipped`, if not NULL, gets the
 * number of older rows passed over on the way. The caller frees row->pprof.data. -ENOENT if there is none yet. */
int store_read_row_after(struct store *store, int64_t after_id, int64_t not_before_ns, struct store_row *row,
                         int64_t *skipped, struct error *err);
/* How many rows have an id above `after_id`, and the highest id so far (0 if none). */
int store_count_rows_after(struct store *store, int64_t after_id, int64_t *count, int64_t *last_id, struct error *err);

#endif
