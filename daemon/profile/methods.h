/* A flat profile summed by frame: the table behind the text output, comparisons and `top`. */
#ifndef DOTPROF_PROFILE_METHODS_H
#define DOTPROF_PROFILE_METHODS_H

#include "daemon/profile/sites.h"

struct method_row {
    uint32_t frame;
    const char *name; /* both borrowed from the profile */
    const char *module;
    int64_t self;
    int64_t total; /* of the stacks that hold the frame, each once however deep it recurses */
};

struct method_table {
    struct method_row *rows;
    size_t count;
    int64_t total; /* of the whole profile, or for callers of the callee */
};

enum method_order { METHODS_BY_SELF, METHODS_BY_TOTAL, METHODS_BY_NAME };

/* Each of these fills a table, sorted by self, that method_table_free releases. `by_count` sums counts instead of
 * values. They return 0 or -ENOMEM. */

/* Every method. Where stacks end in `new T` or `throw T`, that leaf is left out and self goes to the method that
 * allocates or throws. */
int method_table_of_methods(const struct profile *profile, bool by_count, struct method_table *table,
                            struct error *err);
/* Only the `new T` and `throw T` leaves. */
int method_table_of_types(const struct profile *profile, bool by_count, struct method_table *table, struct error *err);
/* Like method_table_of_methods, but self goes to each stack's site. */
int method_table_of_sites(const struct profile *profile, bool by_count, struct method_table *table, struct error *err);
/* The sites of the stacks that end in `leaf`. */
int method_table_of_leaf_sites(const struct profile *profile, uint32_t leaf, bool by_count, struct method_table *table,
                               struct error *err);
/* The direct callers of `callee`: self is the callee's own amount under that caller, total includes what it calls. */
int method_table_of_callers(const struct profile *profile, uint32_t callee, bool by_count, struct method_table *table,
                            struct error *err);

typedef int method_table_builder(const struct profile *profile, bool by_count, struct method_table *table,
                                 struct error *err);

void method_table_sort(struct method_table *table, enum method_order order);
void method_table_free(struct method_table *table);
/* As strcmp: by name, then by module. */
int method_row_compare_names(const struct method_row *a, const struct method_row *b);

#endif
