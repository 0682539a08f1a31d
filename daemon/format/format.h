/* The output formats. A new one is one file with a writer, and one row in format.c. */
#ifndef DOTPROF_FORMAT_FORMAT_H
#define DOTPROF_FORMAT_FORMAT_H

#include <stdio.h>

#include "daemon/profile/flat.h"
#include "daemon/profile/profile.h"

struct gc_summary;
struct heap_growth;
struct profile_groups;

/* What the text table of a snapshot's holders needs besides them. */
struct snapshot_details {
    const struct profile *types; /* one stack of one frame for each type; NULL leaves out their table */
    const struct profile *base_types;
    const struct profile *allocations; /* the process's `heap` profile; or NULL */
    const struct profile *base_allocations;
};

/* What one file shows. Everything is borrowed, and all but the profiles is optional. */
struct profile_set {
    const char *title; /* the service, process or trace */
    const struct profile *const *profiles;
    size_t profile_count; /* each is of another type */
    /* For each profile the one to compare it with, unscaled; NULL where there is none. */
    const struct profile *const *bases;
    const struct gc_summary *collections;
    struct time_covered collections_time;     /* if all zero, that of the longest profile */
    const struct heap_growth *const *growths; /* for each profile; NULL where there is none */
    bool by_count;
    bool by_line; /* in the formats that otherwise go by function */
    struct snapshot_details snapshot;
    const struct profile_groups *const *groups; /* by type; NULL where there are none */
};

static inline enum flat_detail profile_set_detail(const struct profile_set *set) {
    return set->by_line ? FLAT_LINE_NAMES : FLAT_FUNCTIONS;
}

enum { PROFILE_TITLE_SIZE = 256 };

/* The title as text that is safe to print, or else the first profile's service. Returns `title`. */
const char *profile_set_title(const struct profile_set *set, char title[PROFILE_TITLE_SIZE]);

struct profile_format {
    const char *name;       /* "pprof", "folded", "speedscope", "html" or "text" */
    const char *endings[3]; /* of a file's name, the usual one first; NULL after the last */
    const char *media_type;
    bool holds_several; /* otherwise the writer takes exactly one profile */
    bool compares;      /* otherwise the writer ignores `bases` */
    /* Returns 0 or -errno. A failed write is left in the stream's error flag, for whoever closes it. */
    int (*write)(FILE *out, const struct profile_set *set, struct error *err);
};

/* Each gives NULL if there is no such format. */
const struct profile_format *profile_format_at(size_t index);
const struct profile_format *profile_format_named(const char *name);
/* By the path's ending, in any letter case. If `ending` is not NULL, it is pointed at that ending within `path`. */
const struct profile_format *profile_format_of_path(const char *path, const char **ending);

int folded_write(FILE *out, const struct profile_set *set, struct error *err);
int html_write(FILE *out, const struct profile_set *set, struct error *err);
int pprof_write(FILE *out, const struct profile_set *set, struct error *err);
int speedscope_write(FILE *out, const struct profile_set *set, struct error *err);
int table_write(FILE *out, const struct profile_set *set, struct error *err);

#endif
