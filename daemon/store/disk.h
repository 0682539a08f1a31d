/* Room on the disk for the history. Every call blocks.
 *
 * SQLite needs room even to delete: in its log, and in the main file for all that the log holds. So both are reserved
 * ahead, and on a full disk old windows can still make way for new ones. */
#ifndef DOTPROF_STORE_DISK_H
#define DOTPROF_STORE_DISK_H

#include "daemon/store/database.h"

struct disk_room {
    uint64_t total_bytes; /* of the file system */
    uint64_t file_bytes;  /* of the main file */
    uint64_t free_bytes;  /* that we may take: some is left to others */
};

struct disk_room disk_room_of(struct store *store);

/* Ends a writer's transaction as database_end does, but commits only what the main file has room for. */
int disk_commit(struct store *store, struct error *err);

/* Keeps that much of the disk for the log of the database at `path`, as far as it can. */
void disk_reserve_log(const char *path, uint64_t bytes);

#endif
