#include "daemon/symbols/native_loader.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/proc/procfs.h"
#include "daemon/symbols/code_reader.h"
#include "daemon/symbols/library_cache.h"
#include "daemon/symbols/symbols_map.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAPS_LIMIT_BYTES (16 * MIB)

/* Further libraries wait for the next refresh. */
enum { LIBRARIES_PER_REFRESH = 64 };

/* The runtime opens its code file as it starts, so its descriptor is a low one. */
enum { LOW_DESCRIPTORS = 64 };

struct native_loader {
    uv_loop_t *loop;
    struct library_cache *cache;
    size_t users; /* the owner, and refreshes that the thread pool still has, cancelled or not */
};

struct native_refresh {
    uv_work_t work;
    struct native_loader *loader;
    struct symbols *symbols; /* NULL once cancelled */
    void (*done)(void *context);
    void *context;

    /* The thread pool touches only what follows. */
    pid_t pid;
    uint64_t wanted[LIBRARIES_PER_REFRESH]; /* the starts of mappings */
    size_t wanted_count;
    uint64_t addresses[SYMBOLS_WANTED_ADDRESSES]; /* in assemblies and stubs */
    size_t address_count;
    struct memory_map map;
    struct code_ranges ranges;
    int64_t time_ns;
};

struct native_loader *native_loader_new(uv_loop_t *loop) {
    struct native_loader *loader = malloc(sizeof *loader);
    if (loader == NULL)
        return NULL;
    *loader = (struct native_loader){.loop = loop, .cache = library_cache_new(), .users = 1};
    if (loader->cache != NULL)
        return loader;
    free(loader);
    return NULL;
}

void native_loader_free(struct native_loader *loader) {
    if (loader == NULL || --loader->users > 0)
        return;
    library_cache_free(loader->cache);
    free(loader);
}

bool native_loader_is_wanted(const struct symbols *symbols, bool is_last_chance) {
    return symbols_map_is_wanted(symbols, is_last_chance ? INT64_MAX : clock_monotonic());
}

/* Merely opening a device or a FIFO can block or act, so look first. Takes over `located`, an O_PATH descriptor. */
static int reopen_if_regular(int located) {
    if (located < 0)
        return -1;
    struct stat file;
    int fd = -1;
    if (fstat(located, &file) == 0 && S_ISREG(file.st_mode)) {
        char path[64];
        snprintf(path, sizeof path, "/proc/self/fd/%d", located);
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    close(located);
    return fd;
}

static int open_in_target(void *context, const char *path) {
    const struct native_refresh *refresh = context;
    return reopen_if_regular(procfs_open_in_root(refresh->pid, path, O_PATH));
}

/* The only way to a file that an upgrade has replaced. It takes CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN. */
static int open_mapped_file(pid_t pid, const struct mapping *mapping) {
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end);
    return reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
}

static void read_link(pid_t pid, const char *name, char target[PATH_MAX]) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    ssize_t length = readlink(path, target, PATH_MAX - 1);
    target[MAX(length, 0)] = '\0';
}

/* The map gives a chrooted process's paths from our root, not from its own. */
static const char *path_in_root(pid_t pid, const char *path) {
    char root[PATH_MAX];
    read_link(pid, "root", root);
    size_t length = strlen(root);
    return length > 1 && text_starts_with(path, root) && path[length] == '/' ? path + length : path;
}

static int open_file(struct native_refresh *refresh, const struct mapping *mapping) {
    return mapping->is_deleted ? open_mapped_file(refresh->pid, mapping)
                               : open_in_target(refresh, path_in_root(refresh->pid, mapping->path));
}

static struct elf_symbols *read_library(struct native_refresh *refresh, const struct mapping *mapping) {
    struct library_cache *cache = refresh->loader->cache;
    if (mapping->path[0] != '/')
        return library_cache_get_vdso(cache);
    int fd = open_file(refresh, mapping);
    if (fd < 0)
        return NULL;
    struct elf_symbols *symbols = library_cache_get(cache, fd, path_in_root(refresh->pid, mapping->path),
                                                    &(struct file_opener){open_in_target, refresh});
    close(fd);
    return symbols;
}

/* Since .NET 7, all the code that the runtime writes lies in one memory file.
 * Reading it takes no right to trace the process, and does not disturb it. */
static int open_code_file(pid_t pid) {
    for (int fd = 0; fd < LOW_DESCRIPTORS; fd++) {
        char path[PATH_MAX];
        char name[16];
        snprintf(name, sizeof name, "fd/%d", fd);
        read_link(pid, name, path);
        if (text_starts_with(path, "/memfd:doublemapper")) {
            snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
            return reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
        }
    }
    return -1;
}

