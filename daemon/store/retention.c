#include "daemon/store/retention.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/store/disk.h"
#include "daemon/store/thinning.h"

/* A history this small is not given up for a full disk: new windows wait. */
#define SMALLEST_HISTORY_BYTES MIB

enum { MAX_WINDOWS_PER_STEP = 64, WINDOWS_PER_STEP_IF_FULL = 4, MAX_PAGES_RETURNED_PER_STEP = 1024 };

static void read_boot_id(char id[64]) {
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file == NULL || fscanf(file, "%63s", id) != 1)
        id[0] = '\0';
    if (file != NULL)
        fclose(file);
}

void retention_start_clock(struct store *store) {
    char boot_id[64];
    read_boot_id(boot_id);
    int64_t last_ns = database_number(store, "SELECT stored_clock_ns FROM windows ORDER BY id DESC LIMIT 1", NULL);
    store->clock_offset_ns = database_number(store, "SELECT value FROM state WHERE name = 'clock_offset_ns'", NULL);
    bool same_boot = boot_id[0] != '\0' && database_number(store, "SELECT value = ? FROM state WHERE name = 'boot_id'",
                                                           VALUES(TEXT(boot_id)));
    if (same_boot && retention_clock(store) >= last_ns)
        return;
    store->clock_offset_ns = last_ns - clock_read(CLOCK_BOOTTIME);
    database_run(store, "REPLACE INTO state VALUES ('boot_id', ?), ('clock_offset_ns', ?)",
                 VALUES(TEXT(boot_id), NUMBER(store->clock_offset_ns)));
}

int64_t retention_clock(const struct store *store) {
    return clock_read(CLOCK_BOOTTIME) + store->clock_offset_ns;
}

static uint64_t pages_to_bytes(struct store *store, int64_t pages) {
    return (uint64_t)pages * (uint64_t)database_number(store, "PRAGMA page_size", NULL);
}

uint64_t retention_used_bytes(struct store *store) {
    int64_t pages = database_number(store, "PRAGMA page_count", NULL);
    return pages_to_bytes(store, pages - database_number(store, "PRAGMA freelist_count", NULL));
}

struct retention_plan retention_plan(struct store *store, const struct store_retention *limits, uint64_t incoming_bytes,
                                     bool is_full) {
    struct disk_room disk = disk_room_of(store);
    uint64_t log_bytes = MIN(MIN(limits->max_bytes, disk.total_bytes) / 16, 2 * MIB);
    /* The log may pass its size by a transaction before it is cut back. */
    uint64_t file_bytes = limits->max_bytes - 2 * log_bytes;
    uint64_t room = disk.file_bytes + (is_full ? 0 : disk.free_bytes);
    uint64_t margin = MAX(CLAMP(room / 16, 128 * KIB, 16 * MIB), 2 * incoming_bytes);
    return (struct retention_plan){limits->max_age_ns, log_bytes, file_bytes,
                                   MIN(file_bytes, MAX(room - MIN(room, margin), SMALLEST_HISTORY_BYTES)),
                                   is_full ? WINDOWS_PER_STEP_IF_FULL : MAX_WINDOWS_PER_STEP};
}

void retention_size_log(struct store *store, const struct retention_plan *plan) {
    char sql[128];
    snprintf(sql, sizeof sql, "PRAGMA journal_size_limit = %" PRIu64 "; PRAGMA wal_autocheckpoint = %" PRIu64,
             plan->log_bytes, 1 + plan->log_bytes / MAX(pages_to_bytes(store, 1), 1));
    database_script(store, sql);
    disk_reserve_log(store->path, plan->log_bytes);
}

static void remove_process_hours(struct store *store, int64_t hour_id) {
    database_run(store,
                 "UPDATE state SET value = value - (SELECT coalesce(sum(length(data)), 0) FROM process_hours"
                 " WHERE hour_id = ?) WHERE name = 'process_hour_bytes'",
                 VALUES(NUMBER(hour_id)));
    database_run(store, "DELETE FROM process_hours WHERE hour_id = ?", VALUES(NUMBER(hour_id)));
}

