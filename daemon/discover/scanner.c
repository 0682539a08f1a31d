#include "daemon/discover/scanner.h"

#include "base/backoff.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/text.h"
#include "daemon/discover/inspection.h"
#include "daemon/proc/exit_watch.h"
#include "daemon/proc/procfs.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#define MAX_ENTRIES 262144
#define FIRST_PAUSE_NS (NS_PER_SECOND / 2)
#define LONGEST_GLANCE_PAUSE_NS (4 * NS_PER_SECOND) /* how late we can be for a script's `exec dotnet` */
#define LONGEST_PAUSE_NS NS_PER_MINUTE
#define START_UP_NS (2 * NS_PER_SECOND)
#define SLOW_START_UP_NS (15 * NS_PER_SECOND)
#define START_UP_CPU_NS (100 * NS_PER_MS)
#define MAX_SOCKET_TABLE_SIZE (16 * MIB)
#define SOCKET_SOURCE_BIT (UINT64_C(1) << 62) /* the source of a process is its pid */

struct entry {
    uint64_t source;
    uint64_t inode;            /* changes when a pid or a name is used again */
    uint64_t signature;        /* of a process's start time and name: changes with a reused pid, and with most execs */
    int64_t glance_at;         /* when to compare the signature */
    struct backoff inspection; /* of looking for a socket in any case */
    bool listed;               /* in this scan */
    bool sighted;
};

struct scanner {
    struct entry *entries;
    size_t count;
    size_t capacity;
    struct map index; /* source to position */
    struct inspections unfinished;
};

struct pass {
    struct scanner *scanner;
    const struct scan_scope *scope;
    struct scan *scan;
    int64_t now;
    bool only_pids;
    char *socket_table; /* the kernel's list of sockets, read on demand */
};

struct scanner *scanner_new(void) {
    return calloc(1, sizeof(struct scanner));
}

void scanner_free(struct scanner *scanner) {
    if (scanner == NULL)
        return;
    inspections_free(&scanner->unfinished);
    map_free(&scanner->index);
    free(scanner->entries);
    free(scanner);
}

bool scan_scope_is_pids(const struct scan_scope *scope) {
    for (size_t i = 0; i < scope->target_count; i++)
        if (candidate_parse_pid(scope->targets[i]) == 0)
            return false;
    return scope->target_count > 0;
}

bool scan_scope_names(const struct scan_scope *scope, pid_t pid, const struct candidate_names *names) {
    for (size_t i = 0; i < scope->target_count; i++)
        if (candidate_matches(scope->targets[i], pid, names))
            return true;
    return false;
}

static bool is_target_pid(const struct pass *pass, pid_t pid) {
    static const struct candidate_names no_names;
    return scan_scope_names(pass->scope, pid, &no_names);
}

static struct entry *find_entry(const struct scanner *scanner, uint64_t source) {
    const uint64_t *position = map_find(&scanner->index, source);
    return position != NULL ? &scanner->entries[*position] : NULL;
}

/* The pointer lasts until the next call. NULL if there is no room. */
static struct entry *list_entry(struct pass *pass, uint64_t source, uint64_t inode) {
    struct scanner *scanner = pass->scanner;
    struct entry *entry = find_entry(scanner, source);
    if (entry == NULL) {
        if (scanner->count == MAX_ENTRIES || !ARRAY_RESERVE(scanner->entries, scanner->capacity, scanner->count + 1) ||
            !map_put(&scanner->index, source, scanner->count)) {
            error_set(&pass->scan->failure, -ENOMEM, "no room to remember more processes and sockets");
            return NULL;
        }
        entry = &scanner->entries[scanner->count++];
        *entry = (struct entry){.source = source};
    }
    if (entry->inode != inode)
        *entry = (struct entry){.source = source, .inode = inode, .sighted = entry->sighted};
    entry->listed = true;
    return entry;
}

