/* What each version of .NET may be asked, and what harms it. No other file compares version numbers. */
#ifndef DOTPROF_BASE_RUNTIME_TRAITS_H
#define DOTPROF_BASE_RUNTIME_TRAITS_H

#include <stdbool.h>

struct runtime_traits {
    int major; /* with the next, the first version that the row holds for */
    int patch;
    bool survives_session_churn; /* older ones leak or crash when sessions are opened again and again */
    bool shows_collectible_code; /* in its memory map, in the way that daemon/proc/code_heaps.c knows */
    bool has_gc_regions;  /* unless told otherwise: one range for the heap, as daemon/proc/memory_areas.c knows */
    bool chooses_rundown; /* CollectTracing4: a rundown can leave out JIT-compiled methods */
    bool filters_events;  /* CollectTracing5 */
    bool reports_wait_handles;
    bool samples_allocations;
    bool forgets_il_maps;         /* others build the debugger's tables to send one, and keep 400 bytes a method */
    bool flags_native_samples;    /* others flag nearly all running code as native */
    bool has_known_objects;       /* laid out as daemon/proc/object_census.c knows */
    bool dumps_in_one_collection; /* others force a second one when the dump's session stops */
    bool numbers_lock_owners;     /* by ManagedThreadId, where others give the system's id */
    bool enables_after_reply;     /* it says that a session has started before its events are on */
    bool has_runtime_async;       /* whose awaits send no task events. The framework is compiled with it */
    /* Memory that a rundown takes beside its buffer, for each byte of JIT-compiled code. To list IL maps, the runtime
     * builds the debugger's tables, and keeps those. One that does not choose its rundown always lists them. */
    unsigned rundown_bytes_per_code_byte;
    unsigned mapped_rundown_bytes_per_code_byte; /* with IL maps; 0 where that is no choice */
    const char *known_fault;                     /* a sentence for `status`, or NULL */
};

/* `major` is 0 for a runtime that does not tell, as .NET Core 3 does not. */
const struct runtime_traits *runtime_traits(int major);

/* Of a version such as "8.0.15", or "" if it is not known. */
const struct runtime_traits *runtime_traits_of_version(const char *version);

#endif
