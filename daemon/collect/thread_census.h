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
    struct map recent;
    struct map older;
};

/* Without memory, the thread is not counted. */
void thread_census_add(struct thread_census *census, uint64_t thread_id);
void thread_census_free(struct thread_census *census);

#endif
