/* The sizes of one process's tables. */
#ifndef DOTPROF_TARGET_LIMITS_H
#define DOTPROF_TARGET_LIMITS_H

#include "base/macros.h"
#include "config/settings.h"
#include "daemon/collect/collector.h"

/* Each as its own setting has it, but within a share of `memory_limit`. Two windows are alive at a time, and a finished
 * one is copied. */
static inline struct collect_limits collect_limits_of(const struct settings *settings) {
    enum { TRACKED_OBJECT_BYTES = 128 };
    uint64_t limit = settings->memory_limit;
    return (struct collect_limits){
        .stack_table_bytes = MIN(settings->stack_table_size, limit / 8),
        .tracked_objects = MIN(settings->max_tracked_objects, limit / 8 / TRACKED_OBJECT_BYTES),
        .method_names_bytes = MIN(settings->method_names_size, limit / 2),
        .merger_bytes = MIN(32 * MIB, limit / 4),
    };
}

#endif
