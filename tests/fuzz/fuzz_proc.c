/* Every reader of /proc, of cgroups and of a process's own files, on a made-up machine in a folder.
 *
 * An input is files with FILE_SEPARATOR between them, each with its name on its first line. The others are empty. The
 * linker sends the readers' calls of open and its like here, and no pid is as large as the one that they are given. */
#include "base/cursor.h"
#include "base/macros.h"
#include "daemon/discover/diagnostic_socket.h"
#include "daemon/discover/process_facts.h"
#include "daemon/proc/aot_image.h"
#include "daemon/proc/headroom.h"
#include "daemon/proc/object_census.h"
#include "daemon/proc/pagemap.h"
#include "daemon/proc/procfs.h"
#include "daemon/proc/usage.h"
#include "daemon/symbols/entry_assembly.h"
#include "daemon/symbols/loaded_assemblies.h"
#include "daemon/symbols/runtime_config.h"
#include "tests/fuzz/fuzz.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define PROCESS "proc/5000000/"
#define V2 "sys/fs/cgroup/shop/"

enum { PID = 5000000, FILE_SEPARATOR = 0x1e, COUNT_DIGITS = 9, PAGEMAP_BYTES = 1 << 20 };

static const struct {
    const char *path;
    bool is_counted; /* its numbers are the kernel's counts, so none is negative or near overflowing */
} FILES[] = {
    {PROCESS "stat", true},
    {PROCESS "status", true},
    {PROCESS "task/5000000/schedstat", true},
    {PROCESS "task/5000000/comm"},
    {PROCESS "smaps", true},
    {PROCESS "limits"},
    {PROCESS "cgroup"},
    {PROCESS "cmdline"},
    {PROCESS "environ"},
    {PROCESS "maps"},
    {PROCESS "mem"},
    {PROCESS "root/app/shop"},
    {PROCESS "root/app/shop.dll"},
    {PROCESS "root/app/shop.runtimeconfig.json"},
    {PROCESS "root/etc/resolv.conf"},
    {PROCESS "root/var/run/secrets/kubernetes.io/serviceaccount/namespace"},
    {"proc/loadavg", true},
    {"proc/meminfo", true},
    {V2 "pids.max"},
    {V2 "pids.current", true},
    {V2 "memory.max"},
    {V2 "memory.high"},
    {V2 "memory.current", true},
    {V2 "memory.stat", true},
    {V2 "memory.events", true},
    {V2 "cpu.max"},
    {V2 "cpu.stat"},
    {"sys/fs/cgroup/memory/shop/memory.limit_in_bytes"},
    {"sys/fs/cgroup/memory/shop/memory.usage_in_bytes", true},
    {"sys/fs/cgroup/cpu/shop/cpu.cfs_quota_us"},
    {"sys/fs/cgroup/cpu/shop/cpu.cfs_period_us"},
};

static bool is_on_made_up_machine;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
int __real_open(const char *path, int flags, mode_t mode);
int __real_openat(int folder, const char *path, int flags, mode_t mode);
DIR *__real_opendir(const char *path);
int __real_stat(const char *path, struct stat *file);
int __real_lstat(const char *path, struct stat *file);
ssize_t __real_readlink(const char *path, char *target, size_t size);

static const char *moved(const char *path, char room[PATH_MAX]) {
    if (!is_on_made_up_machine || text_starts_with(path, "/proc/self/fd/"))
        return path;
    snprintf(room, PATH_MAX, "%s/%s", fuzz_folder(), strstr(path, "..") == NULL ? path : "outside");
    return room;
}

int __wrap_open(const char *path, int flags, mode_t mode) {
    return __real_open(moved(path, (char[PATH_MAX]){0}), flags, mode);
}

int __wrap_openat(int folder, const char *path, int flags, mode_t mode) {
    return __real_openat(folder, folder == AT_FDCWD ? moved(path, (char[PATH_MAX]){0}) : path, flags, mode);
}

DIR *__wrap_opendir(const char *path) {
    return __real_opendir(moved(path, (char[PATH_MAX]){0}));
}

int __wrap_stat(const char *path, struct stat *file) {
    return __real_stat(moved(path, (char[PATH_MAX]){0}), file);
}

int __wrap_lstat(const char *path, struct stat *file) {
    return __real_lstat(moved(path, (char[PATH_MAX]){0}), file);
}

