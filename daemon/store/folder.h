/* The writer's hold on the state folder: its lock, and a database that is fit to write to. Every call blocks. */
#ifndef DOTPROF_STORE_FOLDER_H
#define DOTPROF_STORE_FOLDER_H

#include "daemon/store/database.h"

#include <sys/stat.h>

struct store_folder {
    char path[PATH_MAX];
    int lock;            /* a descriptor, or -1 */
    struct store *store; /* NULL while the database is closed */
    bool has_opened;     /* so the file need not be checked again at each retry */
    struct stat file;    /* as we left it; all zeros if that is not known */
    ino_t log_inode;
    uint64_t log_bytes; /* to keep reserved */
    char notice[256];   /* the latest thing that befell the history, as a sentence; or "" */
};

void store_folder_init(struct store_folder *folder, const char *path);

/* Makes sure of the folder, the lock and `store`, creating what is missing and setting a damaged database aside.
 * It costs next to nothing when all is well. Returns 0, -EBUSY, -ENOTSUP or another -errno. */
int store_folder_prepare(struct store_folder *folder, struct error *err);

/* After `failure` in the database: closes it, so that the next attempt starts afresh, and sets it aside if the
 * failure was damage. */
void store_folder_recover(struct store_folder *folder, const struct error *failure);

/* Call it after writing, so that a change by anyone else can be told. */
void store_folder_remember(struct store_folder *folder);

void store_folder_release(struct store_folder *folder);

#endif