static void remove_hours_before(struct store *store, int64_t profile_id) {
    sqlite3_stmt *query =
        query_start(store, "SELECT id FROM hours WHERE last_profile_id < ?", VALUES(NUMBER(profile_id)));
    while (query_next(store, query))
        remove_process_hours(store, sqlite3_column_int64(query, 0));
    query_end(query);
    database_run(store, "DELETE FROM hours WHERE last_profile_id < ?", VALUES(NUMBER(profile_id)));
}

/* Ids of windows and of profiles rise together, so the oldest of both are at the start of their tables. */
static void remove_windows_through(struct store *store, int64_t window_id) {
    int64_t kept = database_number(store,
                                   "SELECT coalesce((SELECT id FROM profiles WHERE window_id > ? ORDER BY id LIMIT 1),"
                                   " (SELECT max(id) + 1 FROM profiles))",
                                   VALUES(NUMBER(window_id)));
    database_run(store, "DELETE FROM pprofs WHERE profile_id < ?", VALUES(NUMBER(kept)));
    database_run(store, "DELETE FROM profiles WHERE id < ?", VALUES(NUMBER(kept)));
    remove_hours_before(store, kept);
    database_run(
        store,
        "DELETE FROM processes WHERE last_window_id <= ?1 AND id IN (SELECT process_id FROM windows WHERE id <= ?1)",
        VALUES(NUMBER(window_id)));
    database_run(store,
                 "DELETE FROM services WHERE id IN (SELECT service_id FROM windows WHERE id <= ?)"
                 " AND NOT EXISTS (SELECT 1 FROM processes WHERE service_id = services.id)",
                 VALUES(NUMBER(window_id)));
    database_run(store, "DELETE FROM points WHERE window_id <= ?", VALUES(NUMBER(window_id)));
    database_run(store, "DELETE FROM distributions WHERE window_id <= ?", VALUES(NUMBER(window_id)));
    database_run(store, "DELETE FROM dumps WHERE window_id <= ?", VALUES(NUMBER(window_id)));
    database_run(store, "DELETE FROM series WHERE last_window_id <= ?", VALUES(NUMBER(window_id)));
    database_run(store, "DELETE FROM windows WHERE id <= ?", VALUES(NUMBER(window_id)));
}

static bool remove_expired(struct store *store, int64_t max_age_ns) {
    int64_t last_id =
        database_number(store,
                        "SELECT max(id) FROM (SELECT id, stored_clock_ns FROM windows ORDER BY id LIMIT ?) WHERE ? - "
                        "stored_clock_ns > ?",
                        VALUES(NUMBER(MAX_WINDOWS_PER_STEP), NUMBER(retention_clock(store)), NUMBER(max_age_ns)));
    if (last_id > 0)
        remove_windows_through(store, last_id);
    return last_id > 0;
}

/* A life stays for as long as its process has a window. Those without one get a small share of the room, so that a
 * crash loop cannot push the windows out. */
static bool remove_lives(struct store *store, const struct retention_plan *plan) {
    enum { LIFE_BYTES = 512, MAX_LIVES = 20000, MAX_LIVES_PER_STEP = 256 };
    int64_t count = database_number(store, "SELECT count(*) FROM lives", NULL);
    int64_t excess = count - (int64_t)MIN(plan->used_bytes / 8 / LIFE_BYTES, MAX_LIVES);
    database_run(store,
                 "DELETE FROM lives WHERE id IN (SELECT id FROM lives WHERE stored_clock_ns < ? AND NOT EXISTS"
                 " (SELECT 1 FROM services JOIN processes ON service_id = services.id WHERE name = service AND"
                 "  processes.instance = lives.instance AND processes.pid = lives.pid)"
                 " ORDER BY stored_clock_ns LIMIT ?)",
                 VALUES(NUMBER(retention_clock(store) - (excess > 0 ? 0 : plan->max_age_ns)),
                        NUMBER(excess > 0 ? MIN(excess, MAX_LIVES_PER_STEP) : MAX_LIVES_PER_STEP)));
    return database_ok(store) && sqlite3_changes(store->db) == MAX_LIVES_PER_STEP;
}

/* The newest window stays, however large. */
static bool remove_oldest(struct store *store) {
    int64_t id = database_number(store, "SELECT min(id) FROM windows WHERE id < (SELECT max(id) FROM windows)", NULL);
    if (id > 0)
        remove_windows_through(store, id);
    return id > 0;
}