ssize_t __wrap_readlink(const char *path, char *target, size_t size) {
    if (is_on_made_up_machine && text_ends_with(path, "/exe"))
        return snprintf(target, size, "/app/shop");
    return __real_readlink(moved(path, (char[PATH_MAX]){0}), target, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void make_machine(void) {
    char path[PATH_MAX];
    fuzz_write_file(PROCESS "pagemap", "", 0);
    snprintf(path, sizeof path, "%s/" PROCESS "pagemap", fuzz_folder());
    assert(truncate(path, PAGEMAP_BYTES) == 0);
    snprintf(path, sizeof path, "%s/" PROCESS "exe", fuzz_folder());
    assert(symlink("root/app/shop", path) == 0);
}

static struct cursor content_of(const char *name, struct cursor input) {
    while (cursor_left(&input) > 0) {
        const uint8_t *separator = memchr(input.at, FILE_SEPARATOR, cursor_left(&input));
        struct cursor file = {input.at, .end = separator != NULL ? separator : input.end};
        cursor_skip(&input, cursor_left(&file) + 1);
        const uint8_t *head = cursor_take(&file, strlen(name));
        if (head != NULL && memcmp(head, name, strlen(name)) == 0 && cursor_u8(&file) == '\n')
            return file;
    }
    return input;
}

static void write_file(size_t index, struct cursor content) {
    static bool is_empty[ARRAY_LENGTH(FILES)];
    size_t size = cursor_left(&content), digits = 0;
    if (size == 0 && is_empty[index])
        return;
    is_empty[index] = size == 0;
    uint8_t *bytes = malloc(size + 1);
    assert(bytes != NULL);
    memcpy(bytes, content.at, size);
    for (size_t i = 0; FILES[index].is_counted && i < size; i++) {
        if (digits == COUNT_DIGITS || (bytes[i] == '-' && digits == 0))
            bytes[i] = ' ';
        digits = isdigit(bytes[i]) ? digits + 1 : 0;
    }
    fuzz_write_file(FILES[index].path, bytes, size);
    free(bytes);
}

static void check_facts(void) {
    struct process_facts facts;
    if (process_facts_read(&facts, PID) < 0)
        return;
    assert(fuzz_is_clean(facts.command) && fuzz_is_clean(facts.unit) && fuzz_is_clean(facts.container));
    assert(fuzz_is_clean(facts.pod) && fuzz_is_clean(pod_namespace_read(PID).name));
    (void)diagnostic_socket_expected(&facts, true);
    (void)diagnostic_socket_parse_name(facts.temp_dir, &(pid_t){0}, &(uint64_t){0});
}

static void check_usage(void) {
    struct procfs_stat stat;
    struct usage usage;
    if (procfs_read_stat(PID, &stat) == 0 && usage_read(PID, stat.start_ticks, &usage) == 0) {
        assert(usage.cgroup.free_tasks >= 0 && usage.cgroup.free_memory_bytes >= 0 && usage.cgroup.quota.cores >= 0);
        assert(usage_delay_ns(&usage, &usage) <= 0);
        usage_free(&usage);
    }
    struct procfs_thread *threads;
    if (procfs_read_threads(PID, &threads, &(size_t){0}) == 0) {
        assert(strlen(threads->name) < PROCFS_NAME_SIZE);
        free(threads);
    }
    struct oom_counter counter = cgroup_oom_counter(PID);
    assert(oom_counter_read(&counter) >= -1);
}

static void check_headroom(void) {
    struct headroom room;
    struct session_needs needs = {16 * MIB, MIB, 2};
    assert(headroom_read(PID, true, &room) == 0);
    assert(room.threads.free >= 0 && room.descriptors.free >= 0 && room.memory.free >= 0 && room.mappings.free >= 0);
    if (headroom_fit_session(&room, &needs, &(struct error){0}) == 0 && room.is_known)
        assert((int64_t)needs.buffer_bytes <= MIN(room.memory.free, room.mappings.free));
}

static void check_memory(void) {
    uint64_t addresses[] = {0x1000, 0x20000, 0x7f0000000000};
    uint8_t states[ARRAY_LENGTH(addresses)];
    (void)pagemap_look(PID, &(struct page_look){.addresses = addresses, states, ARRAY_LENGTH(addresses)});
    struct object_census census;
    if (object_census_take(PID, &census) == 0)
        assert(census.objects >= 0 && census.references >= 0);
}

static bool accept_assembly(void *context, const struct assembly_metadata *metadata) {
    (void)context;
    (void)metadata;
    return true;
}

static void check_program(void) {
    struct metadata_version version;
    if (entry_assembly_version(PID, "shop", &version))
        assert(fuzz_is_clean(version.informal));
    assert(loaded_assemblies_visit(PID, (struct assembly_visitor){.visit = accept_assembly}) >= 0);
    (void)runtime_config_lacks_event_sources(PID);
    (void)aot_image_release_of(PID);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bool is_made;
    if (!is_made)
        make_machine();
    is_made = true;
    for (size_t i = 0; i < ARRAY_LENGTH(FILES); i++)
        write_file(i, content_of(text_base_name(FILES[i].path), cursor_over(data, size)));
    is_on_made_up_machine = true;
    check_facts();
    check_usage();
    check_headroom();
    check_memory();
    check_program();
    is_on_made_up_machine = false;
    return 0;
}
