#include "daemon/discover/diagnostic_socket.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/proc/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <xxhash.h>

#define NAME_PREFIX "dotnet-diagnostic-"
#define NAME_SIZE 64
#define MAX_FOLDER_ENTRIES 100000
#define RUNTIME_THREADS 16 /* the runtime's own threads are among a process's first */
#define MAX_MAPS_SIZE (8 * MIB)

bool diagnostic_socket_parse_name(const char *name, pid_t *pid, uint64_t *start_ticks) {
    if (!text_starts_with(name, NAME_PREFIX))
        return false;
    char *rest = NULL;
    long number = strtol(name + strlen(NAME_PREFIX), &rest, 10);
    if (number <= 0 || number > INT32_MAX || *rest != '-')
        return false;
    *pid = (pid_t)number;
    *start_ticks = strtoull(rest + 1, &rest, 10);
    return strcmp(rest, "-socket") == 0;
}

static void format_name(const struct process_facts *facts, char name[NAME_SIZE]) {
    (void)snprintf(name, NAME_SIZE, NAME_PREFIX "%d-%" PRIu64 "-socket", facts->inner_pid, facts->start_ticks);
}

const char *diagnostic_socket_own_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder != NULL && *folder != '\0' ? folder : "/tmp";
}

static const char *folder_of(const struct process_facts *facts) {
    return *facts->temp_dir != '\0' ? facts->temp_dir : "/tmp";
}

int diagnostic_socket_open(int folder_fd, const char *name, struct diagnostic_socket *socket) {
    *socket = (struct diagnostic_socket){.fd = -1};
    int fd = openat(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    struct stat status;
    int code = -ENOENT;
    if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode)) {
        socket->key = XXH3_64bits_withSeed(&status.st_ino, sizeof status.st_ino, status.st_dev) | 1;
        socket->owner = status.st_uid;
        socket->modified_unix_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
        code = ipc_socket_probe(fd);
    }
    if (code == 0)
        socket->fd = fd;
    else
        close(fd);
    return code;
}

/* The start time in the name is not the one we read if the runtime has no /proc, or a time namespace of its own. */
static int open_by_pid_alone(int folder_fd, pid_t inner_pid, struct diagnostic_socket *socket) {
    int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (folder == NULL) {
        if (fd >= 0)
            close(fd);
        return -ENOENT;
    }
    struct diagnostic_socket live = {.fd = -1};
    struct dirent *entry = NULL;
    for (size_t i = 0; live.fd < 0 && i < MAX_FOLDER_ENTRIES && (entry = readdir(folder)) != NULL; i++) {
        pid_t pid = 0;
        uint64_t start_ticks = 0;
        if (diagnostic_socket_parse_name(entry->d_name, &pid, &start_ticks) && pid == inner_pid)
            (void)diagnostic_socket_open(folder_fd, entry->d_name, &live);
    }
    closedir(folder);
    if (live.fd < 0)
        return -ENOENT;
    *socket = live;
    return 0;
}

static int open_folder(const struct process_facts *facts) {
    char path[PATH_MAX + sizeof facts->temp_dir] = "";
    if (*folder_of(facts) != '/') {
        char link[32];
        (void)snprintf(link, sizeof link, "/proc/%d/cwd", facts->pid);
        if (readlink(link, path, PATH_MAX - 1) < 0)
            return -errno;
    }
    size_t length = strlen(path);
    (void)snprintf(path + length, sizeof path - length, "/%s", folder_of(facts));
    return procfs_open_in_root(facts->pid, path, O_PATH | O_DIRECTORY);
}

/* Without the right to look into the process, its socket can still be in a folder that we share. */
static int open_in_own_root(const char *name, struct diagnostic_socket *socket) {
    const char *folders[] = {diagnostic_socket_own_folder(), "/tmp"};
    for (size_t i = 0; i < ARRAY_LENGTH(folders) && socket->key == 0; i++) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/%s", folders[i], name);
        if (diagnostic_socket_open(AT_FDCWD, path, socket) == 0)
            return 0;
    }
    return -EACCES;
}

