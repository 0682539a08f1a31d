#include "daemon/store/disk.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/macros.h"

#define MOST_LEFT_TO_OTHERS (64 * MIB)

struct disk_room disk_room_of(struct store *store) {
    struct stat file;
    struct statvfs disk;
    if (stat(store->path, &file) < 0 || statvfs(store->path, &disk) < 0 || disk.f_blocks == 0)
        return (struct disk_room){INT64_MAX, 0, INT64_MAX};
    uint64_t total = (uint64_t)disk.f_blocks * disk.f_frsize;
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
    return (struct disk_room){total, (uint64_t)file.st_size,
                              available - MIN(available, MIN(total / 16, MOST_LEFT_TO_OTHERS))};
}

int disk_commit(struct store *store, struct error *err) {
    int page_bytes = (int)database_number(store, "PRAGMA page_size", NULL);
    sqlite3_int64 bytes = database_number(store, "PRAGMA page_count", NULL) * page_bytes;
    if (database_ok(store) && sqlite3_total_changes(store->db) != store->changes_committed) {
        sqlite3_file_control(store->db, "main", SQLITE_FCNTL_CHUNK_SIZE, &page_bytes);
        if (sqlite3_file_control(store->db, "main", SQLITE_FCNTL_SIZE_HINT, &bytes) != SQLITE_OK)
            error_set(&store->error, -ENOSPC, "cannot write %s: the disk is full", store->path);
    }
    store->changes_committed = sqlite3_total_changes(store->db);
    return database_end(store, err);
}

void disk_reserve_log(const char *path, uint64_t bytes) {
    char log_path[PATH_MAX + 8];
    snprintf(log_path, sizeof log_path, "%s-wal", path);
    int log =
        open(log_path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW); /* SQLite holds no lock on it that closing could drop */
    if (log < 0)
        return;
    (void)fallocate(log, FALLOC_FL_KEEP_SIZE, 0, (off_t)bytes);
    close(log);
}
