#include "daemon/proc/regular_file.h"

#include "daemon/proc/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Merely opening a device or a FIFO can block or act, so look first. Takes over `located`, an O_PATH descriptor. */
static int reopen_if_regular(int located) {
    if (located < 0)
        return located;
    struct stat file;
    int fd = -ENOENT;
    if (fstat(located, &file) == 0 && S_ISREG(file.st_mode)) {
        char path[64];
        snprintf(path, sizeof path, "/proc/self/fd/%d", located);
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        fd = fd >= 0 ? fd : -errno;
    }
    close(located);
    return fd;
}

int regular_file_open(const char *path) {
    int located = open(path, O_PATH | O_CLOEXEC);
    return reopen_if_regular(located >= 0 ? located : -errno);
}

int regular_file_open_in_root(pid_t pid, const char *path) {
    return reopen_if_regular(procfs_open_in_root(pid, path, O_PATH));
}
