#include "daemon/proc/headroom.h"

#include "base/macros.h"
#include "daemon/proc/cgroup.h"
#include "daemon/proc/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_STATUS_BYTES MIB
#define MAX_MAPS_BYTES (16 * MIB)
#define DEFAULT_STACK_BYTES (8 * MIB) /* the runtime's, where the stack has no limit */
#define SESSION_BYTES MIB             /* what its thread and tables touch */
#define SPARE_MAPPING_BYTES (8 * MIB)

enum {
    PLENTY = 64, /* of threads or descriptors: more need not be counted exactly */
    SPARE = 2,   /* of each, which we always leave to the application */
};

struct process_files {
    pid_t pid;
    char *limits;
    char *status;
};

static void tighten(struct room *room, int64_t limit, int64_t used, const char *name) {
    if (limit >= 0 && limit != INT64_MAX && limit - used < room->free)
        *room = (struct room){MAX(limit - used, 0), name};
}

static int64_t read_number(const char *path, const char *key) {
    char text[4 * KIB];
    procfs_read_text(AT_FDCWD, path, text, sizeof text);
    return procfs_number(text, key);
}

static int64_t count_all_threads(void) {
    char text[128];
    procfs_read_text(AT_FDCWD, "/proc/loadavg", text, sizeof text);
    const char *slash = strchr(text, '/');
    return slash != NULL ? procfs_number(slash + 1, "") : 0;
}

/* Returns their number, or -errno. */
static int64_t count_threads_of_user(int64_t uid) {
    DIR *folder = opendir("/proc");
    if (folder == NULL)
        return -errno;
    int64_t count = 0;
    for (const struct dirent *entry; count >= 0 && (entry = readdir(folder)) != NULL;) {
        char *status = NULL;
        size_t size = 0;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        int code = pid > 0 ? procfs_read_file(pid, "status", MAX_STATUS_BYTES, &status, &size) : -ESRCH;
        if (code == 0 && procfs_number(status, "Uid:") == uid)
            count += procfs_number(status, "Threads:");
        else if (error_is_shortage(code))
            count = code;
        free(status);
    }
    closedir(folder);
    return count;
}

static int read_threads(const struct process_files *files, struct room *threads) {
    int64_t all = count_all_threads();
    tighten(threads, read_number("/proc/sys/kernel/threads-max", ""), all, "kernel.threads-max");
    tighten(threads, read_number("/proc/sys/kernel/pid_max", ""), all, "kernel.pid_max");
    int64_t limit = procfs_number(files->limits, "Max processes");
    int64_t uid = procfs_number(files->status, "Uid:");
    if (uid == 0 || limit - PLENTY > all) /* the limit counts all of a user's threads, and root has none */
        return 0;
    int64_t used = count_threads_of_user(uid);
    tighten(threads, limit, used, "ulimit -u");
    return (int)MIN(used, 0);
}

/* Listing a million descriptors would take long. Since Linux 6.2 the folder's size is their number. On any version the
 * lowest free one is used first, so those just below the limit are free unless the process has been near it. */
static int64_t count_free_descriptors(const struct process_files *files, int64_t limit) {
    int64_t free = limit - procfs_number(files->status, "FDSize:");
    if (free >= PLENTY)
        return free;
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd", files->pid);
    if (stat(path, &file) == 0 && file.st_size > 0)
        free = limit - file.st_size;
    int64_t unused = 0;
    for (int64_t fd = MAX(limit - PLENTY, 0); fd < limit; fd++) {
        snprintf(path, sizeof path, "/proc/%d/fd/%" PRId64, files->pid, fd);
        unused += lstat(path, &file) < 0 && errno == ENOENT;
    }
    return MAX(free, unused);
}

static void read_memory(const struct process_files *files, struct headroom *headroom) {
    int64_t available_kib = read_number("/proc/meminfo", "MemAvailable:");
    tighten(&headroom->memory, available_kib * (int64_t)KIB, 0, "the machine's memory");
    tighten(&headroom->mappings, procfs_number(files->limits, "Max data size"),
            procfs_number(files->status, "VmData:") * (int64_t)KIB, "ulimit -d");
    tighten(&headroom->mappings, procfs_number(files->limits, "Max address space"),
            procfs_number(files->status, "VmSize:") * (int64_t)KIB, "ulimit -v");
    int64_t stack_limit = procfs_number(files->limits, "Max stack size");
    headroom->stack_bytes = stack_limit > 0 && stack_limit != INT64_MAX ? stack_limit : (int64_t)DEFAULT_STACK_BYTES;
}

