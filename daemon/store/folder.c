#include "daemon/store/folder.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/text.h"
#include "config/state_dir.h"
#include "daemon/store/disk.h"
#include "daemon/store/retention.h"
#include "daemon/store/schema.h"

#define LOCK_NAME "daemon.lock"

/* Checking reads the whole file. In a larger one, damage is found when the writer meets it. */
#define CHECKED_UP_TO_BYTES (64 * MIB)

struct file_path {
    char text[PATH_MAX + 96];
};

static struct file_path path_in(const struct store_folder *folder, const char *name, const char *ending) {
    struct file_path path;
    snprintf(path.text, sizeof path.text, "%s/%.80s%.8s", folder->path, name, ending);
    return path;
}

void store_folder_init(struct store_folder *folder, const char *path) {
    *folder = (struct store_folder){.lock = -1};
    snprintf(folder->path, sizeof folder->path, "%s", path);
}

static int make_folders(const struct store_folder *folder, struct error *err) {
    struct file_path path = path_in(folder, "", "");
    for (char *slash = path.text; (slash = strchr(slash + 1, '/')) != NULL;) {
        bool is_last = slash[strspn(slash, "/")] == '\0';
        *slash = '\0';
        if (access(path.text, F_OK) < 0 && mkdir(path.text, is_last ? 0750 : 0755) < 0 && errno != EEXIST)
            return error_system(err, -errno, "cannot create the state folder %s", path.text);
        *slash = '/';
    }
    return 0;
}

static void unlock(struct store_folder *folder) {
    if (folder->lock >= 0)
        close(folder->lock);
    folder->lock = -1;
}

/* The kernel drops the lock with its holder, so a dead daemon is no obstacle. Only the owner can open the file, so a
 * reader cannot keep the daemon out. */
