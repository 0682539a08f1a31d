/* Series: numbers over time, or counts by size, each with a name and labels. A plain value. */
#ifndef DOTPROF_PROFILE_SERIES_H
#define DOTPROF_PROFILE_SERIES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Their numbers are stored. */
enum series_kind {
    SERIES_READINGS = 0,    /* a point is at a time, in ms; a rate is per second since the point before */
    SERIES_DISTRIBUTION = 1 /* a point counts the things whose size is `at` */
};

enum { SERIES_SET_MAX = 1024, SERIES_MAX_POINTS = 32768 };

struct series_key {
    const char *name;
    const char *labels; /* "KEY=VALUE" for each, parted by tabs; or "" */
    enum series_kind kind;
};

struct series_point {
    int64_t at;
    double value;
};

struct series {
    struct series_key key;
    struct series_point *points; /* sorted by `at`, each once */
    size_t count;
    size_t capacity;
};

/* All zeros is an empty set. It owns its keys and points. */
struct series_set {
    struct series *items;
    size_t count;
    size_t capacity;
};

/* Adds to the point at that place, which makes a sum over processes or windows. False past a limit, or without memory.
 */
bool series_set_add(struct series_set *set, struct series_key key, struct series_point point);
bool series_set_merge(struct series_set *into, const struct series *series);

/* NULL if there is none. */
const struct series *series_set_find(const struct series_set *set, const char *name, const char *labels);

size_t series_set_bytes(const struct series_set *set);
void series_set_free(struct series_set *set);

#endif