static int read_limits(const struct process_files *files, struct headroom *headroom) {
    const struct room unlimited = {INT64_MAX, ""};
    *headroom = (struct headroom){true, unlimited, unlimited, unlimited, unlimited, .knows_code = false};
    struct cgroup_state cgroup;
    int code = cgroup_read(files->pid, &cgroup);
    if (code < 0)
        return code;
    tighten(&headroom->threads, cgroup.free_tasks, 0, "its cgroup's pids.max");
    tighten(&headroom->memory, cgroup.free_memory_bytes, 0, "its cgroup's memory limit");
    int64_t descriptors = count_free_descriptors(files, procfs_number(files->limits, "Max open files"));
    tighten(&headroom->descriptors, MAX(descriptors, 0), 0, "ulimit -n");
    read_memory(files, headroom);
    return read_threads(files, &headroom->threads);
}

static int read_code(pid_t pid, struct headroom *headroom) {
    char *maps = NULL;
    size_t size = 0;
    int code = procfs_read_file(pid, "maps", MAX_MAPS_BYTES, &maps, &size);
    headroom->knows_code = code == 0 && size > 0 && size < MAX_MAPS_BYTES;
    if (headroom->knows_code)
        headroom->code = code_heaps_survey(maps, (size_t)sysconf(_SC_PAGESIZE));
    free(maps);
    return error_is_shortage(code) ? code : 0;
}

int headroom_read(pid_t pid, bool with_code, struct headroom *headroom) {
    struct process_files files = {.pid = pid};
    size_t size = 0;
    int code = pid != 0 ? procfs_read_file(pid, "limits", MAX_STATUS_BYTES, &files.limits, &size) : -ESRCH;
    if (code == 0)
        code = size > 0 ? procfs_read_file(pid, "status", MAX_STATUS_BYTES, &files.status, &size) : -ESRCH;
    if (code == 0)
        code = read_limits(&files, headroom);
    if (code == 0 && with_code) /* last, so that it is fresh */
        code = read_code(pid, headroom);
    free(files.limits);
    free(files.status);
    if (code < 0)
        *headroom = (struct headroom){0};
    return error_is_shortage(code) ? code : 0;
}

static int refuse(const char *resource, const struct room *room, struct error *err) {
    return error_set(err, -EBUSY, "the process has too %s left under %s", resource, room->limit);
}

static int check_descriptors(const struct headroom *headroom, int64_t needed, struct error *err) {
    if (headroom->is_known && headroom->descriptors.free < needed)
        return refuse("few file descriptors", &headroom->descriptors, err);
    return 0;
}

int headroom_check_connection(const struct headroom *headroom, struct error *err) {
    return check_descriptors(headroom, 1 + SPARE, err);
}

int headroom_check_counters(const struct headroom *headroom, struct error *err) {
    return headroom->is_known && headroom->threads.free < SPARE ? refuse("few threads", &headroom->threads, err) : 0;
}

bool headroom_has_few_threads(const struct headroom *headroom) {
    return headroom->is_known && headroom->threads.free < PLENTY;
}

int headroom_fit_session(const struct headroom *headroom, struct session_needs *needs, struct error *err) {
    if (!headroom->is_known)
        return 0;
    if (check_descriptors(headroom, 2 + SPARE, err) < 0) /* its stream, and the connection that stops it */
        return err->code;
    if (headroom->threads.free < 1 + SPARE)
        return refuse("few threads", &headroom->threads, err);
    int64_t touchable = headroom->memory.free - (int64_t)SESSION_BYTES;
    int64_t mappable = headroom->mappings.free - headroom->stack_bytes - (int64_t)SPARE_MAPPING_BYTES;
    int64_t fits = MIN(touchable, mappable) / needs->memory_parts - (int64_t)needs->other_bytes;
    if (fits < (int64_t)MIB)
        return refuse("little memory", touchable < mappable ? &headroom->memory : &headroom->mappings, err);
    needs->buffer_bytes = MIN(needs->buffer_bytes, (uint64_t)fits / MIB * MIB);
    return 0;
}
