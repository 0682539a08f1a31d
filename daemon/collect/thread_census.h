/* Counts the distinct threads that have written events, in bounded memory. */
#ifndef DOTPROF_COLLECT_THREAD_CENSUS_H
#define DOTPROF_COLLECT_THREAD_CENSUS_H

#include "base/map.h"

/* A thread counts again if at least so many others have written since it last did. */
enum { THREAD_CENSUS_MEMORY = 4096 };

/* All zeros is the start. */
struct thread_census {
    uint64_t count;
    uint64_t last_id;
    uint64_t last_flush;
    struct map recent; /* to the number of the flush that took its latest event */
    struct map older;
};

/* Returns whether the thread had to start a buffer for the event: the runtime takes each thread's away when it flushes.
 * Without memory, the thread is not counted. */
bool thread_census_add(struct thread_census *census, uint64_t thread_id, int64_t time_ns);
void thread_census_free(struct thread_census *census);

#endif
