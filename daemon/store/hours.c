#include "daemon/store/hours.h"

#include <stdlib.h>

#include "base/macros.h"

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
    int64_t ids[PART_MAX_PROFILES];
    size_t count;
};

void merge_stored_pprof(struct store *store, sqlite3_stmt *query, int column, struct profile *into) {
    const void *data = sqlite3_column_blob(query, column);
    struct error err;
    int rc = pprof_merge(into, data, (size_t)sqlite3_column_bytes(query, column), &err);
    if (rc == -ENOMEM)
        store->error = err;
    else if (rc < 0)
        profile_add_note(into, "Some stored windows are damaged and were left out.", &store->error);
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

static void gather(struct store *store, struct part *part) {
    sqlite3_stmt *query =
        query_start(store,
                    "SELECT id, data FROM profiles LEFT JOIN pprofs ON profile_id = id"
                    " WHERE service_id = ? AND type = ? AND middle_ns >= ? AND middle_ns < ? AND +hour_id IS NULL",
                    VALUES(NUMBER(part->service_id), TEXT(profile_type_info(part->type)->name), NUMBER(part->hour_ns),
                           NUMBER(part->hour_ns + NS_PER_HOUR)));
    while (part->count < PART_MAX_PROFILES && profile_memory_bytes(part->profile) < PART_MAX_BYTES &&
           query_next(store, query)) {
        part->ids[part->count++] = sqlite3_column_int64(query, 0);
        merge_stored_pprof(store, query, 1, part->profile);
    }
    query_end(query);
}

static void insert_part(struct store *store, const struct part *part) {
    struct pprof_bytes pprof = {0};
    if (!database_ok(store) ||
        pprof_encode(part->profile, &(struct pprof_options){.with_source_text = true}, &pprof, &store->error) < 0)
        return;
    int64_t last_id = 0;
    for (size_t i = 0; i < part->count; i++)
        last_id = MAX(last_id, part->ids[i]);
    database_run(store, "INSERT INTO hours VALUES (NULL, ?, ?, ?)",
                 VALUES(NUMBER(part->count), NUMBER(last_id), BYTES(pprof.data, pprof.size)));
    free(pprof.data);
    int64_t hour_id = sqlite3_last_insert_rowid(store->db);
    for (size_t i = 0; i < part->count; i++)
        database_run(store, "UPDATE profiles SET hour_id = ? WHERE id = ?",
                     VALUES(NUMBER(hour_id), NUMBER(part->ids[i])));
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
    gather(store, &part);
    if (part.count > 0)
        insert_part(store, &part);
    profile_free(part.profile);
    return part.count > 0;
}
