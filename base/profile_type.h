/* The kinds of profile, and what their two values mean. Names, not numbers, go into files and APIs. */
#ifndef DOTPROF_BASE_PROFILE_TYPE_H
#define DOTPROF_BASE_PROFILE_TYPE_H

#include "base/profile_types.h"

#include <stdbool.h>

#define PROFILE_TYPE_ENUMERATOR(id, ...) PROFILE_##id,
enum profile_type {
    PROFILE_TYPES(PROFILE_TYPE_ENUMERATOR) PROFILE_TYPE_COUNT,
    /* A heap snapshot gives these. They cannot be recorded, stored or found by name, and are in no set of types. */
    PROFILE_HOLDERS = PROFILE_TYPE_COUNT,
    PROFILE_PENDING,
    PROFILE_SNAPSHOT_TYPES_END,
};

/* A string literal: "cpu, wall, " and so on. */
#define PROFILE_TYPE_NAME(id, name, ...) name ", "
#define PROFILE_TYPE_NAMES PROFILE_TYPES(PROFILE_TYPE_NAME)

/* A set of types is an unsigned mask of these bits. */
#define PROFILE_BIT(type) (1U << (type))
#define PROFILE_ALL_TYPES (PROFILE_BIT(PROFILE_TYPE_COUNT) - 1)

enum profile_unit { UNIT_NANOSECONDS, UNIT_BYTES, UNIT_COUNT };

/* Fixed for each type: pprof merges only profiles whose names are equal, and history is read by them. */
struct pprof_type_names {
    const char *count; /* NULL where the value is itself the count */
    const char *value;
    const char *value_unit;
    const char *period;
    const char *period_unit;
};

/* Every stack has a count and a value. */
struct profile_type_info {
    const char *name;
    const char *title;
    const char *short_title; /* for a tab */
    const char *counted;     /* what the count counts */
    enum profile_unit unit;  /* of the value */
    bool is_level;           /* a state at the end of a window, which is never summed over time */
    bool is_thread_time;     /* so a rate is a number of cores or threads */
    bool ends_in_type;       /* its leaves are `new T` or `throw T` */
    struct pprof_type_names pprof;
    const char *pyroscope_name; /* the first part of a profile type id, as its own clients name it */
};

struct profile_type_alias {
    struct pprof_type_names pprof;
    const char *pyroscope_name;
};

const struct profile_type_info *profile_type_info(enum profile_type type);

/* The names under which Grafana knows a type; NULL if it knows ours, or none. */
const struct profile_type_alias *profile_type_grafana_alias(enum profile_type type);

/* Ignores letter case. */
bool profile_type_find(const char *name, enum profile_type *type);

struct profile_type_list {
    char text[sizeof PROFILE_TYPE_NAMES];
};

/* "cpu,alloc", or "none". */
struct profile_type_list profile_type_list(unsigned types);

#endif
