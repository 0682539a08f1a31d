#include "daemon/profile/vitals.h"

#include "daemon/profile/amount.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

_Static_assert(VITAL_COUNT <= 64, "vitals.known has one bit for each");

#define LARGEST_VALUE 1e15 /* a target can claim anything */

static const struct vital_info VITALS[VITAL_COUNT] = {
    [VITAL_CPU] = {"cpu_cores", "CPU", VITAL_CORES, .help = "CPU time used, in cores."},
    [VITAL_CPU_LIMIT] = {"cpu_limit_cores", "CPU limit", VITAL_CORES, .help = "The cgroup's CPU quota, in cores."},
    [VITAL_THROTTLED_SHARE] = {"throttled_ratio", "Throttled periods", VITAL_SHARE,
                               .help = "Share of the cgroup's periods in which the quota ran out.", .is_peak = true},
    [VITAL_THROTTLED_TIME] = {"throttled_seconds_per_second", "Throttled time", VITAL_TIME_RATE,
                              .help = "Time that the quota held the cgroup back, summed over CPUs."},
    [VITAL_CPU_WAIT] = {"cpu_wait_seconds_per_second", "Waiting for a core", VITAL_TIME_RATE,
                        .help = "Time that threads were ready to run and had no core."},
    [VITAL_JIT] = {"jit_seconds_per_second", "JIT", VITAL_TIME_RATE, .help = "Time spent compiling."},
    [VITAL_RESIDENT] = {"resident_bytes", "Resident memory", VITAL_BYTES, .help = "Resident memory."},
    [VITAL_NATIVE] = {"native_bytes", "Native memory", VITAL_BYTES,
                      .help = "Resident memory that is neither a file's nor the GC's, as an estimate."},
    [VITAL_COMMITTED] = {"gc_committed_bytes", "Memory of the GC", VITAL_BYTES,
                         .help = "Memory that the GC has committed."},
    [VITAL_GROUP_MEMORY] = {"cgroup_memory_bytes", "Memory of the cgroup", VITAL_BYTES,
                            .help = "Memory that counts against the cgroup's limit."},
    [VITAL_MEMORY_LIMIT] = {"memory_limit_bytes", "Memory limit", VITAL_BYTES, .help = "The cgroup's memory limit."},
    [VITAL_HEAP] = {"heap_bytes", "Heap after a collection", VITAL_BYTES,
                    .help = "The managed heap after the latest collection."},
    [VITAL_LARGE_HEAP] = {"large_heap_bytes", "  large objects", VITAL_BYTES,
                          .help = "The large object heap after the latest collection."},
    [VITAL_ALLOCATED] = {"allocated_bytes_per_second", "Allocation", VITAL_BYTE_RATE,
                         .help = "Allocation, as known at each collection."},
    [VITAL_LARGE_ALLOCATED] = {"large_allocated_bytes_per_second", "  large objects", VITAL_BYTE_RATE,
                               .help = "Allocation of large objects, as known at each collection."},
    [VITAL_COLLECTIONS] = {"collections_per_second", "Collections", VITAL_NUMBER_RATE, .help = "Collections."},
    [VITAL_FULL_COLLECTIONS] = {"gen2_collections_per_second", "  of generation 2", VITAL_NUMBER_RATE,
                                .help = "Collections of generation 2."},
    [VITAL_GC_FOR_SMALL] = {"small_object_collections_per_second", "  for small objects", VITAL_NUMBER_RATE,
                            .help = "Collections to make room for small objects."},
    [VITAL_GC_FOR_LARGE] = {"large_object_collections_per_second", "  for large objects", VITAL_NUMBER_RATE,
                            .help = "Collections to make room for large objects."},
    [VITAL_GC_INDUCED] = {"induced_collections_per_second", "  induced", VITAL_NUMBER_RATE,
                          .help = "Collections that code asked for, as with GC.Collect."},
    [VITAL_GC_FOR_LOW_MEMORY] = {"low_memory_collections_per_second", "  for low memory", VITAL_NUMBER_RATE,
                                 .help = "Collections because memory was short."},
    [VITAL_GC_FOR_OTHER] = {"other_collections_per_second", "  for other reasons", VITAL_NUMBER_RATE,
                            .help = "Collections for any other reason."},
    [VITAL_PAUSE] = {"pause_seconds_per_second", "GC pauses", VITAL_TIME_RATE,
                     .help = "Time that collections stopped the process for."},
    [VITAL_LONGEST_PAUSE] = {"longest_pause_seconds", "Longest pause", VITAL_SECONDS,
                             .help = "The longest pause since the reading before.", .is_peak = true},
    [VITAL_THREADS] = {"threads", "Threads", VITAL_NUMBER, .help = "Threads."},
    [VITAL_POOL_THREADS] = {"pool_threads", "Pool threads", VITAL_NUMBER, .help = "Threads of the thread pool."},
    [VITAL_POOL_QUEUE] = {"pool_queue_length", "Pool queue", VITAL_NUMBER,
                          .help = "Work items that wait for a pool thread."},
    [VITAL_POOL_ITEMS] = {"pool_items_per_second", "Pool items done", VITAL_NUMBER_RATE,
                          .help = "Work items that the pool has finished."},
    [VITAL_POOL_STARVATIONS] = {"pool_starvations_per_second", "Pool starvation", VITAL_NUMBER_RATE,
                                .help = "Times that the pool grew because its threads were blocked."},
    [VITAL_DESCRIPTORS] = {"descriptors", "Descriptors", VITAL_NUMBER, .help = "Open files and sockets."},
    [VITAL_DESCRIPTOR_LIMIT] = {"descriptor_limit", "Descriptor limit", VITAL_NUMBER,
                                .help = "The limit of open files and sockets."},
    [VITAL_EXCEPTIONS] = {"exceptions_per_second", "Exceptions", VITAL_NUMBER_RATE, .help = "Exceptions thrown."},
    [VITAL_LOCK_WAITS] = {"lock_waits_per_second", "Lock waits", VITAL_NUMBER_RATE, .help = "Waits for a lock."},
    [VITAL_REQUESTS] = {"requests_per_second", "Requests", VITAL_NUMBER_RATE,
                        .help = "Requests that ASP.NET Core has begun."},
    [VITAL_REQUEST_ERRORS] = {"request_errors_per_second", "Request errors", VITAL_NUMBER_RATE,
                              .help = "Requests that ended with a status of 500 or more."},
    [VITAL_IN_FLIGHT] = {"requests_in_flight", "Requests in flight", VITAL_NUMBER,
                         .help = "Requests that have begun and not ended."},
};

