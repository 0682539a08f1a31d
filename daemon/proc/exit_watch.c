#include "daemon/proc/exit_watch.h"

#include "daemon/proc/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's struct pidfd_info, which older headers lack. */
struct process_info {
    uint64_t mask;
    uint64_t cgroup_id;
    uint32_t ids[11];
    int32_t wait_status;
};

#define GET_INFO _IOWR(0xff, 11, struct process_info)
#define INFO_EXIT (UINT64_C(1) << 3)

struct exit_watch exit_watch_open(pid_t pid, uint64_t start_ticks) {
    return (struct exit_watch){pid, start_ticks, pid != 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1};
}

void exit_watch_close(struct exit_watch *watch) {
    if (watch->pidfd >= 0)
        close(watch->pidfd);
    *watch = (struct exit_watch){.pidfd = -1};
}

/* Without that right, a zombie's status reads as 0. */
static bool may_trace(pid_t pid) {
    char path[48];
    char link[48];
    snprintf(path, sizeof path, "/proc/%d/ns/pid", pid);
    return readlink(path, link, sizeof link) > 0;
}

enum exit_news exit_watch_read(const struct exit_watch *watch, int *wait_status) {
    if (watch->pid == 0)
        return EXIT_UNTOLD;
    struct procfs_stat stat;
    int code = procfs_read_stat(watch->pid, &stat);
    bool is_there = code == 0 && stat.start_ticks == watch->start_ticks;
    if (is_there && stat.state == 'Z' && (stat.wait_status != 0 || (stat.thread_count <= 1 && may_trace(watch->pid)))) {
        *wait_status = stat.wait_status;
        return EXIT_TOLD;
    }
    struct process_info info = {.mask = INFO_EXIT};
    if (ioctl(watch->pidfd, GET_INFO, &info) == 0 && (info.mask & INFO_EXIT) != 0) {
        *wait_status = info.wait_status;
        return EXIT_TOLD;
    }
    return is_there || (code < 0 && code != -ESRCH) ? EXIT_NOT_YET : EXIT_UNTOLD;
}

int64_t exit_watch_oom_kills(void) {
    char text[8192];
    (void)procfs_read_text(AT_FDCWD, "/proc/vmstat", text, sizeof text);
    return procfs_number(text, "oom_kill ");
}
