/* Which stored rows a range means. For daemon/store/ only; each of these works within a transaction. */
#ifndef DOTPROF_STORE_ROW_RANGE_H
#define DOTPROF_STORE_ROW_RANGE_H

#include "daemon/store/database.h"

struct selection {
    int64_t service_id; /* 0 if there is no such service */
    const char *type;   /* the name of a type, for `profiles`; "" for `windows` */
    int64_t first_middle_ns;
    int64_t last_middle_ns;
    int64_t until_ns; /* as asked for */
};

/* A statement that holds one of these conditions starts its VALUES with SELECTED. */
#define SELECTED_PROFILES " service_id = ?1 AND type = ?2 AND middle_ns BETWEEN ?3 AND ?4 "
#define SELECTED_WINDOWS " service_id = ?1 AND middle_ns BETWEEN ?3 AND ?4 "
#define SELECTED(selection)                                                                         \
    NUMBER((selection)->service_id), TEXT((selection)->type), NUMBER((selection)->first_middle_ns), \
        NUMBER((selection)->last_middle_ns)

/* The windows that belong to the range, by the rule that store.h gives. */
struct selection selection_of_range(struct store *store, const struct store_range *range, const char *type);
/* At least all the windows that touch the range. */
struct selection selection_around_range(struct store *store, const struct store_range *range, const char *type);

struct last_row {
    int64_t process_id;
    int64_t id; /* in `profiles` or `windows`, as the selection has it */
    int64_t start_ns;
    int64_t end_ns;
};

/* What makes up a level: the last selected row of each process that was alive at the range's end, or else of the last
 * to die. The caller frees them. */
struct last_row *selection_last_rows(struct store *store, const struct selection *selection, size_t *count);

#endif
