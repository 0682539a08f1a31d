#include "daemon/symbols/target_file.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/proc/procfs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAPS_LIMIT_BYTES (16 * MIB)

/* The runtime opens its code file as it starts, so its descriptor is a low one. */
enum { LOW_DESCRIPTORS = 64 };

/* The only way to a file that an upgrade has replaced. It takes CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN. */
static int open_replaced_file(pid_t pid, const struct mapping *mapping) {
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end);
    return regular_file_open(path);
}

static void read_link(pid_t pid, const char *name, char target[PATH_MAX]) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    ssize_t length = readlink(path, target, PATH_MAX - 1);
    target[MAX(length, 0)] = '\0';
}

int target_file_read_maps(pid_t pid, char **text) {
    size_t size = 0;
    return procfs_read_file(pid, "maps", MAPS_LIMIT_BYTES, text, &size);
}

void target_file_executable(pid_t pid, char path[PATH_MAX]) {
    read_link(pid, "exe", path);
}

int target_file_open_executable(pid_t pid) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return regular_file_open(path);
}

/* The map gives a chrooted process's paths from our root, not from its own. */
const char *target_file_path(pid_t pid, const char *path) {
    char root[PATH_MAX];
    read_link(pid, "root", root);
    size_t length = strlen(root);
    return length > 1 && text_starts_with(path, root) && path[length] == '/' ? path + length : path;
}

bool target_file_is_mapped(int fd, const struct mapping *mapping) {
    struct stat file;
    return fd >= 0 && fstat(fd, &file) == 0 && file.st_ino == mapping->inode && file.st_dev == mapping->device;
}

/* A process that has ended has no root any more, but the very file that it mapped may be in ours. */
static int open_left_file(const struct mapping *mapping) {
    int fd = regular_file_open(mapping->path);
    if (fd < 0 || target_file_is_mapped(fd, mapping))
        return fd;
    close(fd);
    return -ENOENT;
}

int target_file_open_mapped(pid_t pid, const struct mapping *mapping) {
    int fd = mapping->is_deleted ? open_replaced_file(pid, mapping)
                                 : regular_file_open_in_root(pid, target_file_path(pid, mapping->path));
    return fd == -ESRCH ? open_left_file(mapping) : fd;
}

int target_file_open_code(pid_t pid) {
    for (int fd = 0; fd < LOW_DESCRIPTORS; fd++) {
        char path[PATH_MAX];
        char name[16];
        snprintf(name, sizeof name, "fd/%d", fd);
        read_link(pid, name, path);
        if (text_starts_with(path, "/memfd:doublemapper")) {
            snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
            return regular_file_open(path);
        }
    }
    return -ENOENT;
}
