#include "daemon/events/value_names.h"

#include "base/macros.h"

#include <string.h>

/* By value. They are spelled as in PerfView, where that has them. */
/* clang-format off */
static const char *const GC_REASONS[] = {"AllocSmall", "Induced", "LowMemory", "Empty", "AllocLarge", "OutOfSpaceSOH",
    "OutOfSpaceLOH", "InducedNotForced", "Internal", "InducedLowMemory", "InducedCompacting", "LowMemoryHost",
    "PMFullGC", "LowMemoryHostBlocking", "BgcTuningSOH", "BgcTuningLOH", "BgcStepping", "InducedAggressive"};
static const char *const GC_TYPES[] = {"NonConcurrentGC", "BackgroundGC", "ForegroundGC"};
static const char *const SUSPENSIONS[] = {"SuspendOther", "SuspendForGC", "SuspendForAppDomainShutdown",
    "SuspendForCodePitching", "SuspendForShutdown", "SuspendForDebugger", "SuspendForGCPrep",
    "SuspendForDebuggerSweep"};
static const char *const SEGMENTS[] = {"SmallObjectHeap", "LargeObjectHeap", "ReadOnlyHeap", "PinnedObjectHeap"};
static const char *const ALLOCATIONS[] = {"Small", "Large", "Pinned"};
static const char *const ROOTS[] = {"Stack", "FinalizeQueue", "Handles", "Older", "SizedRef", "Overflow",
    "DependentHandles", "NewFinalizeQueue", "Steal", "Background"};
static const char *const PAUSE_MODES[] = {"Batch", "Interactive", "LowLatency", "SustainedLowLatency", "NoGC"};
static const char *const ADJUSTMENTS[] = {"Warmup", "Initializing", "RandomMove", "ClimbingMove", "ChangePoint",
    "Stabilizing", "Starvation", "ThreadTimedOut", "CooperativeBlocking"};
static const char *const CONTENTIONS[] = {"Managed", "Native"};
static const char *const WAIT_SOURCES[] = {"Unknown", "MonitorWait"};
static const char *const SAMPLES[] = {"Error", "External", "Managed"};
/* clang-format on */

#define NAMES(names) names, ARRAY_LENGTH(names)

static const struct choice {
    const char *event;
    const char *field;
    const char *const *names;
    size_t count;
} CHOICES[] = {
    {"ThreadSample", "Type", NAMES(SAMPLES)},
    {"GCStart", "Reason", NAMES(GC_REASONS)},
    {"GCStart", "Type", NAMES(GC_TYPES)},
    {"GCTriggered", "Reason", NAMES(GC_REASONS)},
    {"GCGlobalHeapHistory", "Reason", NAMES(GC_REASONS)},
    {"GCGlobalHeapHistory", "PauseMode", NAMES(PAUSE_MODES)},
    {"GCSuspendEEBegin", "Reason", NAMES(SUSPENSIONS)},
    {"GCCreateSegment", "Type", NAMES(SEGMENTS)},
    {"GCMarkWithType", "Type", NAMES(ROOTS)},
    {"GCAllocationTick", "AllocationKind", NAMES(ALLOCATIONS)},
    {"AllocationSampled", "AllocationKind", NAMES(ALLOCATIONS)},
    {"ThreadPoolWorkerThreadAdjustmentAdjustment", "Reason", NAMES(ADJUSTMENTS)},
    {"ContentionStart", "ContentionFlags", NAMES(CONTENTIONS)},
    {"ContentionStop", "ContentionFlags", NAMES(CONTENTIONS)},
    {"WaitHandleWaitStart", "WaitSource", NAMES(WAIT_SOURCES)},
};

const char *events_value_name(const struct runtime_layout *layout, const char *field, uint64_t value) {
    for (const struct choice *choice = CHOICES; choice < CHOICES + ARRAY_LENGTH(CHOICES); choice++)
        if (value < choice->count && choice->field[0] == field[0] && strcmp(choice->field, field) == 0 &&
            strcmp(choice->event, layout->name) == 0)
            return choice->names[value];
    return NULL;
}
