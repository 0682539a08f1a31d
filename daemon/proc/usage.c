#include "daemon/proc/usage.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "daemon/proc/procfs.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Past these, a reading would cost more than it is worth. */
enum { MAX_THREADS = 4096, MAX_LISTED_DESCRIPTORS = 65536 };

/* Since Linux 6.2 the folder's size is their number. */
static int64_t count_descriptors(pid_t pid) {
    char path[32];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    if (stat(path, &status) == 0 && status.st_size > 0)
        return status.st_size;
    DIR *folder = opendir(path);
    if (folder == NULL)
        return -1;
    int64_t count = 0;
    for (const struct dirent *entry; count <= MAX_LISTED_DESCRIPTORS && (entry = readdir(folder)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count > 0 && count <= MAX_LISTED_DESCRIPTORS ? count : -1;
}

static void read_descriptors(pid_t pid, struct usage *usage) {
    char *limits = NULL;
    size_t size = 0;
    int64_t limit =
        procfs_read_file(pid, "limits", 16 * KIB, &limits, &size) == 0 ? procfs_number(limits, "Max open files") : -1;
    free(limits);
    usage->descriptor_limit = limit != INT64_MAX ? limit : -1;
    usage->descriptors = count_descriptors(pid);
}

static int64_t bytes_of(const char *status, const char *key) {
    int64_t kib = procfs_number(status, key);
    return kib >= 0 && kib < INT64_MAX / (int64_t)MIB ? kib * (int64_t)KIB : -1;
}

static void read_memory(pid_t pid, struct usage *usage) {
    char *status = NULL;
    size_t size = 0;
    const char *text = procfs_read_file(pid, "status", MIB, &status, &size) == 0 ? status : "";
    usage->resident_bytes = bytes_of(text, "VmRSS:");
    int64_t file_bytes = bytes_of(text, "RssFile:");
    usage->anonymous_bytes = file_bytes >= 0 ? usage->resident_bytes - file_bytes : -1;
    free(status);
}

static int compare_delays(const void *left, const void *right) {
    return ((const struct thread_delay *)left)->tid - ((const struct thread_delay *)right)->tid;
}

static void add_delay(int folder, pid_t tid, struct buffer *list) {
    char path[32];
    char text[96];
    snprintf(path, sizeof path, "%d/schedstat", tid);
    list->failed |= error_is_shortage(procfs_read_text(folder, path, text, sizeof text));
    struct thread_delay thread = {tid, procfs_number(strchrnul(text, ' '), "")};
    if (thread.delay_ns >= 0 && strcmp(text, "0 0 0\n") != 0) /* zeros are a kernel that keeps no count */
        buffer_append(list, &thread, sizeof thread);
}

static void read_delays(pid_t pid, struct usage *usage) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = usage->threads <= MAX_THREADS ? opendir(path) : NULL;
    if (folder == NULL)
        return;
    struct buffer list = {0};
    for (const struct dirent *entry; !list.failed && (entry = readdir(folder)) != NULL;) {
        if (entry->d_name[0] != '.')
            add_delay(dirfd(folder), (pid_t)strtol(entry->d_name, NULL, 10), &list);
        list.failed |= list.size / sizeof *usage->delays > MAX_THREADS;
    }
    closedir(folder);
    if (list.failed || list.bytes == NULL) {
        buffer_free(&list);
        return;
    }
    usage->delays = (void *)list.bytes;
    usage->delay_count = list.size / sizeof *usage->delays;
    qsort(usage->delays, usage->delay_count, sizeof *usage->delays, compare_delays);
}

int usage_read(pid_t pid, uint64_t start_ticks, struct usage *usage) {
    *usage = (struct usage){0};
    struct procfs_stat stat;
    int code = procfs_read_stat(pid, &stat);
    if (code < 0 || stat.start_ticks != start_ticks)
        return code < 0 ? code : -ESRCH;
    *usage = (struct usage){clock_monotonic(), stat.cpu_ns, .threads = stat.thread_count};
    read_delays(pid, usage);
    read_descriptors(pid, usage);
    code = cgroup_read(pid, &usage->cgroup);
    read_memory(pid, usage); /* last: an exiting process gives up its memory first, and is no reading then */
    if (code == 0 && usage->resident_bytes < 0)
        code = -ESRCH;
    if (code < 0)
        usage_free(usage);
    return code;
}

void usage_free(struct usage *usage) {
    free(usage->delays);
    *usage = (struct usage){0};
}

int64_t usage_delay_ns(const struct usage *before, const struct usage *now) {
    if (before->delays == NULL || now->delays == NULL)
        return -1;
    int64_t sum_ns = 0;
    for (const struct thread_delay *thread = now->delays; thread < now->delays + now->delay_count; thread++) {
        const struct thread_delay *earlier =
            bsearch(thread, before->delays, before->delay_count, sizeof *thread, compare_delays);
        bool is_same = earlier != NULL && earlier->delay_ns <= thread->delay_ns;
        sum_ns += thread->delay_ns - (is_same ? earlier->delay_ns : 0);
    }
    return sum_ns;
}
