/* For LD_PRELOAD: writes to files, and syncs, hang while the file $BLOCKED_DISK exists, as on a disk that has stopped.
 * A call that hangs leaves the file $BLOCKED_DISK_MARK. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void wait_for_disk(void) {
    const char *flag = getenv("BLOCKED_DISK");
    const char *mark = getenv("BLOCKED_DISK_MARK");
    while (flag != NULL && mark != NULL && access(flag, F_OK) == 0) {
        close(creat(mark, 0600));
        usleep(10000);
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset) {
    wait_for_disk();
    return syscall(SYS_pwrite64, fd, bytes, size, offset);
}

int fsync(int fd) {
    wait_for_disk();
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd) {
    wait_for_disk();
    return (int)syscall(SYS_fdatasync, fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
