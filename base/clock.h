/* Times and durations are int64_t nanoseconds throughout. */
#ifndef DOTPROF_BASE_CLOCK_H
#define DOTPROF_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_SECOND (1000 * NS_PER_MS)
#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)
#define NEVER INT64_MAX

static inline int64_t clock_read(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* The clock that the runtime and the kernel stamp events with. */
static inline int64_t clock_monotonic(void) {
    return clock_read(CLOCK_MONOTONIC);
}

/* For labelling results only: it can step. */
static inline int64_t clock_unix(void) {
    return clock_read(CLOCK_REALTIME);
}

static inline double clock_seconds(int64_t duration) {
    return (double)duration / (double)NS_PER_SECOND;
}

#endif