const struct vital_info *vital_info(enum vital vital) {
    return &VITALS[vital];
}

enum vital vital_named(const char *name) {
    enum vital vital = 0;
    while (vital < VITAL_COUNT && strcasecmp(VITALS[vital].name, name) != 0)
        vital++;
    return vital;
}

static struct units_text number_text(double value) {
    if (value >= 100)
        return units_count(llround(value));
    struct units_text number;
    snprintf(number.text, sizeof number.text, "%.3g", value >= 1 ? value : round(value * 1000) / 1000);
    return number;
}

static struct units_text time_text(double seconds) {
    return seconds > 0 ? units_duration(llround(fmin(seconds, 1e9) * NS_PER_SECOND)) : number_text(0);
}

struct units_text vital_text(enum vital vital, double value) {
    switch (VITALS[vital].unit) {
    case VITAL_BYTES:
        return units_bytes(llround(value));
    case VITAL_SECONDS:
        return time_text(value);
    case VITAL_CORES:
        return amount_with_suffix(number_text(value), value == 1 ? " core" : " cores");
    case VITAL_SHARE:
        return amount_with_suffix(number_text(100 * value), "%");
    case VITAL_NUMBER_RATE:
        return amount_with_suffix(number_text(value), "/s");
    case VITAL_BYTE_RATE:
        return amount_with_suffix(units_bytes(llround(value)), "/s");
    case VITAL_TIME_RATE:
        return amount_with_suffix(time_text(value), value > 0 ? "/s" : "");
    case VITAL_NUMBER:
        break;
    }
    return number_text(value);
}

void vitals_set(struct vitals *vitals, enum vital vital, double value) {
    static const double STEPS_PER_UNIT[] = {
        [VITAL_NUMBER] = 1,  [VITAL_BYTES] = 1,         [VITAL_SECONDS] = 1e6, [VITAL_CORES] = 1e3,
        [VITAL_SHARE] = 1e3, [VITAL_NUMBER_RATE] = 1e3, [VITAL_BYTE_RATE] = 1, [VITAL_TIME_RATE] = 1e6,
    };
    if (!(value >= 0 && value <= LARGEST_VALUE))
        return;
    double steps = STEPS_PER_UNIT[VITALS[vital].unit];
    vitals->values[vital] = round(value * steps) / steps;
    vitals->known |= UINT64_C(1) << vital;
}
