#include "daemon/symbols/native_loader.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/macros.h"
#include "base/side_job.h"
#include "daemon/symbols/code_reader.h"
#include "daemon/symbols/debug_info.h"
#include "daemon/symbols/library_cache.h"
#include "daemon/symbols/symbols_map.h"
#include "daemon/symbols/target_file.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* Further libraries wait for the next refresh. */
enum { LIBRARIES_PER_REFRESH = 64 };

struct native_loader {
    uv_loop_t *loop;
    struct library_cache *cache;
    struct debug_cache *debug_cache;
    atomic_size_t users; /* the owner, and refreshes that still run, cancelled or not */
};

struct native_refresh {
    struct side_job *job;
    struct native_loader *loader;
    struct symbols *symbols;
    void (*done)(void *context);
    void *context;

    /* The job's thread touches only what follows. */
    pid_t pid;
    uint64_t wanted[LIBRARIES_PER_REFRESH]; /* the starts of mappings */
    size_t wanted_count;
    uint64_t addresses[SYMBOLS_WANTED_ADDRESSES]; /* in assemblies and stubs */
    size_t address_count;
    struct memory_map map; /* the last one, until a new one has been read */
    bool is_gone;
    bool ran_short; /* of descriptors or memory: nothing is to be concluded from what it found */
    struct code_ranges ranges;
    int64_t time_ns;
};

struct native_loader *native_loader_new(uv_loop_t *loop) {
    struct native_loader *loader = malloc(sizeof *loader);
    if (loader == NULL)
        return NULL;
    *loader = (struct native_loader){
        .loop = loop, .cache = library_cache_new(), .debug_cache = debug_cache_new(), .users = 1};
    if (loader->cache != NULL && loader->debug_cache != NULL)
        return loader;
    library_cache_free(loader->cache);
    debug_cache_release(loader->debug_cache);
    free(loader);
    return NULL;
}

void native_loader_free(struct native_loader *loader) {
    if (loader == NULL || --loader->users > 0)
        return;
    library_cache_free(loader->cache);
    debug_cache_release(loader->debug_cache);
    free(loader);
}

void native_loader_set_limit(struct native_loader *loader, size_t limit_bytes) {
    library_cache_set_limit(loader->cache, limit_bytes);
    debug_cache_set_limit(loader->debug_cache, limit_bytes / 2);
}

void native_loader_use_server(struct native_loader *loader, const struct symbol_server_options *options) {
    library_cache_use_server(loader->cache, options);
}

void native_loader_use_folders(struct native_loader *loader, const struct debug_folders *folders) {
    library_cache_use_folders(loader->cache, folders);
}

bool native_loader_is_fetching(const struct native_loader *loader) {
    return library_cache_is_fetching(loader->cache);
}

struct debug_cache *native_loader_debug_cache(const struct native_loader *loader) {
    return loader->debug_cache;
}

bool native_loader_is_wanted(const struct symbols *symbols, bool is_last_chance) {
    return symbols_map_is_wanted(symbols, is_last_chance ? INT64_MAX : clock_monotonic());
}

static int note_failure(struct native_refresh *refresh, int result) {
    refresh->ran_short |= error_is_shortage(result);
    return result;
}

/* A process that has ended has no root any more. A debug file in ours is as good, since its build id must fit. */
static int open_in_target(void *context, const char *path) {
    struct native_refresh *refresh = context;
    int fd = regular_file_open_in_root(refresh->pid, path);
    return note_failure(refresh, fd == -ESRCH ? regular_file_open(path) : fd);
}

static int open_file(struct native_refresh *refresh, const struct mapping *mapping) {
    return note_failure(refresh, target_file_open_mapped(refresh->pid, mapping));
}

static struct elf_symbols *read_library(struct native_refresh *refresh, const struct mapping *mapping) {
    struct library_cache *cache = refresh->loader->cache;
    if (mapping->path[0] != '/')
        return library_cache_get_vdso(cache);
    int fd = open_file(refresh, mapping);
    if (fd < 0)
        return NULL;
    struct elf_symbols *symbols = library_cache_get(cache, fd, target_file_path(refresh->pid, mapping->path),
                                                    &(struct file_opener){open_in_target, refresh});
    close(fd);
    return symbols;
}

static void read_code(struct native_refresh *refresh) {
    int code_file = note_failure(refresh, target_file_open_code(refresh->pid));
    const uint64_t *end = refresh->addresses + refresh->address_count;
    for (const uint64_t *first = refresh->addresses, *next; first < end; first = next) {
        const struct mapping *mapping = memory_map_find(&refresh->map, *first);
        for (next = first + 1; mapping != NULL && next < end && *next < mapping->end;)
            next++;
        size_t count = (size_t)(next - first);
        if (mapping != NULL && mapping->kind == SYMBOL_STUB) {
            code_reader_name(mapping, target_file_is_mapped(code_file, mapping) ? code_file : -1, first, count,
                             &refresh->ranges);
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

/* A process that has ended keeps its last map. */
static void read_map(struct native_refresh *refresh) {
    char *text = NULL;
    struct memory_map map = {0};
    char executable[PATH_MAX];
    int code = note_failure(refresh, target_file_read_maps(refresh->pid, &text));
    target_file_executable(refresh->pid, executable);
    /* A process that dies during the read leaves a map that is cut short, and no link. */
    refresh->is_gone =
        code < 0 || executable[0] == '\0' || note_failure(refresh, memory_map_parse(&map, text, executable)) < 0;
    free(text);
    memory_map_free(refresh->is_gone ? &map : &refresh->map);
    if (!refresh->is_gone)
        refresh->map = map;
}

static void read_files(void *state) {
    struct native_refresh *refresh = state;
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

/* After a shortage the look-ups will want the same again. */
static void take_results(void *state) {
    struct native_refresh *refresh = state;
    if (!refresh->ran_short) {
        if (refresh->map.count > 0)
            symbols_set_map(refresh->symbols, &refresh->map, refresh->time_ns);
        if (refresh->is_gone)
            symbols_keep_map(refresh->symbols, refresh->time_ns);
        symbols_add_ranges(refresh->symbols, &refresh->ranges);
    }
    refresh->done(refresh->context);
}

static void release(void *state) {
    struct native_refresh *refresh = state;
    memory_map_free(&refresh->map);
    code_ranges_free(&refresh->ranges);
    native_loader_free(refresh->loader);
    free(refresh);
}

struct native_refresh *native_loader_refresh(struct native_loader *loader, pid_t pid, struct symbols *symbols,
                                             void (*done)(void *context), void *context) {
    static const struct side_job_calls calls = {read_files, take_results, release};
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
    refresh->ran_short = memory_map_copy(&refresh->map, map) < 0;
    loader->users++;
    struct side_job *job = side_job_start(loader->loop, &calls, refresh);
    if (job == NULL)
        return NULL;
    refresh->job = job;
    return refresh;
}

void native_refresh_cancel(struct native_refresh *refresh) {
    if (refresh != NULL)
        side_job_abandon(refresh->job);
}
