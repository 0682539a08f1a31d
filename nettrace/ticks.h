/* A stream's clock. */
#ifndef DOTPROF_NETTRACE_TICKS_H
#define DOTPROF_NETTRACE_TICKS_H

#include "base/clock.h"
#include "base/macros.h"
#include "nettrace/sink.h"

/* A faster clock would overflow ticks_to_ns. */
#define TICKS_PER_SECOND_MAX (UINT64_MAX / NS_PER_SECOND)

static inline int64_t ticks_to_ns(uint64_t ticks, uint64_t per_second) {
    const uint64_t latest = NETTRACE_TIME_MAX;
    if (per_second == NS_PER_SECOND)
        return (int64_t)MIN(ticks, latest);
    uint64_t seconds = ticks / per_second;
    if (seconds >= latest / NS_PER_SECOND)
        return NETTRACE_TIME_MAX;
    return (int64_t)(seconds * NS_PER_SECOND + ticks % per_second * NS_PER_SECOND / per_second);
}

#endif