static void drop_unlisted(struct scanner *scanner) {
    size_t kept = 0;
    for (size_t i = 0; i < scanner->count; i++) {
        const struct entry *entry = &scanner->entries[i];
        if (!entry->listed) {
            map_remove(&scanner->index, entry->source);
            continue;
        }
        if (kept != i) {
            *map_find(&scanner->index, entry->source) = kept;
            scanner->entries[kept] = *entry;
        }
        kept++;
    }
    scanner->count = kept;
}

static void back_off(const struct pass *pass, struct entry *entry) {
    backoff_extend(&entry->inspection, pass->now, FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
}

/* A want of ours says nothing about the thing looked at, which stays due. */
static bool ran_short(struct pass *pass, int code) {
    if (!error_is_shortage(code))
        return false;
    error_system(&pass->scan->failure, code, "cannot look for processes");
    return true;
}

static void add_sighting(struct pass *pass, struct entry *entry, struct sighting *sighting) {
    struct scan *scan = pass->scan;
    if (scan->count == SCAN_MAX_SIGHTINGS || !ARRAY_RESERVE(scan->sightings, scan->capacity, scan->count + 1)) {
        if (sighting->socket.fd >= 0)
            close(sighting->socket.fd);
        return;
    }
    sighting->source = entry->source;
    scan->sightings[scan->count++] = *sighting;
    entry->sighted = true;
    back_off(pass, entry);
}

/* Says why a process has no usable socket, or returns false if that is of no interest. */
static bool explain(const struct inspection *found, bool asked_for, struct sighting *sighting) {
    const struct process_facts *facts = &sighting->facts;
    int code = found->code;
    if ((sighting->socket.key != 0 && code == -EACCES) || found->is_dotnet || facts->aot != NULL)
        diagnostic_socket_explain(facts, code, &sighting->problem);
    else if (asked_for)
        error_set(&sighting->problem, -ENOEXEC, "it is not a .NET process: `dotprof ps` lists those that are");
    return sighting->problem.code != 0;
}

/* Then a missing socket is no news. On an overloaded machine, a process can wait long for its first moments of CPU. */
static bool is_starting(const struct procfs_stat *stat) {
    bool is_held_back = (stat->state == 'R' || stat->state == 'D') && stat->cpu_ns < START_UP_CPU_NS;
    return procfs_age_ns(stat->start_ticks) < (is_held_back ? SLOW_START_UP_NS : START_UP_NS);
}

/* It stays due, so that the look is picked up once it has come back. */
static void await_inspection(struct pass *pass, struct entry *entry, pid_t pid, const struct procfs_stat *stat,
                             int code) {
    struct sighting sighting = {.facts = {pid, pid, .start_ticks = stat->start_ticks}, .socket.fd = -1};
    text_copy(sighting.facts.names.service, sizeof sighting.facts.names.service, stat->name);
    if (!diagnostic_socket_expected(&sighting.facts, false))
        return;
    pass->scan->starting |= code == -EINPROGRESS;
    error_set(&sighting.problem, code, "its files cannot be looked at, perhaps for a file system that hangs");
    if (code == -ETIMEDOUT)
        add_sighting(pass, entry, &sighting);
    entry->inspection = (struct backoff){0};
}

/* A Native AOT runtime makes its socket, if it has the code for one, before its second thread. `stat` is older than the
 * look for the socket. */
static bool watch_if_silent(const struct inspection *found, const struct procfs_stat *stat, struct sighting *sighting) {
    const struct process_facts *facts = &found->facts;
    if (facts->aot == NULL || found->code != -ENOENT || stat->thread_count <= 1 || facts->diagnostics_switch != NULL)
        return false;
    struct exit_watch watch = exit_watch_open(facts->pid, facts->start_ticks);
    struct procfs_stat later;
    sighting->is_silent =
        watch.pidfd >= 0 && procfs_read_stat(facts->pid, &later) == 0 && later.start_ticks == facts->start_ticks;
    if (sighting->is_silent)
        sighting->socket.fd = watch.pidfd;
    else
        exit_watch_close(&watch);
    return sighting->is_silent;
}

static void inspect_process(struct pass *pass, struct entry *entry, pid_t pid, const struct procfs_stat *stat) {
    struct inspection found;
    bool asked_for = is_target_pid(pass, pid);
    int code = inspect(&pass->scanner->unfinished, pid, asked_for, &found);
    if (ran_short(pass, code < 0 ? code : found.code))
        return;
    if (code < 0) {
        await_inspection(pass, entry, pid, stat, code);
        return;
    }
    struct sighting sighting = {.facts = found.facts, .socket = found.socket};
    bool may_yet_listen = found.code < 0 && (found.code != -EACCES || found.socket.key == 0);
    bool is_silent = watch_if_silent(&found, stat, &sighting);
    if (!is_silent && may_yet_listen && is_starting(stat)) {
        pass->scan->starting |= scan_scope_names(pass->scope, pid, &found.facts.names);
    } else if (is_silent || found.code == 0 ||
               (found.code != -ESRCH && found.facts.pid != 0 && explain(&found, asked_for, &sighting))) {
        add_sighting(pass, entry, &sighting);
    } else {
        entry->sighted = false;
        back_off(pass, entry);
    }
}

static void glance_at_process(struct pass *pass, struct entry *entry, pid_t pid) {
    struct procfs_stat stat;
    int code = procfs_read_stat(pid, &stat);
    if (ran_short(pass, code))
        return;
    if (code < 0 || (stat.state == 'Z' && stat.thread_count <= 1)) {
        entry->sighted = false;
        return;
    }
    int64_t age_ns = procfs_age_ns(stat.start_ticks);
    if (age_ns < pass->scope->min_age_ns) {
        entry->glance_at = pass->now + pass->scope->min_age_ns - age_ns;
        return;
    }
    /* A runtime has threads of its own from its first moments, so most processes need no closer look. */
    bool plausible =
        stat.thread_count > 1 || is_target_pid(pass, pid) || (pass->scope->target_count > 0 && is_starting(&stat));
    uint64_t signature = XXH3_64bits_withSeed(stat.name, sizeof stat.name, stat.start_ticks);
    if (signature != entry->signature || !plausible)
        *entry = (struct entry){.source = entry->source, .inode = entry->inode, .signature = signature, .listed = true};
    if (plausible && !stat.kernel_thread && backoff_is_over(&entry->inspection, pass->now))
        inspect_process(pass, entry, pid, &stat);
    int64_t pause_ns = is_starting(&stat) ? 0 : MIN(age_ns / 4, LONGEST_GLANCE_PAUSE_NS);
    entry->glance_at = pass->now + (stat.kernel_thread ? LONGEST_PAUSE_NS : pause_ns);
}

static void scan_proc(struct pass *pass) {
    DIR *folder = opendir("/proc");
    if (folder == NULL) {
        error_system(&pass->scan->failure, -errno, "cannot list /proc");
        return;
    }
    pid_t own_pid = getpid();
    for (struct dirent *item = NULL; (item = readdir(folder)) != NULL;) {
        pid_t pid = candidate_parse_pid(item->d_name);
        if (pid == 0 || pid == own_pid || (pass->only_pids && !is_target_pid(pass, pid)))
            continue;
        struct entry *entry = list_entry(pass, (uint64_t)pid, item->d_ino);
        if (entry != NULL && pass->now >= entry->glance_at)
            glance_at_process(pass, entry, pid);
    }
    closedir(folder);
}

/* Looks at the process that a socket is named after, if we see it, so that rules can judge it before it is asked. */
static void inspect_namesake(struct pass *pass, pid_t pid, uint64_t start_ticks) {
    struct entry *entry = find_entry(pass->scanner, (uint64_t)pid);
    struct procfs_stat stat;
    if (entry != NULL && !entry->sighted && procfs_read_stat(pid, &stat) == 0 && stat.start_ticks == start_ticks)
        inspect_process(pass, entry, pid, &stat);
}

/* Another user's socket cannot be probed, but the kernel lists the live ones of our network namespace, as of a pod. */
static bool is_listed_by_kernel(struct pass *pass, const char *name) {
    size_t size = 0;
    if (pass->socket_table == NULL &&
        procfs_read_file(getpid(), "net/unix", MAX_SOCKET_TABLE_SIZE, &pass->socket_table, &size) < 0)
        return false;
    return strstr(pass->socket_table, name) != NULL;
}

static void inspect_socket(struct pass *pass, struct entry *entry, int folder_fd, const char *name) {
    struct sighting sighting = {0};
    uint64_t start_ticks = 0;
    (void)diagnostic_socket_parse_name(name, &sighting.facts.inner_pid, &start_ticks);
    int code = diagnostic_socket_open(folder_fd, name, &sighting.socket);
    if (ran_short(pass, code))
        return;
    if (code < 0 && (code != -EACCES || !(pass->scope->folders_given || is_listed_by_kernel(pass, name)))) {
        entry->sighted = false;
        back_off(pass, entry);
        return;
    }
    int64_t age_ns = clock_unix() - sighting.socket.modified_unix_ns;
    if (entry->inspection.until_ns == 0 && age_ns >= 0 && age_ns < pass->scope->min_age_ns) {
        entry->inspection.until_ns = pass->now + pass->scope->min_age_ns - age_ns;
        if (code == 0)
            close(sighting.socket.fd);
        return;
    }
    inspect_namesake(pass, sighting.facts.inner_pid, start_ticks);
    sighting.facts.uid = sighting.socket.owner;
    sighting.facts.has_uid = true;
    if (code < 0)
        diagnostic_socket_explain(&sighting.facts, code, &sighting.problem);
    add_sighting(pass, entry, &sighting);
}

static void scan_folder(struct pass *pass, const char *path) {
    DIR *folder = opendir(path);
    if (folder == NULL) {
        if (!ran_short(pass, -errno) && pass->scope->folders_given)
            error_system(&pass->scan->failure, -errno, "cannot list the socket folder %s", path);
        return;
    }
    uint64_t seed = XXH3_64bits(path, strlen(path));
    for (struct dirent *item = NULL; (item = readdir(folder)) != NULL;) {
        pid_t pid = 0;
        uint64_t start_ticks = 0;
        if (!diagnostic_socket_parse_name(item->d_name, &pid, &start_ticks) ||
            (pass->only_pids && !is_target_pid(pass, pid)))
            continue;
        uint64_t hash = XXH3_64bits_withSeed(item->d_name, strlen(item->d_name), seed);
        struct entry *entry = list_entry(pass, SOCKET_SOURCE_BIT | (hash & (SOCKET_SOURCE_BIT - 1)), item->d_ino);
        if (entry != NULL && backoff_is_over(&entry->inspection, pass->now))
            inspect_socket(pass, entry, dirfd(folder), item->d_name);
    }
    closedir(folder);
}

void scanner_scan(struct scanner *scanner, const struct scan_scope *scope, struct scan *scan) {
    struct pass pass = {.scanner = scanner,
                        .scope = scope,
                        .scan = scan,
                        .now = clock_monotonic(),
                        .only_pids = scan_scope_is_pids(scope)};
    for (size_t i = 0; i < scanner->count; i++)
        scanner->entries[i].listed = false;
    if (scope->proc)
        scan_proc(&pass);
    for (size_t i = 0; i < scope->folders.count; i++)
        scan_folder(&pass, scope->folders.items[i]);
    if (scan->failure.code != -EMFILE && scan->failure.code != -ENFILE)
        drop_unlisted(scanner);
    inspections_prune(&scanner->unfinished);
    free(pass.socket_table);
}

void scan_clear(struct scan *scan) {
    for (size_t i = 0; i < scan->count; i++)
        if (scan->sightings[i].socket.fd >= 0)
            close(scan->sightings[i].socket.fd);
    free(scan->sightings);
    *scan = (struct scan){0};
}

bool scanner_still_sees(const struct scanner *scanner, uint64_t source) {
    const struct entry *entry = find_entry(scanner, source);
    return entry != NULL && entry->sighted;
}

void scanner_forget(struct scanner *scanner, uint64_t source) {
    struct entry *entry = find_entry(scanner, source);
    if (entry != NULL)
        *entry = (struct entry){.source = source};
}
