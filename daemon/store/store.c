/* Opening history to read it, and what it holds: its services, and its rows in the order of storing. */
#include "daemon/store/store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/text.h"
#include "config/state_dir.h"
#include "daemon/store/schema.h"

static int no_history(const char *state_dir, struct error *err) {
    return error_set(err, -ENOENT,
                     "there is no history in %s; `dotprof daemon` records it, and --state-dir names another folder",
                     state_dir);
}

static int open_checked(const char *state_dir, enum database_mode mode, struct store **store, struct error *err) {
    int rc = database_open(state_dir, mode, store, err);
    if (rc < 0)
        return rc;
    database_script(*store, "PRAGMA temp_store = MEMORY");
    database_begin(*store);
    int64_t version = schema_check(*store);
    schema_read_older(*store, version);
    rc = database_end(*store, err);
    if (rc == 0 && version == 0)
        rc = no_history(state_dir, err);
    if (rc < 0) {
        store_close(*store);
        *store = NULL;
    }
    return rc;
}

static int check_access(const char *state_dir, const char *ending) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/" STATE_DATABASE_NAME "%s", state_dir, ending);
    return eaccess(path, R_OK) == 0 ? 0 : -errno;
}

int store_open_reader(const char *state_dir, struct store **store, struct error *err) {
    int rc = check_access(state_dir, "");
    if (rc == -ENOTDIR)
        return error_set(err, rc, "%s is no folder; --state-dir names the folder that holds " STATE_DATABASE_NAME,
                         state_dir);
    if (rc == -ENOENT)
        return no_history(state_dir, err);
    if (rc == -EACCES)
        return error_set(err, rc,
                         "permission denied reading the history in %s; join the folder's group (dotprof for the "
                         "service), or use sudo",
                         state_dir);
    /* A writer always keeps its log, so a file without one is a copy that nothing changes. */
    bool is_copy = check_access(state_dir, "-wal") == -ENOENT;
    return open_checked(state_dir, is_copy ? DATABASE_READ_FROZEN : DATABASE_READ, store, err);
}

void store_close(struct store *store) {
    database_close(store, true);
}

void store_free_services(struct store_service *services, size_t count) {
    for (size_t i = 0; i < count; i++)
        free(services[i].name);
    free(services);
}

static unsigned stored_types(struct store *store, int64_t service_id) {
    unsigned types = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (database_number(store, "SELECT 1 FROM profiles WHERE service_id = ? AND type = ? LIMIT 1",
                            VALUES(NUMBER(service_id), TEXT(profile_type_info(type)->name))))
            types |= PROFILE_BIT(type);
    return types;
}

/* `sql` yields the id, the name and the two times. */
static int list_services(struct store *store, const char *sql, struct store_service **services, size_t *count,
                         struct error *err) {
    struct store_service *list = NULL;
    size_t length = 0;
    size_t capacity = 0;
    database_begin(store);
    sqlite3_stmt *query = query_start(store, sql, NULL);
    while (query_next(store, query)) {
        const char *stored = (const char *)sqlite3_column_text(query, 1);
        char *name = stored != NULL && ARRAY_RESERVE(list, capacity, length + 1) ? strdup(stored) : NULL;
        if (name == NULL) {
            error_out_of_memory(&store->error);
            break;
        }
        text_clean(name);
        list[length++] = (struct store_service){name, sqlite3_column_int64(query, 2), sqlite3_column_int64(query, 3),
                                                stored_types(store, sqlite3_column_int64(query, 0))};
    }
    query_end(query);
    int rc = database_end(store, err);
    if (rc < 0) {
        store_free_services(list, length);
        return rc;
    }
    *services = list;
    *count = length;
    return 0;
}

#define SERVICES_WITH_WINDOWS                                                                                         \
    "SELECT id, name,"                                                                                                \
    " (SELECT middle_ns - duration_ns / 2 FROM windows WHERE service_id = s.id ORDER BY middle_ns LIMIT 1) first_ns," \
    " (SELECT middle_ns - duration_ns / 2 + duration_ns FROM windows WHERE service_id = s.id"                         \
    "  ORDER BY middle_ns DESC LIMIT 1) last_ns FROM services s"

int store_list_services(struct store *store, struct store_service **services, size_t *count, struct error *err) {
    return list_services(store, SERVICES_WITH_WINDOWS " ORDER BY name", services, count, err);
}

int store_list_lived_services(struct store *store, struct store_service **services, size_t *count, struct error *err) {
    return list_services(store,
                         "SELECT max(id), name, min(first_ns), max(last_ns) FROM (" SERVICES_WITH_WINDOWS
                         " UNION ALL SELECT 0, service, seen_ns, coalesce(ended_ns, seen_ns) + 1 FROM lives)"
                         " GROUP BY name ORDER BY name",
                         services, count, err);
}

static void copy_row(struct store *store, sqlite3_stmt *query, struct store_row *row) {
    const void *data = sqlite3_column_blob(query, 6);
    size_t size = (size_t)sqlite3_column_bytes(query, 6);
    row->id = sqlite3_column_int64(query, 0);
    row->duration_ns = sqlite3_column_int64(query, 3);
    row->start_ns = sqlite3_column_int64(query, 2) - row->duration_ns / 2;
    row->stack_count = (size_t)sqlite3_column_int64(query, 4);
    row->pprof = (struct pprof_bytes){malloc(size + 1), size, (size_t)sqlite3_column_int64(query, 5)};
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
                                      "SELECT id, type, middle_ns, duration_ns, stacks, unpacked_bytes, data"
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