static bool is_file_of(int fd, const struct mapping *mapping) {
    struct stat file;
    return fd >= 0 && fstat(fd, &file) == 0 && file.st_ino == mapping->inode;
}

static void read_code(struct native_refresh *refresh) {
    int code_file = open_code_file(refresh->pid);
    const uint64_t *end = refresh->addresses + refresh->address_count;
    for (const uint64_t *first = refresh->addresses, *next; first < end; first = next) {
        const struct mapping *mapping = memory_map_find(&refresh->map, *first);
        for (next = first + 1; mapping != NULL && next < end && *next < mapping->end;)
            next++;
        size_t count = (size_t)(next - first);
        if (mapping != NULL && mapping->kind == SYMBOL_STUB) {
            code_reader_name(mapping, is_file_of(code_file, mapping) ? code_file : -1, first, count, &refresh->ranges);
        } else if (mapping != NULL && mapping->kind == SYMBOL_ASSEMBLY) {
            int fd = open_file(refresh, mapping);
            code_reader_name(mapping, fd, first, count, &refresh->ranges);
            if (fd >= 0)
                close(fd);
        }
    }
    if (code_file >= 0)
        close(code_file);
}

/* Leaves the map empty if it cannot be read, as it is for a process that has ended. */
static void read_map(struct native_refresh *refresh) {
    char *text = NULL;
    size_t size = 0;
    if (procfs_read_file(refresh->pid, "maps", MAPS_LIMIT_BYTES, &text, &size) < 0)
        return;
    char executable[PATH_MAX];
    read_link(refresh->pid, "exe", executable);
    /* A process that dies during the read leaves a map that is cut short, and no link. */
    if (executable[0] == '\0' || memory_map_parse(&refresh->map, text, executable) < 0)
        memory_map_free(&refresh->map);
    free(text);
}

static void refresh_on_pool(uv_work_t *work) {
    struct native_refresh *refresh = CONTAINER_OF(work, struct native_refresh, work);
    refresh->time_ns = clock_monotonic();
    read_map(refresh);
    for (size_t i = 0; i < refresh->wanted_count; i++) {
        struct mapping *mapping = memory_map_find(&refresh->map, refresh->wanted[i]);
        if (mapping != NULL && mapping->kind == SYMBOL_LIBRARY && mapping->state == LIBRARY_UNREAD) {
            mapping->elf = read_library(refresh, mapping);
            mapping->state = LIBRARY_READ;
        }
    }
    if (refresh->address_count > 0)
        read_code(refresh);
}

static void refresh_on_loop(uv_work_t *work, int status) {
    (void)status; /* only cancelling fails the work */
    struct native_refresh *refresh = CONTAINER_OF(work, struct native_refresh, work);
    if (refresh->symbols != NULL) {
        if (refresh->map.count > 0)
            symbols_set_map(refresh->symbols, &refresh->map, refresh->time_ns);
        else
            symbols_keep_map(refresh->symbols, refresh->time_ns);
        symbols_add_ranges(refresh->symbols, &refresh->ranges);
        refresh->done(refresh->context);
    }
    memory_map_free(&refresh->map);
    code_ranges_free(&refresh->ranges);
    native_loader_free(refresh->loader);
    free(refresh);
}

struct native_refresh *native_loader_refresh(struct native_loader *loader, pid_t pid, struct symbols *symbols,
                                             void (*done)(void *context), void *context) {
    struct native_refresh *refresh = malloc(sizeof *refresh);
    if (refresh == NULL)
        return NULL;
    *refresh =
        (struct native_refresh){.loader = loader, .symbols = symbols, .done = done, .context = context, .pid = pid};
    const struct memory_map *map = symbols_map(symbols);
    for (size_t i = 0; i < map->count && refresh->wanted_count < LIBRARIES_PER_REFRESH; i++)
        if (map->mappings[i].state == LIBRARY_WANTED)
            refresh->wanted[refresh->wanted_count++] = map->mappings[i].start;
    refresh->address_count = symbols_take_wanted(symbols, refresh->addresses);
    loader->users++;
    uv_queue_work(loader->loop, &refresh->work, refresh_on_pool, refresh_on_loop);
    return refresh;
}

void native_refresh_cancel(struct native_refresh *refresh) {
    if (refresh == NULL)
        return;
    refresh->symbols = NULL;
    uv_cancel((uv_req_t *)&refresh->work);
}
