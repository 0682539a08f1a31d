#include "base/profile_type.h"

#include <stdio.h>
#include <strings.h>

static const struct profile_type_info TYPES[PROFILE_TYPE_COUNT] = {
    [PROFILE_CPU] = {"cpu", "CPU time", "samples", UNIT_NANOSECONDS, false,
                     .pprof = {"samples", "cpu", "nanoseconds", "cpu", "nanoseconds"}, .pyroscope_name = "process_cpu"},
    [PROFILE_WALL] = {"wall", "Wall-clock time", "samples", UNIT_NANOSECONDS, false,
                      .pprof = {"samples", "wall", "nanoseconds", "wall", "nanoseconds"}, .pyroscope_name = "wall"},
    [PROFILE_ALLOC] = {"alloc", "Allocated memory", "objects", UNIT_BYTES, false,
                       .pprof = {"alloc_objects", "alloc_space", "bytes", "space", "bytes"},
                       .pyroscope_name = "memory"},
    [PROFILE_HEAP] = {"heap", "Live heap", "objects", UNIT_BYTES, true,
                      .pprof = {"inuse_objects", "inuse_space", "bytes", "space", "bytes"}, .pyroscope_name = "memory"},
    [PROFILE_EXCEPTIONS] = {"exceptions", "Exceptions thrown", "throws", UNIT_COUNT, false,
                            .pprof = {NULL, "exceptions", "count", "exceptions", "count"},
                            .pyroscope_name = "exception"},
    [PROFILE_LOCKS] = {"locks", "Lock wait time", "waits", UNIT_NANOSECONDS, false,
                       .pprof = {"contentions", "delay", "nanoseconds", "contentions", "count"},
                       .pyroscope_name = "mutex"},
};

const struct profile_type_info *profile_type_info(enum profile_type type) {
    return &TYPES[type];
}

bool profile_type_find(const char *name, enum profile_type *type) {
    for (enum profile_type candidate = 0; candidate < PROFILE_TYPE_COUNT; candidate++) {
        if (strcasecmp(name, TYPES[candidate].name) == 0) {
            *type = candidate;
            return true;
        }
    }
    return false;
}

struct profile_type_list profile_type_list(unsigned types) {
    struct profile_type_list list = {"none"};
    int used = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if ((types & PROFILE_BIT(type)) != 0)
            used += snprintf(list.text + used, sizeof list.text - used, "%s%s", used > 0 ? "," : "", TYPES[type].name);
    return list;
}