static int lock(struct store_folder *folder, struct error *err) {
    struct stat status;
    if (folder->lock >= 0 && fstat(folder->lock, &status) == 0 && status.st_nlink > 0)
        return 0;
    unlock(folder);
    int rc = make_folders(folder, err);
    if (rc < 0)
        return rc;
    folder->lock = open(path_in(folder, LOCK_NAME, "").text, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (folder->lock < 0)
        return error_set(err, -errno, "cannot write to the state folder %s: %m; choose another with --state-dir",
                         folder->path);
    if (flock(folder->lock, LOCK_EX | LOCK_NB) == 0)
        return 0;
    if (errno == EWOULDBLOCK)
        rc =
            error_set(err, -EBUSY, "another dotprof daemon is already using %s; stop it, or choose another --state-dir",
                      folder->path);
    else
        rc = error_system(err, -errno, "cannot lock the state folder %s", folder->path);
    unlock(folder);
    return rc;
}

static void close_database(struct store_folder *folder, bool untouched) {
    database_close(folder->store, untouched);
    folder->store = NULL;
    folder->file = (struct stat){0};
}

PRINTF_LIKE(2, 3) static void give_notice(struct store_folder *folder, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    log_warn("%s", text);
    text_copy(folder->notice, sizeof folder->notice, text);
}

static int set_aside(struct store_folder *folder, const char *reason, struct error *err) {
    char stamp[24];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    char name[80];
    snprintf(name, sizeof name, STATE_DATABASE_NAME ".damaged-%s", stamp);
    for (unsigned n = 2; access(path_in(folder, name, "").text, F_OK) == 0; n++)
        snprintf(name, sizeof name, STATE_DATABASE_NAME ".damaged-%s-%u", stamp, n);
    /* The main file goes last: SQLite would delete a log that it found beside a new one. */
    static const char *const ENDINGS[] = {"-shm", "-wal", ""};
    for (size_t i = 0; i < ARRAY_LENGTH(ENDINGS); i++) {
        struct file_path from = path_in(folder, STATE_DATABASE_NAME, ENDINGS[i]);
        if (rename(from.text, path_in(folder, name, ENDINGS[i]).text) < 0 && errno != ENOENT)
            return error_system(err, -errno, "cannot set the damaged %s aside", from.text);
    }
    give_notice(folder, "%s; it is kept as %s, and history starts afresh", reason, name);
    return 0;
}

/* SQLite would make it readable by all. Its side files get the main file's mode. */
static int create_file(const struct store_folder *folder, struct error *err) {
    struct file_path path = path_in(folder, STATE_DATABASE_NAME, "");
    if (access(path.text, F_OK) == 0)
        return 0;
    /* A reader may still have a deleted database's side files open, and they must not serve the new one. */
    unlink(path_in(folder, STATE_DATABASE_NAME, "-shm").text);
    unlink(path_in(folder, STATE_DATABASE_NAME, "-wal").text);
    int file = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    if (file < 0)
        return error_system(err, -errno, "cannot create %s", path.text);
    close(file);
    return 0;
}

/* Looks without locks or side files, so that nothing at all changes in a newer version's folder. */
static int refuse_newer(const struct store_folder *folder, struct error *err) {
    struct store *store = NULL;
    int rc = database_open(folder->path, DATABASE_READ_FROZEN, &store, err);
    if (rc < 0)
        return rc;
    schema_check(store);
    rc = database_take_error(store, err);
    database_close(store, true);
    /* Without its log, a sound file may look damaged. */
    return rc == -ENOTSUP ? rc : 0;
}

static void check_pages(struct store *store) {
    if (retention_used_bytes(store) > CHECKED_UP_TO_BYTES)
        return;
    if (database_number(store, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", NULL) == 0 && database_ok(store))
        error_set(&store->error, -EBADMSG, "%s is damaged (it fails SQLite's check)", store->path);
}

/* On a full disk, the oldest windows give their pages to the new tables. */
static int upgrade(struct store *store, bool is_disk_full, struct error *err) {
    if (is_disk_full)
        sqlite3_wal_checkpoint(store->db, NULL);
    database_begin(store);
    schema_upgrade(store);
    retention_start_clock(store);
    if (is_disk_full)
        retention_fit_file(store);
    return disk_commit(store, err);
}

static int open_database(struct store_folder *folder, struct error *err) {
    int rc = create_file(folder, err);
    if (rc == 0)
        rc = refuse_newer(folder, err);
    if (rc == 0)
        rc = database_open(folder->path, DATABASE_WRITE, &folder->store, err);
    if (rc < 0)
        return rc;
    struct store *store = folder->store;
    if (schema_check(store) == 0)
        database_script(store, "PRAGMA auto_vacuum = INCREMENTAL");
    database_script(store, "PRAGMA cache_size = -256; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY");
    if (!folder->has_opened)
        check_pages(store);
    database_script(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
    rc = upgrade(store, false, err);
    if (rc == -ENOSPC)
        rc = upgrade(store, true, err);
    if (rc < 0)
        close_database(folder, true);
    folder->has_opened |= rc == 0;
    return rc;
}

static ino_t log_inode(const struct store_folder *folder) {
    struct stat log;
    return stat(path_in(folder, STATE_DATABASE_NAME, "-wal").text, &log) == 0 ? log.st_ino : 0;
}

void store_folder_remember(struct store_folder *folder) {
    if (folder->store != NULL && stat(folder->store->path, &folder->file) == 0)
        folder->log_inode = log_inode(folder);
}

/* The log belongs to the file that we have open, and must not be applied to one that takes its name. */
static void fold_log_and_close(struct store_folder *folder) {
    sqlite3_wal_checkpoint_v2(folder->store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    close_database(folder, true);
}

/* SQLite would go on from its cache and its log, and write to what is left. */
static void mind_outside_changes(struct store_folder *folder) {
    struct store *store = folder->store;
    int has_moved = 0;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    struct stat file;
    if (has_moved) {
        give_notice(folder, "%s was removed or replaced; history goes on in the file that has that name now",
                    store->path);
        fold_log_and_close(folder);
    } else if (folder->file.st_ino == 0 || stat(store->path, &file) < 0) {
        return;
    } else if (file.st_size < folder->file.st_size && (uint64_t)file.st_size < MAX(retention_used_bytes(store), 1)) {
        struct error damage;
        error_set(&damage, -EBADMSG, "%s is damaged (it has been cut short)", store->path);
        store_folder_recover(folder, &damage);
    } else if (memcmp(&file.st_mtim, &folder->file.st_mtim, sizeof file.st_mtim) != 0) {
        folder->has_opened = false;
        close_database(folder, true);
    } else if (log_inode(folder) != folder->log_inode) {
        fold_log_and_close(folder);
    }
}

int store_folder_prepare(struct store_folder *folder, struct error *err) {
    int rc = lock(folder, err);
    if (rc < 0)
        return rc;
    if (folder->store != NULL)
        mind_outside_changes(folder);
    if (folder->store != NULL)
        return 0;
    rc = open_database(folder, err);
    if (rc != -EBADMSG)
        return rc;
    struct error damage = *err;
    rc = set_aside(folder, damage.text, err);
    return rc < 0 ? rc : open_database(folder, err);
}

void store_folder_recover(struct store_folder *folder, const struct error *failure) {
    if (folder->store == NULL)
        return;
    /* On a full disk the connection is sound. If its log can be emptied, the log's room can be used again. */
    if (failure->code == -ENOSPC) {
        sqlite3_wal_checkpoint(folder->store->db, NULL);
        return;
    }
    close_database(folder, true);
    struct error err;
    if (failure->code == -EBADMSG && set_aside(folder, failure->text, &err) < 0)
        log_warn("%s", err.text);
}

void store_folder_release(struct store_folder *folder) {
    close_database(folder, false);
    if (folder->lock >= 0 && folder->log_bytes > 0) /* closing has emptied it */
        disk_reserve_log(path_in(folder, STATE_DATABASE_NAME, "").text, folder->log_bytes);
    unlock(folder);
}
