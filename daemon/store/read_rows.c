/* The stored profiles one by one, in the order of storing. */
#include <stdlib.h>
#include <string.h>

#include "daemon/store/database.h"
#include "daemon/store/store.h"

static void copy_row(struct store *store, sqlite3_stmt *query, struct store_row *row) {
    const void *data = sqlite3_column_blob(query, 4);
    size_t size = (size_t)sqlite3_column_bytes(query, 4);
    row->id = sqlite3_column_int64(query, 0);
    row->stack_count = (size_t)sqlite3_column_int64(query, 2);
    row->pprof = (struct pprof_bytes){malloc(size + 1), size, (size_t)sqlite3_column_int64(query, 3)};
    if (row->pprof.data == NULL)
        error_out_of_memory(&store->error);
    else if (data != NULL)
        memcpy(row->pprof.data, data, size);
}

int store_read_row_after(struct store *store, int64_t after_id, int64_t not_before_ns, struct store_row *row,
                         int64_t *skipped, struct error *err) {
    *row = (struct store_row){0};
    database_begin(store);
    sqlite3_stmt *query = query_start(store,
                                      "SELECT id, type, stacks, unpacked_bytes, data"
                                      " FROM profiles CROSS JOIN pprofs ON profile_id = id"
                                      " WHERE id > ? AND middle_ns + duration_ns / 2 >= ? ORDER BY id",
                                      VALUES(NUMBER(after_id), NUMBER(not_before_ns)));
    while (row->id == 0 && query_next(store, query)) {
        const char *type = (const char *)sqlite3_column_text(query, 1);
        if (type != NULL && profile_type_find(type, &row->type))
            copy_row(store, query, row);
    }
    query_end(query);
    if (skipped != NULL)
        *skipped = database_number(store, "SELECT count(*) FROM profiles WHERE id > ? AND id < ?",
                                   VALUES(NUMBER(after_id), NUMBER(row->id != 0 ? row->id : INT64_MAX)));
    int rc = database_end(store, err);
    if (rc < 0) {
        free(row->pprof.data);
        row->pprof.data = NULL;
    }
    return rc == 0 && row->id == 0 ? error_set(err, -ENOENT, "there is no newer row") : rc;
}

int store_count_rows_after(struct store *store, int64_t after_id, int64_t *count, int64_t *last_id, struct error *err) {
    database_begin(store);
    /* Rows go only from the start, so the ids that remain have no holes. */
    *last_id = database_number(store, "SELECT max(id) FROM profiles", NULL);
    int64_t next_id = database_number(store, "SELECT min(id) FROM profiles WHERE id > ?", VALUES(NUMBER(after_id)));
    *count = next_id > 0 ? *last_id - next_id + 1 : 0;
    return database_end(store, err);
}
