#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static char folder[] = "/tmp/dotprof-fuzz-XXXXXX";

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk) {
    (void)file;
    (void)kind;
    (void)walk;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void) {
    static bool is_made;
    if (!is_made && (mkdtemp(folder) == NULL || atexit(remove_folder) != 0))
        abort();
    is_made = true;
    return folder;
}

/* Truncating to nothing would make ext4 write the file out. */
void fuzz_write_file(const char *name, const void *data, size_t size) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", fuzz_folder(), name);
    int fd = open(path, O_WRONLY);
    for (char *slash = path + sizeof folder; fd < 0 && (slash = strchr(slash, '/')) != NULL; *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    fd = fd >= 0 ? fd : open(path, O_WRONLY | O_CREAT, 0600);
    if (write(fd, data, size) != (ssize_t)size || ftruncate(fd, (off_t)size) != 0)
        abort();
    close(fd);
}
