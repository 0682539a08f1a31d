#include "daemon/store/database.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "config/state_dir.h"

/* Readers and the writer do not wait for each other, except while a log left by a crash is being recovered. */
enum { BUSY_TIMEOUT_MS = 2000 };

_Static_assert(SQLITE_VERSION_NUMBER >= 3034000, "the store's statements need SQLite 3.34 or later");

/* SQLite has one code for these and for mistakes in a statement, which must not get a sound file set aside. */
static bool is_layout_broken(const struct store *store, int status) {
    const char *message = sqlite3_errmsg(store->db);
    return status == SQLITE_ERROR &&
           (text_starts_with(message, "no such table") || text_starts_with(message, "no such column") ||
            text_starts_with(message, "unsupported file format"));
}

static void fail(struct store *store, int status) {
    if (!database_ok(store))
        return;
    int system_code = sqlite3_system_errno(store->db);
    switch (is_layout_broken(store, status) ? SQLITE_CORRUPT : status & 0xff) {
    case SQLITE_NOMEM:
        error_out_of_memory(&store->error);
        break;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        error_set(&store->error, -EBADMSG, "%s is damaged (%s)", store->path, sqlite3_errmsg(store->db));
        break;
    case SQLITE_FULL:
        error_set(&store->error, -ENOSPC, "cannot write %s: the disk is full", store->path);
        break;
    case SQLITE_READONLY:
    case SQLITE_PERM:
        error_set(&store->error, -EACCES, "cannot use %s: it or its folder is read-only", store->path);
        break;
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
        error_system(&store->error, system_code > 0 ? -system_code : -EIO, "cannot use %s", store->path);
        break;
    default:
        error_set(&store->error, -EIO, "cannot use %s: %s", store->path, sqlite3_errmsg(store->db));
    }
}

static void is_chosen(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count;
    const struct chosen_processes *chosen = sqlite3_user_data(call);
    const uint64_t *group = map_find(&chosen->groups, (uint64_t)sqlite3_value_int64(arguments[0]));
    sqlite3_result_int(call, !chosen->is_partial || (group != NULL && (chosen->group == 0 || chosen->group == *group)));
}

static void connect_to(struct store *store, enum database_mode mode) {
    struct buffer uri = {0};
    buffer_append_text(&uri, "file:");
    for (const char *at = store->path; *at != '\0'; at++)
        buffer_printf(&uri, "%%%02x", (unsigned char)*at);
    buffer_append_text(&uri, mode == DATABASE_READ_FROZEN ? "?immutable=1"
                             : mode == DATABASE_SCRATCH   ? "?mode=memory"
                                                          : "");
    const char *name = buffer_text(&uri);
    int flags = (mode == DATABASE_WRITE || mode == DATABASE_SCRATCH ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) |
                SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    int status = uri.failed ? SQLITE_NOMEM : sqlite3_open_v2(name, &store->db, flags, NULL);
    buffer_free(&uri);
    if (status == SQLITE_OK && mode == DATABASE_WRITE && sqlite3_db_readonly(store->db, "main"))
        status = SQLITE_READONLY;
    if (status == SQLITE_OK)
        status = sqlite3_create_function(store->db, "is_chosen", 1, SQLITE_UTF8, &store->chosen, is_chosen, NULL, NULL);
    if (status != SQLITE_OK) {
        fail(store, status);
        return;
    }
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
    /* root may be reading a file that the service's user wrote. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
}

int database_open(const char *state_dir, enum database_mode mode, struct store **store, struct error *err) {
    struct store *opened = calloc(1, sizeof *opened);
    if (opened == NULL)
        return error_out_of_memory(err);
    if (snprintf(opened->path, sizeof opened->path, "%s/" STATE_DATABASE_NAME, state_dir) < PATH_MAX)
        connect_to(opened, mode);
    else
        error_set(&opened->error, -ENAMETOOLONG, "the state folder's path is too long");
    int rc = database_take_error(opened, err);
    if (rc < 0)
        database_close(opened, true);
    else
        *store = opened;
    return rc;
}

void database_close(struct store *store, bool untouched) {
    if (store == NULL)
        return;
    if (store->db != NULL && untouched)
        sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(store->db);
    free(store);
}

void database_begin(struct store *store) {
    database_script(store, sqlite3_db_readonly(store->db, "main") ? "BEGIN" : "BEGIN IMMEDIATE");
}

int database_end(struct store *store, struct error *err) {
    database_script(store, "COMMIT");
    if (!sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    map_free(&store->chosen.groups);
    store->chosen = (struct chosen_processes){0};
    return database_take_error(store, err);
}

int database_take_error(struct store *store, struct error *err) {
    int rc = store->error.code;
    if (rc < 0)
        *err = store->error;
    store->error.code = 0;
    return rc;
}

static int bind_value(sqlite3_stmt *query, int index, const struct sql_value *value) {
    if (value->kind == SQL_NUMBER)
        return sqlite3_bind_int64(query, index, value->number);
    if (value->kind == SQL_TEXT)
        return sqlite3_bind_text(query, index, value->data, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(query, index, value->data, (sqlite3_uint64)value->number, SQLITE_STATIC);
}

static int bind_values(sqlite3_stmt *query, const struct sql_value *values) {
    int status = SQLITE_OK;
    for (int i = 0; status == SQLITE_OK && values != NULL && values[i].kind != SQL_END; i++)
        status = bind_value(query, i + 1, &values[i]);
    return status;
}

sqlite3_stmt *query_start(struct store *store, const char *sql, const struct sql_value *values) {
    if (!database_ok(store))
        return NULL;
    sqlite3_stmt *query = NULL;
    int status = sqlite3_prepare_v2(store->db, sql, -1, &query, NULL);
    if (status == SQLITE_OK)
        status = bind_values(query, values);
    if (status == SQLITE_OK)
        return query;
    fail(store, status);
    sqlite3_finalize(query);
    return NULL;
}

bool query_next(struct store *store, sqlite3_stmt *query) {
    if (query == NULL || !database_ok(store))
        return false;
    int status = sqlite3_step(query);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        fail(store, status);
    return status == SQLITE_ROW;
}

void query_end(sqlite3_stmt *query) {
    sqlite3_finalize(query);
}

int64_t query_repeat(struct store *store, sqlite3_stmt *query, const struct sql_value *values) {
    int status = query != NULL ? bind_values(query, values) : SQLITE_OK;
    if (status != SQLITE_OK)
        fail(store, status);
    bool more = query_next(store, query);
    int64_t number = more ? sqlite3_column_int64(query, 0) : 0;
    while (more)
        more = query_next(store, query);
    sqlite3_reset(query);
    return number;
}

void database_run(struct store *store, const char *sql, const struct sql_value *values) {
    (void)database_number(store, sql, values);
}

int64_t database_number(struct store *store, const char *sql, const struct sql_value *values) {
    sqlite3_stmt *query = query_start(store, sql, NULL);
    int64_t number = query_repeat(store, query, values);
    query_end(query);
    return number;
}

int64_t database_insert(struct store *store, const char *sql, const struct sql_value *values) {
    database_run(store, sql, values);
    return database_ok(store) ? sqlite3_last_insert_rowid(store->db) : 0;
}

void database_script(struct store *store, const char *sql) {
    int status = database_ok(store) ? sqlite3_exec(store->db, sql, NULL, NULL, NULL) : SQLITE_OK;
    if (status != SQLITE_OK)
        fail(store, status);
}
