#include "daemon/store/scratch.h"

#include "daemon/store/insert.h"
#include "daemon/store/schema.h"

int store_open_scratch(struct store **store, struct error *err) {
    if (database_open("", DATABASE_SCRATCH, store, err) < 0)
        return err->code;
    database_begin(*store);
    schema_upgrade(*store);
    return database_end(*store, err);
}

int store_add_window(struct store *store, struct window_result *result, struct error *err) {
    struct pending_window *window = pending_window_new(result);
    if (window == NULL)
        return error_out_of_memory(err);
    int code = pending_window_pack(window, err);
    if (code == 0) {
        database_begin(store);
        pending_window_insert(window, store);
        code = database_end(store, err);
    }
    pending_window_free(window);
    return code;
}

int store_add_life(struct store *store, const struct process_life *life, struct error *err) {
    database_begin(store);
    life_insert(life, store);
    return database_end(store, err);
}
