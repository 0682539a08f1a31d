#include "daemon/proc/procfs.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KERNEL_THREAD_FLAG 0x00200000
#define MAX_NAMESPACE_DEPTH 33
#define MAX_STATUS_SIZE MIB /* the list of groups can be long */

/* Numbered as in proc(5). */
enum stat_field {
    STAT_STATE = 3,
    STAT_FLAGS = 9,
    STAT_UTIME = 14,
    STAT_STIME,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_EXIT_CODE = 52
};

static int last_error(void) {
    return errno == ENOENT ? -ESRCH : -errno;
}

static int open_entry(pid_t pid, const char *name, int flags) {
    char path[96];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? last_error() : fd;
}

int procfs_read_text(int folder_fd, const char *path, char *text, size_t size) {
    text[0] = '\0';
    int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return last_error();
    ssize_t count = read(fd, text, size - 1);
    int code = count < 0 ? last_error() : 0;
    text[MAX(count, 0)] = '\0';
    close(fd);
    return code;
}

static int read_small_file(pid_t pid, const char *name, char *text, size_t size) {
    char path[96];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return procfs_read_text(AT_FDCWD, path, text, size);
}

int64_t procfs_number(const char *text, const char *key) {
    const char *line = text;
    while (line != NULL && !text_starts_with(line, key))
        line = (line = strchr(line, '\n')) != NULL ? line + 1 : NULL;
    if (line == NULL)
        return -1;
    const char *value = line + strlen(key) + strspn(line + strlen(key), " \t");
    if (text_starts_with(value, "max") || text_starts_with(value, "unlimited"))
        return INT64_MAX;
    return *value >= '0' && *value <= '9' ? strtoll(value, NULL, 10) : -1;
}

int procfs_read_file(pid_t pid, const char *name, size_t limit, char **text, size_t *size) {
    int fd = open_entry(pid, name, O_RDONLY);
    if (fd < 0)
        return fd;
    struct buffer content = {0};
    ssize_t count = 0;
    do {
        size_t wanted = MIN(limit - content.size, MAX(content.size, 4 * KIB));
        uint8_t *room = buffer_reserve(&content, wanted + 1);
        if (room == NULL)
            break;
        count = read(fd, room, wanted);
        content.size += (size_t)MAX(count, 0);
        content.bytes[content.size] = '\0';
    } while (count > 0);
    int code = count < 0 ? last_error() : 0;
    close(fd);
    if (code < 0 || content.failed) {
        buffer_free(&content);
        return code < 0 ? code : -ENOMEM;
    }
    *text = (char *)content.bytes;
    *size = content.size;
    return 0;
}

