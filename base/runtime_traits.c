#include "base/runtime_traits.h"

#include "base/macros.h"

#include <stdio.h>

#define SINCE_8 .survives_session_churn = true, .has_known_objects = true, .has_gc_regions = true
#define SINCE_9 SINCE_8, .chooses_rundown = true, .reports_wait_handles = true, .rundown_bytes_per_code_byte = 2
#define SINCE_10                                                                           \
    SINCE_9, .filters_events = true, .samples_allocations = true, .forgets_il_maps = true, \
             .dumps_in_one_collection = true, .mapped_rundown_bytes_per_code_byte = 3

static const struct runtime_traits TRAITS[] = {
    {0, 0, .enables_after_reply = true, .rundown_bytes_per_code_byte = 8}, /* .NET Core 3 tells no version */
    {3, 0, .flags_native_samples = true, .rundown_bytes_per_code_byte = 8,
     .known_fault = "Before 3.1.5 this runtime leaks native memory while it is traced. Update it, or start the process "
                    "with MALLOC_ARENA_MAX=2."},
    {3, 5, .flags_native_samples = true, .rundown_bytes_per_code_byte = 8},
    {8, 0, SINCE_8, .shows_collectible_code = true, .flags_native_samples = true, .rundown_bytes_per_code_byte = 8},
    {9, 0, SINCE_9, .shows_collectible_code = true, .mapped_rundown_bytes_per_code_byte = 8},
    {10, 0, SINCE_10, .shows_collectible_code = true},
    {10, 12, SINCE_10, .shows_collectible_code = true, .flags_native_samples = true},
    {11, 0, SINCE_10, .shows_collectible_code = true, .flags_native_samples = true, .numbers_lock_owners = true,
     .enables_after_reply = true, .has_runtime_async = true},
};

static const struct runtime_traits *find(int major, int patch) {
    const struct runtime_traits *row = &TRAITS[ARRAY_LENGTH(TRAITS) - 1];
    while (row > TRAITS && (row->major > major || (row->major == major && row->patch > patch)))
        row--;
    return row;
}

const struct runtime_traits *runtime_traits(int major) {
    return find(major, 0);
}

const struct runtime_traits *runtime_traits_of_version(const char *version) {
    int major = 0;
    int patch = 0;
    int known = sscanf(version, "%4d.%*4d.%4d", &major, &patch);
    return find(major, major == 3 && known < 2 ? 5 : patch); /* a fault is not claimed without the patch number */
}