int diagnostic_socket_find(const struct process_facts *facts, struct diagnostic_socket *socket) {
    *socket = (struct diagnostic_socket){.fd = -1};
    char name[NAME_SIZE];
    format_name(facts, name);
    int folder_fd = open_folder(facts);
    if (folder_fd == -EACCES)
        return open_in_own_root(name, socket);
    if (folder_fd < 0)
        return folder_fd == -ENOTDIR || folder_fd == -ELOOP ? -ENOENT : folder_fd;
    int code = diagnostic_socket_open(folder_fd, name, socket);
    if (code == -ENOENT && facts->diagnostics_switch == NULL &&
        (facts->aot != NULL || diagnostic_socket_expected(facts, false)))
        code = open_by_pid_alone(folder_fd, facts->inner_pid, socket);
    close(folder_fd);
    return code;
}

/* Threads' names are open to every user, and show a runtime that is linked into a single file. */
static bool has_runtime_thread(pid_t pid) {
    struct procfs_thread *threads = NULL;
    size_t count = 0;
    bool found = false;
    if (procfs_read_first_threads(pid, RUNTIME_THREADS, &threads, &count) < 0)
        return false;
    for (size_t i = 0; i < count; i++)
        found |= text_starts_with(threads[i].name, ".NET ") || strcmp(threads[i].name, "dotnet") == 0;
    free(threads);
    return found;
}

static bool maps_runtime(pid_t pid) {
    char *maps = NULL;
    size_t size = 0;
    bool found = procfs_read_file(pid, "maps", MAX_MAPS_SIZE, &maps, &size) == 0 && strstr(maps, "/libcoreclr.so");
    free(maps);
    return found;
}

bool diagnostic_socket_expected(const struct process_facts *facts, bool thorough) {
    return has_runtime_thread(facts->pid) || (thorough && maps_runtime(facts->pid));
}

static void explain_refusal(const struct process_facts *facts, struct error *reason) {
    if (facts->uid == geteuid())
        error_set(reason, -EACCES,
                  "it runs as uid %u, as dotprof does, but its files are closed to us (it has another group, more "
                  "capabilities, or a security profile): run dotprof as root with CAP_SYS_PTRACE",
                  facts->uid);
    else if (geteuid() == 0)
        error_set(reason, -EACCES,
                  "it belongs to uid %u, and dotprof runs as uid 0 without the right to use another user's socket: "
                  "give dotprof CAP_SYS_PTRACE and CAP_DAC_OVERRIDE, or run it as uid %u",
                  facts->uid, facts->uid);
    else
        error_set(reason, -EACCES,
                  "it belongs to another user (uid %u) and dotprof runs as uid %u: run dotprof as root (sudo) or as "
                  "uid %u (in a pod, with the same runAsUser)",
                  facts->uid, geteuid(), facts->uid);
}

static void explain_absence(const struct process_facts *facts, struct error *reason) {
    char name[NAME_SIZE];
    format_name(facts, name);
    const char *folder = folder_of(facts);
    struct sockaddr_un address;
    if (facts->diagnostics_switch != NULL)
        error_set(reason, -ENOTSUP, "its diagnostics are switched off by %s=0: restart it without that variable",
                  facts->diagnostics_switch);
    else if (strlen(folder) + strlen("/") + strlen(name) >= sizeof address.sun_path)
        error_set(reason, -ENAMETOOLONG,
                  "its TMPDIR is too long for the runtime to make a diagnostic socket there: restart it with a TMPDIR "
                  "of at most 60 bytes");
    else
        error_set(reason, -ENOENT,
                  "it has no diagnostic socket in %s: the folder was missing or read-only when it started, the file "
                  "was removed, or its runtimeconfig.json or its build turns diagnostics off; mend that and restart it",
                  folder);
}

void diagnostic_socket_explain(const struct process_facts *facts, int code, struct error *reason) {
    if (code == -EACCES)
        explain_refusal(facts, reason);
    else if (code == -ENOENT)
        explain_absence(facts, reason);
    else if (code == -ECONNREFUSED)
        error_set(reason, code,
                  "its runtime no longer listens on its diagnostic socket, as after an exec: unless it is exiting, "
                  "restart it");
    else if (code == -ENOSYS)
        error_set(reason, code,
                  "the system call openat2 is not available: dotprof needs Linux 5.6 or later, and a "
                  "seccomp profile that allows it");
    else
        error_system(reason, code, "cannot open its diagnostic socket");
}
