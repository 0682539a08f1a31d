#include "daemon/store/hours.h"

#include <stdlib.h>

#include "base/macros.h"
#include "daemon/profile/merge.h"

/* These bound the memory and the time of one merge. An hour with more is stored in several parts. */
#define PART_MAX_BYTES (6 * MIB)
enum { PART_MAX_PROFILES = 1024 };

/* The windows whose middles are in an hour's last minutes are still open when it ends. */
#define GRACE_NS (2 * NS_PER_MINUTE)

struct part {
    int64_t service_id;
    enum profile_type type;
    int64_t hour_ns;
    struct profile *profile;
    struct {
        int64_t id;
        int64_t process_id;
    } rows[PART_MAX_PROFILES]; /* by process */
    size_t listed;
    size_t count; /* of those, how many are merged */
};

size_t merge_stored_pprofs(struct store *store, const char *sql, const struct sql_value *values, struct profile *into) {
    sqlite3_stmt *query = query_start(store, sql, values);
    size_t count = 0;
    for (; query_next(store, query); count++) {
        const void *data = sqlite3_column_blob(query, 0);
        struct error err;
        int rc = pprof_merge(into, data, (size_t)sqlite3_column_bytes(query, 0), &err);
        if (rc == -ENOMEM)
            store->error = err;
        else if (rc < 0)
            profile_add_note(into, "Some stored windows are damaged and were left out.", &store->error);
    }
    query_end(query);
    return count;
}

/* Hours after the present one count as over too: the clock was set back, and they must not wait for it. */
static bool find_work(struct store *store, int64_t now_unix_ns, struct part *part) {
    sqlite3_stmt *query = query_start(
        store,
        "SELECT service_id, type, middle_ns FROM profiles WHERE hour_id IS NULL AND middle_ns < ? UNION ALL "
        "SELECT service_id, type, middle_ns FROM profiles WHERE hour_id IS NULL AND middle_ns >= ?",
        VALUES(NUMBER(hour_start(now_unix_ns - GRACE_NS)), NUMBER(hour_start(now_unix_ns) + NS_PER_HOUR)));
    bool found = false;
    while (!found && query_next(store, query)) {
        const char *type = (const char *)sqlite3_column_text(query, 1);
        part->service_id = sqlite3_column_int64(query, 0);
        part->hour_ns = hour_start(sqlite3_column_int64(query, 2));
        found = type != NULL && profile_type_find(type, &part->type);
    }
    query_end(query);
    return found;
}

static void list_rows(struct store *store, struct part *part) {
    sqlite3_stmt *query =
        query_start(store,
                    "SELECT id, process_id FROM profiles WHERE service_id = ? AND type = ? AND middle_ns >= ?"
                    " AND middle_ns < ? AND +hour_id IS NULL ORDER BY process_id, middle_ns",
                    VALUES(NUMBER(part->service_id), TEXT(profile_type_info(part->type)->name), NUMBER(part->hour_ns),
                           NUMBER(part->hour_ns + NS_PER_HOUR)));
    for (; part->listed < PART_MAX_PROFILES && query_next(store, query); part->listed++) {
        part->rows[part->listed].id = sqlite3_column_int64(query, 0);
        part->rows[part->listed].process_id = sqlite3_column_int64(query, 1);
    }
    query_end(query);
}

static bool has_more(struct store *store, const struct part *part, const struct profile *growing) {
    return database_ok(store) && part->count < part->listed && profile_memory_bytes(growing) < PART_MAX_BYTES;
}

/* Takes the rows of the next process, or as many of them as fit. */
static void gather_process(struct store *store, struct part *part, struct profile *into) {
    int64_t process_id = part->rows[part->count].process_id;
    while (has_more(store, part, into) && part->rows[part->count].process_id == process_id)
        merge_stored_pprofs(store, "SELECT data FROM pprofs WHERE profile_id = ?",
                            VALUES(NUMBER(part->rows[part->count++].id)), into);
}

/* The caller frees its data, which is NULL after a failure. */
static struct pprof_bytes encode(struct store *store, const struct profile *profile) {
    struct pprof_bytes pprof = {0};
    if (database_ok(store))
        pprof_encode(profile, &(struct pprof_options){.with_source_text = true}, &pprof, &store->error);
    return pprof;
}

static void add_process_hour(struct store *store, struct part *part, int64_t hour_id) {
    struct profile *own = profile_new(part->type, PROFILE_NO_LIMIT);
    if (own == NULL) {
        error_out_of_memory(&store->error);
        return;
    }
    size_t first = part->count;
    gather_process(store, part, own);
    struct pprof_bytes pprof = encode(store, own);
    database_run(store, "INSERT INTO process_hours VALUES (?, ?, ?, ?)",
                 VALUES(NUMBER(hour_id), NUMBER(part->rows[first].process_id), NUMBER(part->count - first),
                        BYTES(pprof.data, pprof.size)));
    database_run(
        store,
        "INSERT INTO state VALUES ('process_hour_bytes', ?1) ON CONFLICT (name) DO UPDATE SET value = value + ?1",
        VALUES(NUMBER(pprof.size)));
    free(pprof.data);
    if (database_ok(store))
        profile_merge(part->profile, own, &store->error);
    profile_free(own);
}

static void insert_part(struct store *store, struct part *part) {
    int64_t hour_id = database_insert(store, "INSERT INTO hours VALUES (NULL, 0, 0, '')", NULL);
    if (part->rows[0].process_id == part->rows[part->listed - 1].process_id)
        gather_process(store, part, part->profile);
    else
        do
            add_process_hour(store, part, hour_id);
        while (has_more(store, part, part->profile) &&
               part->rows[part->count].process_id != part->rows[part->count - 1].process_id);
    int64_t last_id = 0;
    for (size_t i = 0; i < part->count; i++) {
        last_id = MAX(last_id, part->rows[i].id);
        database_run(store, "UPDATE profiles SET hour_id = ? WHERE id = ?",
                     VALUES(NUMBER(hour_id), NUMBER(part->rows[i].id)));
    }
    struct pprof_bytes pprof = encode(store, part->profile);
    database_run(store, "UPDATE hours SET profile_count = ?, last_profile_id = ?, data = ? WHERE id = ?",
                 VALUES(NUMBER(part->count), NUMBER(last_id), BYTES(pprof.data, pprof.size), NUMBER(hour_id)));
    free(pprof.data);
}

bool hours_merge_one(struct store *store, int64_t now_unix_ns) {
    struct part part = {0};
    if (!find_work(store, now_unix_ns, &part))
        return false;
    part.profile = profile_new(part.type, PROFILE_NO_LIMIT);
    if (part.profile == NULL) {
        error_out_of_memory(&store->error);
        return false;
    }
    list_rows(store, &part);
    if (part.listed > 0)
        insert_part(store, &part);
    profile_free(part.profile);
    return part.count > 0;
}
