/* Finding leaks: the stacks whose live bytes keep growing over a series of heap or native profiles. */
#ifndef DOTPROF_PROFILE_HEAP_GROWTH_H
#define DOTPROF_PROFILE_HEAP_GROWTH_H

#include "daemon/profile/profile.h"

enum {
    HEAP_GROWTH_MIN_WINDOWS = 3,  /* fewer cannot tell growth from a single step */
    HEAP_GROWTH_MAX_WINDOWS = 48, /* per process; choose them evenly from a longer series */
};

struct heap_growth;

/* NULL if there is no memory. */
struct heap_growth *heap_growth_new(enum profile_type type, size_t limit_bytes);
void heap_growth_free(struct heap_growth *growth);

/* Give one process's profiles in time order, then call heap_growth_end_process; likewise for the next process.
 * Returns 0 or -ENOMEM. */
int heap_growth_add(struct heap_growth *growth, const struct profile *heap, struct error *err);
/* Says that profiling began in this range, so even what its first profile holds is a gain. */
void heap_growth_begin_empty(struct heap_growth *growth);
void heap_growth_end_process(struct heap_growth *growth);

/* The stacks that keep growing, as a profile whose values are bytes per hour, summed over the processes, and
 * whose counts are the bytes live at the end. Its duration is the longest series'. */
const struct profile *heap_growth_rates(const struct heap_growth *growth);
/* Likewise those that grew, stopped and gave nothing back, with the bytes gained as their values. So does a leak whose
 * service has gone idle, and a cache that has filled. */
const struct profile *heap_growth_stopped(const struct heap_growth *growth);
void heap_growth_set_own_code(struct heap_growth *growth, const struct text_list *prefixes);
/* Whether some process was profiled before the range, so that it may have leaked then. */
bool heap_growth_has_past(const struct heap_growth *growth);
void heap_growth_drop_source_text(struct heap_growth *growth);
/* The most windows that any one process had. */
size_t heap_growth_window_count(const struct heap_growth *growth);

struct profile_filter;

/* A copy with only the stacks that pass, which the caller frees. Returns 0 or -ENOMEM. */
int heap_growth_filter(const struct heap_growth *growth, const struct profile_filter *filter, struct heap_growth **kept,
                       struct error *err);

#endif
