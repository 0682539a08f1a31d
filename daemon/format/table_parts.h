/* The sections of the text output, which table.c puts together. Those that can fail return 0 or -ENOMEM. */
#ifndef DOTPROF_FORMAT_TABLE_PARTS_H
#define DOTPROF_FORMAT_TABLE_PARTS_H

#include "daemon/format/format.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/flat.h"

/* table_methods.c: where the profile's total goes. `flat` is made from `original`, which has the lines. */
int table_write_methods(FILE *out, const struct profile_set *set, const struct profile *original,
                        const struct profile *flat, struct error *err);

/* table_changes.c: what grew and shrank since `base`. */
int table_write_changes(FILE *out, const struct profile *base, const struct profile *profile, bool by_count,
                        struct error *err);

/* table_growth.c: which heap stacks keep growing. */
int table_write_growth(FILE *out, const struct heap_growth *growth, enum flat_detail detail, struct error *err);

/* table_groups.c: the part of each pod, version or the like. */
int table_write_groups(FILE *out, const struct profile_set *set, const struct profile *profile, struct error *err);
/* Its total as a rate or a level of one process, by its basis. */
struct units_text table_per_process(const struct profile *part, bool by_count);

struct table_leader {
    char text[256];
};

/* "  <- Shop.Cart.Add (62%)": the method that answers for most of a part. An empty part leaves it as it is. */
int table_find_leader(const struct profile_set *set, const struct profile *part, struct table_leader *leader,
                      struct error *err);

/* table_processes.c: the part of each process, if the stacks have such labels. */
int table_write_processes(FILE *out, const struct profile_set *set, const struct profile *profile, struct error *err);

/* table_holders.c and table_pending.c: the two views of a heap snapshot. `base` may be NULL. */
int table_write_holders(FILE *out, const struct profile_set *set, const struct profile *base,
                        const struct profile *profile, struct error *err);
int table_write_pending(FILE *out, const struct profile *base, const struct profile *profile, struct error *err);

static inline enum profile_unit table_unit(const struct profile *profile, bool by_count) {
    return by_count ? UNIT_COUNT : profile_type_info(profile_get_type(profile))->unit;
}

/* A cell with a sign, which is blank for 0. */
static inline void table_put_change(FILE *out, int64_t change, enum profile_unit unit) {
    struct units_text size = amount_text((double)change, unit);
    char cell[sizeof size.text + 1] = "";
    if (change != 0)
        snprintf(cell, sizeof cell, "%s%s", change > 0 ? "+" : "", size.text);
    fprintf(out, "%12s", cell);
}

#endif
