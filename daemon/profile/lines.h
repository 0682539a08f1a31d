/* A profile summed by source line. */
#ifndef DOTPROF_PROFILE_LINES_H
#define DOTPROF_PROFILE_LINES_H

#include "daemon/profile/profile.h"

struct line_sums {
    int64_t count;
    int64_t value;
};

struct line_row {
    uint32_t frame; /* a location */
    uint32_t function;
    struct source_lines lines;
    struct line_sums own;          /* of the stacks whose site it is: see sites.h */
    struct line_sums total;        /* of those that hold it, each once */
    struct line_sums function_own; /* of the whole function, with its samples that have no line */
};

/* Sorted by function, then by file and line. The caller frees the rows. */
struct line_table {
    struct line_row *rows;
    size_t count;
};

/* Returns 0 or -ENOMEM. */
int line_table_of(const struct profile *profile, struct line_table *table, struct error *err);

#endif
