#include "daemon/attach/native_loader.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/attach/procfs.h"
#include "daemon/symbols/library_cache.h"
#include "daemon/symbols/ready_to_run.h"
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
    uint64_t addresses[SYMBOLS_WANTED_ADDRESSES]; /* in assemblies */
    size_t address_count;
    struct memory_map map;
    struct precompiled precompiled;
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

/* Every address gets an answer, if only that it has no name, so that it is not asked for again. */
static void name_address(struct native_refresh *refresh, const struct mapping *mapping, struct ready_to_run *image,
                         uint64_t address) {
    uint64_t file_start = mapping->start - mapping->file_offset;
    struct precompiled_function function;
    if (image == NULL)
        precompiled_add(&refresh->precompiled, mapping->start, (uint32_t)(mapping->end - mapping->start),
                        PRECOMPILED_UNREADABLE);
    else if (!ready_to_run_find(image, address - file_start, &function))
        precompiled_add(&refresh->precompiled, address, 1, PRECOMPILED_STUB);
    else if (function.file_offset >= mapping->file_offset &&
             file_start + function.file_offset + function.size <= mapping->end)
        precompiled_add(&refresh->precompiled, file_start + function.file_offset, function.size, function.name);
    precompiled_add(&refresh->precompiled, address, 1, "");
}

static void read_assemblies(struct native_refresh *refresh) {
    const uint64_t *end = refresh->addresses + refresh->address_count;
    for (const uint64_t *address = refresh->addresses; address < end;) {
        const struct mapping *mapping = memory_map_find(&refresh->map, *address);
        if (mapping == NULL || mapping->kind != SYMBOL_ASSEMBLY) {
            address++;
            continue;
        }
        int fd = open_file(refresh, mapping);
        struct ready_to_run *image = fd >= 0 ? ready_to_run_open(fd) : NULL;
        for (; address < end && *address < mapping->end; address++)
            if (precompiled_find(&refresh->precompiled, *address) == NULL)
                name_address(refresh, mapping, image, *address);
        ready_to_run_close(image);
        if (fd >= 0)
            close(fd);
    }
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
    read_assemblies(refresh);
}

static void refresh_on_loop(uv_work_t *work, int status) {
    (void)status; /* only cancelling fails the work */
    struct native_refresh *refresh = CONTAINER_OF(work, struct native_refresh, work);
    if (refresh->symbols != NULL) {
        if (refresh->map.count > 0)
            symbols_set_map(refresh->symbols, &refresh->map, refresh->time_ns);
        else
            symbols_keep_map(refresh->symbols, refresh->time_ns);
        symbols_add_precompiled(refresh->symbols, &refresh->precompiled);
        refresh->done(refresh->context);
    }
    memory_map_free(&refresh->map);
    precompiled_free(&refresh->precompiled);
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
