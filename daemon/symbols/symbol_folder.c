#include "daemon/symbols/symbol_folder.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int symbol_folder_open(const char *path) {
    char part[PATH_MAX];
    for (const char *end = path; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        snprintf(part, sizeof part, "%.*s", (int)(end - path), path);
        if (mkdir(part, S_IRWXU) < 0 && errno != EEXIST && *end == '\0')
            return -errno;
    }
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 ? folder : -errno;
}

int symbol_folder_get(int folder, const char *name) {
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    futimens(fd, NULL);
    return fd;
}

/* Returns the size of all its files. */
static uint64_t find_oldest(DIR *listing, char oldest[NAME_MAX + 1]) {
    uint64_t bytes = 0;
    int64_t oldest_ns = INT64_MAX;
    rewinddir(listing);
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        struct stat file;
        if (fstatat(dirfd(listing), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(file.st_mode))
            continue;
        bytes += (uint64_t)file.st_size;
        int64_t used_ns = file.st_mtim.tv_sec * NS_PER_SECOND + file.st_mtim.tv_nsec;
        if (used_ns < oldest_ns) {
            oldest_ns = used_ns;
            snprintf(oldest, NAME_MAX + 1, "%s", entry->d_name);
        }
    }
    return bytes;
}

void symbol_folder_trim(int folder, uint64_t limit_bytes) {
    int copy = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = copy >= 0 ? fdopendir(copy) : NULL;
    char oldest[NAME_MAX + 1];
    while (listing != NULL && find_oldest(listing, oldest) > limit_bytes && unlinkat(folder, oldest, 0) == 0)
        continue;
    if (listing != NULL)
        closedir(listing);
    else if (copy >= 0)
        close(copy);
}
