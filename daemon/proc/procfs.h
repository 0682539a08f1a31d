/* What /proc says about a process. These calls block: keep them off the loop.
 * Pids are those of our /proc. Each returns 0 or -errno; -ESRCH means that the process is gone. */
#ifndef DOTPROF_PROC_PROCFS_H
#define DOTPROF_PROC_PROCFS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define PROCFS_NAME_SIZE 16      /* the kernel's limit on a thread's name, with its NUL */
#define PROCFS_MAX_THREADS 32768 /* further threads are left out */

struct procfs_stat {
    char name[PROCFS_NAME_SIZE]; /* raw bytes, perhaps cut inside a character */
    char state;                  /* R, S, T, Z and so on */
    bool kernel_thread;
    int64_t cpu_ns; /* user and system, ended threads included; moves in clock ticks */
    uint32_t thread_count;
    uint64_t start_ticks; /* since boot: tells a process from a later one with its pid */
    int wait_status;      /* of a zombie, as waitpid would give it; 0 without the right to trace it */
};

int procfs_read_stat(pid_t pid, struct procfs_stat *stat);

/* How long ago a process with these start_ticks began. */
int64_t procfs_age_ns(uint64_t start_ticks);

struct procfs_status {
    pid_t inner_pid; /* as the process sees itself */
    uid_t uid;       /* effective */
    bool nested;     /* in a PID namespace below that of our /proc */
};

int procfs_read_status(pid_t pid, struct procfs_status *status);

struct procfs_thread {
    pid_t tid;
    pid_t inner_tid;             /* as the runtime's events give it */
    char name[PROCFS_NAME_SIZE]; /* raw bytes, perhaps cut inside a character */
    int64_t cpu_ns;              /* from the scheduler, so finer than a clock tick */
};

/* The live threads, sorted by inner_tid. The caller frees *threads. */
int procfs_read_threads(pid_t pid, struct procfs_thread **threads, size_t *count);

/* The same for the oldest threads only. */
int procfs_read_first_threads(pid_t pid, size_t limit, struct procfs_thread **threads, size_t *count);

/* /proc/PID/NAME, up to limit bytes, with a NUL added after *size of them. The caller frees *text. */
int procfs_read_file(pid_t pid, const char *name, size_t limit, char **text, size_t *size);

/* The number after `key` at the start of a line, as in /proc/PID/status and a cgroup's files; the first number if `key`
 * is "". INT64_MAX for "max" and "unlimited", and -1 if there is no such line. */
int64_t procfs_number(const char *text, const char *key);

/* A small file of the kernel's, relative to a folder. "" and -errno if it cannot be read. */
int procfs_read_text(int folder_fd, const char *path, char *text, size_t size);

/* Opens path as the process would, with no link or ".." leading out of its root. Returns a close-on-exec descriptor
 * or -errno. The process decides what kind of file that is: open with O_PATH and check before reading. */
int procfs_open_in_root(pid_t pid, const char *path, int flags);

#endif
