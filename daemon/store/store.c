/* Opening history to read it, and listing its services. */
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
