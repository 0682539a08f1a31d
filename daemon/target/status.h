/* What a target tells of itself. */
#ifndef DOTPROF_TARGET_STATUS_H
#define DOTPROF_TARGET_STATUS_H

#include "daemon/target/captures.h"
#include "daemon/target/costs.h"
#include "daemon/target/ending.h"
#include "daemon/target/form.h"
#include "daemon/target/names.h"
#include "daemon/target/native_feed.h"
#include "daemon/target/request_totals.h"
#include "daemon/target/vitals_meter.h"
#include "daemon/target/windows.h"

struct target_parts {
    struct target_context context;
    struct form form;
    struct engine *engine;
    struct cpu_feed *cpu;
    struct native_feed *native;
    struct costs costs;
    struct names *names;
    struct windows *windows;
    struct vitals_meter *vitals;
    struct captures *captures;
    struct request_totals requests;
    struct ending ending;
};

/* Fills all but the id. */
void status_describe(const struct target_parts *parts, int64_t now_ns, struct process_status *status);

/* The types that lack events because of the engine's problem. */
unsigned status_troubled_types(const struct target_parts *parts);

/* Adds to a window what only the target knows. */
void status_annotate(const struct target_parts *parts, struct window_result *result);

size_t status_memory_bytes(const struct target_parts *parts);

#endif
