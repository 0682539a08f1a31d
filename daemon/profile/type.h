/* The kinds of profile, and what their numbers mean. A new kind is one more row in type.c. */
#ifndef DAEMON_PROFILE_TYPE_H
#define DAEMON_PROFILE_TYPE_H

#include <stdbool.h>

/* A set of types is a mask with bit (1u << type). Files and the store hold the names, never these numbers. */
enum profile_type {
    PROFILE_CPU,
    PROFILE_WALL,
    PROFILE_ALLOC,
    PROFILE_HEAP,
    PROFILE_EXCEPTIONS,
    PROFILE_LOCKS,
    PROFILE_TYPE_COUNT
};

enum profile_unit { PROFILE_UNIT_COUNT, PROFILE_UNIT_NANOSECONDS, PROFILE_UNIT_BYTES };

struct profile_type_info {
    const char *name;       /* "alloc" */
    const char *title;      /* "Allocations" */
    const char *count_noun; /* what a stack's count counts: "objects" */
    enum profile_unit unit; /* of a stack's value */
    bool is_level;          /* a state at one moment, which must not be summed over time */
    const char *leaf_word;  /* "new" or "throw" where the leaf names a type and not a method, else NULL */
    /* The names of pprof's sample types and period type. They are fixed, since pprof merges only equal ones. */
    const char *pprof_count; /* NULL where the value is itself the count */
    const char *pprof_value;
    const char *pprof_period;
};

const struct profile_type_info *profile_type_info(enum profile_type type);
const char *profile_type_name(enum profile_type type);
bool profile_type_find(const char *name, enum profile_type *type);

/* "count", "nanoseconds" or "bytes". */
const char *profile_unit_name(enum profile_unit unit);

#endif
