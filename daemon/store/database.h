/* A connection to the history, and SQL on it. For daemon/store/ only.
 *
 * The first failure is kept in `error` and turns every later statement into nothing, so a transaction is written
 * straight through between database_begin and database_end, and checked once. */
#ifndef DOTPROF_STORE_DATABASE_H
#define DOTPROF_STORE_DATABASE_H

#include <limits.h>
#include <sqlite3.h>

#include "base/error.h"
#include "base/map.h"
#include <stdint.h>

struct store {
    sqlite3 *db;
    struct error error;      /* other modules may be given this to fill */
    int64_t clock_offset_ns; /* the writer's; see retention.c */
    int changes_committed;   /* likewise; see disk.c */
    struct chosen_processes {
        bool is_partial;
        struct map groups; /* by the id of each process that was chosen; from 1 */
        uint64_t group;    /* if not 0, only this one */
    } chosen;              /* those that the SQL function is_chosen(id) passes, until the transaction ends */
    char path[PATH_MAX];
};

enum database_mode {
    DATABASE_READ,
    DATABASE_READ_FROZEN, /* the main file alone, with no locks and no side files */
    DATABASE_WRITE,
    DATABASE_SCRATCH, /* in memory, and empty at first */
};

/* SQLite's failures come as -EBADMSG (damaged), -ENOSPC, -EACCES, -ENOMEM, or the system's own code. */
int database_open(const char *state_dir, enum database_mode mode, struct store **store, struct error *err);

/* The -wal and -shm files stay, since a reader who may not write to the folder cannot do without them. With
 * `untouched`, the log is not folded into the main file either. */
void database_close(struct store *store, bool untouched);

static inline bool database_ok(const struct store *store) {
    return store->error.code == 0;
}

void database_begin(struct store *store);
/* Commits, or after a failure rolls back. Then it is database_take_error. */
int database_end(struct store *store, struct error *err);
/* Returns 0, or moves the failure to `err` and returns its code. */
int database_take_error(struct store *store, struct error *err);

/* The value of a statement's parameter. Text and bytes are borrowed until the statement ends. */
struct sql_value {
    enum { SQL_END, SQL_NUMBER, SQL_TEXT, SQL_BYTES } kind;
    int64_t number; /* or the count of bytes */
    const void *data;
};

#define NUMBER(value) \
    { SQL_NUMBER, (int64_t)(value), NULL }
#define TEXT(value) \
    { SQL_TEXT, 0, (value) }
#define BYTES(data, size) \
    { SQL_BYTES, (int64_t)(size), (data) }
#define VALUES(...) ((const struct sql_value[]){__VA_ARGS__, {SQL_END, 0, NULL}})

/* `values` comes from VALUES, or is NULL. The result is NULL after a failure, which the next three accept. */
sqlite3_stmt *query_start(struct store *store, const char *sql, const struct sql_value *values);
/* Moves to the next row; false at the end and after any failure. */
bool query_next(struct store *store, sqlite3_stmt *query);
void query_end(sqlite3_stmt *query);
/* Runs it to its end with these values, and leaves it ready for others. Returns what database_number would. */
int64_t query_repeat(struct store *store, sqlite3_stmt *query, const struct sql_value *values);

/* Whole statements, from start to end. */
void database_run(struct store *store, const char *sql, const struct sql_value *values);
/* The first column of the first row; 0 if it is NULL or there is none. */
int64_t database_number(struct store *store, const char *sql, const struct sql_value *values);
/* The id of the row that a plain INSERT has added. SQLite before 3.35 has no RETURNING. */
int64_t database_insert(struct store *store, const char *sql, const struct sql_value *values);
/* Any number of statements without parameters. */
void database_script(struct store *store, const char *sql);

#endif