static int64_t ticks_to_ns(uint64_t ticks) {
    return (int64_t)ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

int procfs_read_stat(pid_t pid, struct procfs_stat *stat) {
    char text[1024];
    int code = read_small_file(pid, "stat", text, sizeof text);
    if (code < 0)
        return code;
    const char *name = strchr(text, '(');
    char *rest = strrchr(text, ')'); /* the name can hold anything */
    if (name == NULL || rest == NULL || strlen(rest) < sizeof ") S")
        return -ESRCH;
    *stat = (struct procfs_stat){.state = rest[2]};
    memcpy(stat->name, name + 1, MIN((size_t)(rest - name - 1), sizeof stat->name - 1));
    rest += strlen(") S");
    uint64_t fields[STAT_EXIT_CODE + 1] = {0};
    for (size_t i = STAT_STATE + 1; i < ARRAY_LENGTH(fields); i++)
        fields[i] = strtoull(rest, &rest, 10);
    stat->kernel_thread = (fields[STAT_FLAGS] & KERNEL_THREAD_FLAG) != 0;
    stat->cpu_ns = ticks_to_ns(fields[STAT_UTIME] + fields[STAT_STIME]);
    stat->thread_count = (uint32_t)fields[STAT_THREADS];
    stat->start_ticks = fields[STAT_START];
    stat->wait_status = (int)fields[STAT_EXIT_CODE];
    return 0;
}

int64_t procfs_age_ns(uint64_t start_ticks) {
    return clock_read(CLOCK_BOOTTIME) - ticks_to_ns(start_ticks);
}

/* Reads the numbers on the line that starts with key, and returns how many there are. */
static size_t read_numbers(const char *text, const char *key, unsigned long *numbers, size_t capacity) {
    const char *line = strstr(text, key);
    if (line == NULL)
        return 0;
    size_t count = 0;
    for (char *at = (char *)line + strlen(key); count < capacity && *at == '\t'; count++)
        numbers[count] = strtoul(at, &at, 10);
    return count;
}

int procfs_read_status(pid_t pid, struct procfs_status *status) {
    char *text = NULL;
    size_t size = 0;
    int code = procfs_read_file(pid, "status", MAX_STATUS_SIZE, &text, &size);
    if (code < 0)
        return code;
    unsigned long numbers[MAX_NAMESPACE_DEPTH];
    size_t depth = read_numbers(text, "\nNSpid:", numbers, ARRAY_LENGTH(numbers));
    status->inner_pid = depth > 0 ? (pid_t)numbers[depth - 1] : pid;
    status->nested = depth > 1;
    status->uid = read_numbers(text, "\nUid:", numbers, 2) == 2 ? (uid_t)numbers[1] : (uid_t)-1;
    free(text);
    return 0;
}

static int read_thread(pid_t pid, bool nested, struct procfs_thread *thread) {
    char path[48];
    char text[96];
    (void)snprintf(path, sizeof path, "task/%d/schedstat", thread->tid);
    int code = read_small_file(pid, path, text, sizeof text);
    if (code < 0)
        return code;
    thread->cpu_ns = strtoll(text, NULL, 10);

    (void)snprintf(path, sizeof path, "task/%d/comm", thread->tid);
    code = read_small_file(pid, path, text, sizeof text);
    if (code < 0 || text[0] == '\0')
        return code < 0 ? code : -ESRCH;
    memcpy(thread->name, text, MIN(strlen(text) - 1, sizeof thread->name - 1)); /* without its newline */

    struct procfs_status status = {.inner_pid = thread->tid};
    if (nested)
        code = procfs_read_status(thread->tid, &status);
    thread->inner_tid = status.inner_pid;
    return code;
}

static int compare_threads(const void *left, const void *right) {
    return ((const struct procfs_thread *)left)->inner_tid - ((const struct procfs_thread *)right)->inner_tid;
}

static int list_threads(pid_t pid, DIR *folder, size_t limit, struct buffer *list) {
    struct procfs_status status;
    int code = procfs_read_status(pid, &status);
    for (struct dirent *entry = NULL; code == 0 && limit > 0 && (entry = readdir(folder)) != NULL;) {
        struct procfs_thread thread = {.tid = (pid_t)strtol(entry->d_name, NULL, 10)};
        code = thread.tid > 0 ? read_thread(pid, status.nested, &thread) : -ESRCH;
        if (code == 0) {
            buffer_append(list, &thread, sizeof thread);
            limit--;
        } else if (code == -ESRCH) {
            code = 0;
        }
    }
    return list->failed ? -ENOMEM : code;
}

int procfs_read_first_threads(pid_t pid, size_t limit, struct procfs_thread **threads, size_t *count) {
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (folder == NULL)
        return last_error();
    struct buffer list = {0};
    int code = list_threads(pid, folder, limit, &list);
    closedir(folder);
    if (code < 0 || list.bytes == NULL) {
        buffer_free(&list);
        return code < 0 ? code : -ESRCH;
    }
    *threads = (void *)list.bytes;
    *count = list.size / sizeof **threads;
    qsort(*threads, *count, sizeof **threads, compare_threads);
    return 0;
}

int procfs_read_threads(pid_t pid, struct procfs_thread **threads, size_t *count) {
    return procfs_read_first_threads(pid, PROCFS_MAX_THREADS, threads, count);
}

int procfs_open_in_root(pid_t pid, const char *path, int flags) {
    int root = open_entry(pid, "root", O_PATH | O_DIRECTORY);
    if (root < 0)
        return root;
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(__NR_openat2, root, path, &how, sizeof how);
    int result = fd < 0 ? -errno : fd;
    close(root);
    return result;
}
