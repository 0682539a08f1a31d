#include "base/profile_type.h"

#include <stdio.h>
#include <strings.h>

#define INFO(id, its_name, ...) [PROFILE_##id] = {.name = (its_name), __VA_ARGS__},
static const struct profile_type_info TYPES[PROFILE_SNAPSHOT_TYPES_END] = {
    [PROFILE_HOLDERS] = {.name = "holders",
                         .title = "Memory by holder",
                         .short_title = "Holders",
                         .counted = "objects",
                         .unit = UNIT_BYTES,
                         .is_level = true,
                         .pprof = {"retained_objects", "retained_space", "bytes", "space", "bytes"}},
    [PROFILE_PENDING] = {.name = "pending",
                         .title = "Pending async calls",
                         .short_title = "Pending calls",
                         .counted = "chains",
                         .unit = UNIT_COUNT,
                         .is_level = true,
                         .pprof = {NULL, "pending", "count", "pending", "count"}},
    PROFILE_TYPES(INFO)};

const struct profile_type_info *profile_type_info(enum profile_type type) {
    return &TYPES[type];
}

const struct profile_type_alias *profile_type_grafana_alias(enum profile_type type) {
    static const struct profile_type_alias exceptions = {{NULL, "exception", "count", "cpu", "nanoseconds"},
                                                         "process_cpu"};
    return type == PROFILE_EXCEPTIONS ? &exceptions : NULL;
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
