/* Which stored rows a range means. For daemon/store/ only; each of these works within a transaction. */
#ifndef DOTPROF_STORE_ROW_RANGE_H
#define DOTPROF_STORE_ROW_RANGE_H

#include "daemon/store/database.h"
#include "daemon/store/store.h"

struct row_range {
    int64_t service_id; /* 0 if there is no such service */
    const char *type;   /* the name of a type, for `profiles`; "" for `windows` */
    int64_t first_middle_ns;
    int64_t last_middle_ns;
    int64_t until_ns; /* as asked for */
};

/* A statement that holds one of these conditions starts its VALUES with SPAN. */
#define PROFILES_IN_SPAN " service_id = ?1 AND type = ?2 AND middle_ns BETWEEN ?3 AND ?4 AND is_chosen(process_id) "
#define WINDOWS_IN_SPAN " service_id = ?1 AND middle_ns BETWEEN ?3 AND ?4 AND is_chosen(process_id) "
#define SPAN(span) \
    NUMBER((span)->service_id), TEXT((span)->type), NUMBER((span)->first_middle_ns), NUMBER((span)->last_middle_ns)

/* The windows that belong to the range, by the rule that store.h gives. */
struct row_range row_range_of(struct store *store, const struct store_range *range, const char *type);
/* At least all the windows that touch the range. */
struct row_range row_range_around(struct store *store, const struct store_range *range, const char *type);

/* The newest windows of a service's processes that have not ended. Its parameters are the service as ?1 and the next
 * function's result as ?2: a process with such a window has another that is open, or on its way to the store. */
#define PENDING_WINDOWS                                                                                   \
    " processes JOIN windows ON windows.id = last_window_id WHERE processes.service_id = ?1 AND ended_ns" \
    " IS NULL AND is_chosen(process_id) AND windows.middle_ns + windows.duration_ns / 2 > ?2 "
int64_t row_range_pending_since(struct store *store, int64_t service_id);

/* From then on, some process's window is not yet stored. 0 if none is awaited. */
int64_t row_range_complete_until(struct store *store, int64_t service_id);

struct last_row {
    int64_t process_id;
    int64_t id; /* in `profiles` or `windows`, as the span has it */
    int64_t start_ns;
    int64_t end_ns;
};

/* What makes up a level: the last selected row of each process that was alive at the range's end, or else of the last
 * to die. The caller frees them. */
struct last_row *row_range_last_rows(struct store *store, const struct row_range *span, size_t *count);

#endif
