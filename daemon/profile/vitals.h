/* Vitals: cheap numbers about a process that are always on. One table names them for the history and every output. */
#ifndef DOTPROF_PROFILE_VITALS_H
#define DOTPROF_PROFILE_VITALS_H

#include "base/clock.h"
#include "base/units.h"

#include <stdbool.h>

#define VITALS_INTERVAL_NS (5 * NS_PER_SECOND)
#define VITALS_INTERVAL_MS ((double)VITALS_INTERVAL_NS / (double)NS_PER_MS)
#define VITALS_GAP_MS (1.5 * VITALS_INTERVAL_MS)  /* readings further apart have one missing between them */
#define VITALS_SHORTEST_RATE_NS (200 * NS_PER_MS) /* CPU time moves in ticks of 10 ms */

/* In the order in which they are shown. */
enum vital {
    VITAL_CPU,
    VITAL_CPU_LIMIT,
    VITAL_THROTTLED_SHARE,
    VITAL_THROTTLED_TIME,
    VITAL_CPU_WAIT,
    VITAL_JIT,
    VITAL_RESIDENT,
    VITAL_NATIVE,
    VITAL_COMMITTED,
    VITAL_GROUP_MEMORY,
    VITAL_MEMORY_LIMIT,
    VITAL_HEAP,
    VITAL_LARGE_HEAP,
    VITAL_ALLOCATED,
    VITAL_LARGE_ALLOCATED,
    VITAL_COLLECTIONS,
    VITAL_FULL_COLLECTIONS,
    VITAL_GC_FOR_SMALL, /* these five are in the order of enum gc_cause */
    VITAL_GC_FOR_LARGE,
    VITAL_GC_INDUCED,
    VITAL_GC_FOR_LOW_MEMORY,
    VITAL_GC_FOR_OTHER,
    VITAL_PAUSE,
    VITAL_LONGEST_PAUSE,
    VITAL_THREADS,
    VITAL_POOL_THREADS,
    VITAL_POOL_QUEUE,
    VITAL_POOL_ITEMS,
    VITAL_POOL_STARVATIONS,
    VITAL_DESCRIPTORS,
    VITAL_DESCRIPTOR_LIMIT,
    VITAL_EXCEPTIONS,
    VITAL_LOCK_WAITS,
    VITAL_REQUESTS,
    VITAL_REQUEST_ERRORS,
    VITAL_IN_FLIGHT,
    VITAL_COUNT,
};

enum vital_unit {
    VITAL_NUMBER,
    VITAL_BYTES,
    VITAL_SECONDS,
    VITAL_CORES,
    VITAL_SHARE,
    VITAL_NUMBER_RATE,
    VITAL_BYTE_RATE,
    VITAL_TIME_RATE,
};

struct vital_info {
    const char *name; /* of its series: public, and stored */
    const char *title;
    enum vital_unit unit;
    const char *help;
    bool is_peak; /* of several processes or readings the largest counts, not their sum or mean */
};

const struct vital_info *vital_info(enum vital vital);

/* VITAL_COUNT if no vital has that name. */
enum vital vital_named(const char *name);

struct units_text vital_text(enum vital vital, double value);

/* Some vitals, at about one time. All zeros has none: a value that cannot be had is absent, and not 0. */
struct vitals {
    uint64_t known; /* a bit for each */
    double values[VITAL_COUNT];
};

static inline bool vitals_have(const struct vitals *vitals, enum vital vital) {
    return (vitals->known >> vital & 1) != 0;
}

/* A pool whose threads each finish fewer work items in a second than this may be blocked. False for NAN. */
static inline bool vital_pool_is_sluggish(double items, double threads) {
    enum { BRISK_ITEMS_PER_THREAD = 500 };
    return items < BRISK_ITEMS_PER_THREAD * threads;
}

/* What is negative or no number stays absent. The rest is rounded to what is worth storing. */
void vitals_set(struct vitals *vitals, enum vital vital, double value);

/* Negative if either count is unknown, or it has started anew. */
static inline double vital_growth(int64_t before, int64_t now) {
    return before >= 0 && now >= before ? (double)(now - before) : -1;
}

#endif
