#include "daemon/format/output_file.h"

#include "base/log.h"
#include "base/text.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

int output_file_check(const char *path, struct error *err) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return error_system(err, -EISDIR, "cannot write %s", path);
    if (access(path, W_OK) == 0)
        return 0;
    if (errno != ENOENT)
        return error_system(err, -errno, "cannot write %.400s", path);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(text_base_name(path) - path), path);
    if (access(folder, W_OK | X_OK) == 0)
        return 0;
    if (errno == ENOENT)
        return error_set(err, -ENOENT, "cannot write %s: its folder does not exist", path);
    return error_system(err, -errno, "cannot write %s", path);
}

/* Opens a new file beside `path`, to be renamed over it. NULL for what has to be written in place: a link, a pipe, a
 * device, another user's file, or a file in a folder that we cannot change. */
static FILE *open_replacement(const char *path, char temporary[PATH_MAX]) {
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_nlink > 1))
        return NULL;
    if (snprintf(temporary, PATH_MAX, "%s.%d.tmp", path, getpid()) >= PATH_MAX)
        return NULL;
    FILE *file = fopen(temporary, "wxe");
    if (file != NULL && exists)
        fchmod(fileno(file), status.st_mode & 0777);
    return file;
}

int output_file_write(const char *path, output_writer *writer, const void *content, struct error *err) {
    char temporary[PATH_MAX];
    FILE *file = open_replacement(path, temporary);
    bool replacing = file != NULL;
    if (!replacing && (file = fopen(path, "we")) == NULL)
        return error_system(err, -errno, "cannot write %s", path);
    errno = 0;
    int rc = writer(file, content, err);
    int failure = ferror(file) ? (errno != 0 ? errno : EIO) : 0;
    if (fclose(file) != 0 && failure == 0)
        failure = errno;
    if (rc == 0 && failure == 0 && replacing && rename(temporary, path) < 0)
        failure = errno;
    if (rc == 0 && failure != 0)
        rc = error_system(err, -failure, "cannot write %s", path);
    if (rc < 0 && replacing)
        unlink(temporary);
    if (rc == 0)
        log_info("Wrote %s", path);
    return rc;
}