/* Drops the pprof of the oldest profile that can do without it: one that is in a merged hour, or a level that has a
 * later value in the same hour. Its totals stay, for the timeline. */
static bool thin_oldest(struct store *store) {
    int64_t id =
        database_number(store,
                        "SELECT iif(hour_id IS NULL, 0, id) FROM profiles"
                        " WHERE id > (SELECT value FROM state WHERE name = 'thinned_through') ORDER BY id LIMIT 1",
                        NULL);
    /* Nothing newer than the merged hours is touched, and they are all older than the present one. */
    if (id == 0 || id > database_number(store, "SELECT max(last_profile_id) FROM hours", NULL))
        return false;
    database_run(store,
                 "DELETE FROM pprofs WHERE profile_id = (SELECT id FROM profiles old WHERE id = ?1 AND (hour_id > 0 OR"
                 " EXISTS (SELECT 1 FROM profiles WHERE service_id = old.service_id AND type = old.type"
                 "  AND process_id = old.process_id AND middle_ns > old.middle_ns"
                 "  AND middle_ns < old.middle_ns - old.middle_ns % ?2 + ?2)))",
                 VALUES(NUMBER(id), NUMBER(NS_PER_HOUR)));
    database_run(store, "UPDATE state SET value = ? WHERE name = 'thinned_through'", VALUES(NUMBER(id)));
    return true;
}

static bool thin_oldest_hour(struct store *store) {
    int64_t hour_id = database_number(store, "SELECT min(hour_id) FROM process_hours", NULL);
    remove_process_hours(store, hour_id);
    return hour_id > 0;
}

/* Old detail goes before old hours do, but a quarter of the room is always left to recent windows, and another to the
 * hours of single processes. */
static bool make_room(struct store *store, uint64_t budget) {
    uint64_t detail = (uint64_t)database_number(store, "SELECT value FROM state WHERE name = 'pprof_bytes'", NULL);
    if (detail > budget / 4 && thin_oldest(store))
        return true;
    detail = (uint64_t)database_number(store, "SELECT value FROM state WHERE name = 'process_hour_bytes'", NULL);
    return (detail > budget / 4 && thin_oldest_hour(store)) || remove_oldest(store);
}

/* Free pages are soon used again, so they go back to the file system only if they are many or break the limit. On a
 * disk that is nearly full, whatever filled it would take them. */
static bool return_pages(struct store *store, const struct retention_plan *plan) {
    int64_t pages = database_number(store, "PRAGMA page_count", NULL);
    int64_t free_pages = database_number(store, "PRAGMA freelist_count", NULL);
    bool are_many = free_pages >= pages / 4 && plan->used_bytes == plan->file_bytes;
    if (free_pages == 0 || (!are_many && pages_to_bytes(store, pages) <= plan->file_bytes))
        return false;
    char sql[64];
    snprintf(sql, sizeof sql, "PRAGMA incremental_vacuum(%d)", MAX_PAGES_RETURNED_PER_STEP);
    database_script(store, sql);
    return database_number(store, "PRAGMA freelist_count", NULL) < free_pages;
}

bool retention_step(struct store *store, const struct retention_plan *plan) {
    if (remove_expired(store, plan->max_age_ns) || remove_lives(store, plan) ||
        thinning_step(store, retention_clock(store)))
        return true;
    size_t removed = 0;
    while (removed < plan->windows_per_step && retention_used_bytes(store) > plan->used_bytes &&
           make_room(store, plan->used_bytes))
        removed++;
    return removed == plan->windows_per_step || return_pages(store, plan);
}

void retention_fit_file(struct store *store) {
    uint64_t file_bytes = disk_room_of(store).file_bytes;
    while (file_bytes >= SMALLEST_HISTORY_BYTES && retention_used_bytes(store) > file_bytes && remove_oldest(store))
        continue;
    uint64_t page_bytes = MAX(pages_to_bytes(store, 1), 1);
    int64_t excess = database_number(store, "PRAGMA page_count", NULL) - (int64_t)(file_bytes / page_bytes);
    char sql[64];
    snprintf(sql, sizeof sql, "PRAGMA incremental_vacuum(%" PRId64 ")", excess);
    if (excess > 0)
        database_script(store, sql);
}
