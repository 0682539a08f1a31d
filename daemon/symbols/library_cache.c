#include "daemon/symbols/library_cache.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/proc/regular_file.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Past these, a library's frames stay nameless. */
#define LIBRARY_LIMIT_BYTES (32 * MIB)
#define CACHE_LIMIT_BYTES (128 * MIB)

struct library_key {
    char text[160];
};

struct library {
    struct library_key key;
    struct elf_symbols *symbols;
};

struct library_cache {
    pthread_mutex_t lock; /* never held during I/O, so that one slow disk delays one target */
    struct library *libraries;
    size_t count;
    size_t capacity;
    size_t limit_bytes;
    struct debug_folders folders;
    _Atomic(struct symbol_server *) server; /* set once; or NULL */
};

struct library_cache *library_cache_new(void) {
    elf_version(EV_CURRENT);
    struct library_cache *cache = calloc(1, sizeof *cache);
    if (cache != NULL)
        *cache = (struct library_cache){PTHREAD_MUTEX_INITIALIZER, .limit_bytes = CACHE_LIMIT_BYTES};
    return cache;
}

void library_cache_set_limit(struct library_cache *cache, size_t limit_bytes) {
    pthread_mutex_lock(&cache->lock);
    cache->limit_bytes = MIN(limit_bytes, CACHE_LIMIT_BYTES);
    pthread_mutex_unlock(&cache->lock);
}

void library_cache_use_server(struct library_cache *cache, const struct symbol_server_options *options) {
    if (cache->server == NULL && options->url[0] != '\0')
        cache->server = symbol_server_new(options);
}

void library_cache_use_folders(struct library_cache *cache, const struct debug_folders *folders) {
    pthread_mutex_lock(&cache->lock);
    cache->folders = *folders;
    pthread_mutex_unlock(&cache->lock);
}

bool library_cache_is_fetching(const struct library_cache *cache) {
    return symbol_server_is_busy(cache->server);
}

void library_cache_free(struct library_cache *cache) {
    if (cache == NULL)
        return;
    for (size_t i = 0; i < cache->count; i++)
        elf_symbols_release(cache->libraries[i].symbols);
    symbol_server_close(cache->server);
    free(cache->libraries);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

/* Returns a reference or NULL, forgets what no process uses any more, and says how much a new library may take. */
static struct elf_symbols *find(struct library_cache *cache, const struct library_key *key, size_t *room) {
    struct elf_symbols *found = NULL;
    size_t bytes = 0;
    size_t kept = 0;
    pthread_mutex_lock(&cache->lock);
    for (size_t i = 0; i < cache->count; i++) {
        const struct library *library = &cache->libraries[i];
        if (found == NULL && strcmp(library->key.text, key->text) == 0)
            found = elf_symbols_retain(library->symbols);
        if (elf_symbols_users(library->symbols) > 1) {
            bytes += elf_symbols_bytes(library->symbols);
            cache->libraries[kept++] = *library;
        } else {
            elf_symbols_release(library->symbols);
        }
    }
    cache->count = kept;
    *room = MIN(cache->limit_bytes - MIN(bytes, cache->limit_bytes), LIBRARY_LIMIT_BYTES);
    pthread_mutex_unlock(&cache->lock);
    return found;
}

static struct elf_symbols *remember(struct library_cache *cache, const struct library_key *key,
                                    struct elf_symbols *symbols) {
    pthread_mutex_lock(&cache->lock);
    if (symbols != NULL && ARRAY_RESERVE(cache->libraries, cache->capacity, cache->count + 1))
        cache->libraries[cache->count++] = (struct library){*key, elf_symbols_retain(symbols)};
    pthread_mutex_unlock(&cache->lock);
    return symbols;
}

/* Stripping keeps the build id but changes the size. The owner counts so that one user cannot name another's code. */
static struct library_key key_of(const struct build_id *id, const struct stat *file) {
    struct library_key key;
    if (id->hex[0] != '\0')
        snprintf(key.text, sizeof key.text, "%s %jd %u", id->hex, (intmax_t)file->st_size, file->st_uid);
    else
        snprintf(key.text, sizeof key.text, "file %ju %ju %jd.%ld", (uintmax_t)file->st_dev, (uintmax_t)file->st_ino,
                 (intmax_t)file->st_ctim.tv_sec, file->st_ctim.tv_nsec);
    return key;
}

struct debug_file {
    int fd;
    Elf *elf;
};

static void debug_file_close(struct debug_file *file) {
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    *file = (struct debug_file){.fd = -1};
}

/* Takes over `fd`. */
static bool debug_file_try(struct debug_file *file, int fd, const struct build_id *id) {
    file->fd = fd;
    file->elf = file->fd >= 0 ? elf_open_untrusted(file->fd) : NULL;
    if (file->elf != NULL && strcmp(elf_build_id(file->elf).hex, id->hex) == 0)
        return true;
    debug_file_close(file);
    return false;
}

/* By the library's name, then as a symbol store has it. */
static bool debug_file_try_folder(struct debug_file *file, const char *folder, const char *name,
                                  const struct build_id *id) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.dbg", folder, name);
    if (debug_file_try(file, regular_file_open(path), id))
        return true;
    snprintf(path, sizeof path, "%s/_.debug/elf-buildid-sym-%s/_.debug", folder, id->hex);
    return debug_file_try(file, regular_file_open(path), id);
}

/* Where dotnet-symbol and `dotnet publish` put it, then where distributions do, then in our folders. */
static struct debug_file debug_file_open(struct library_cache *cache, const char *library, const struct build_id *id,
                                         const struct file_opener *opener) {
    struct debug_file file = {.fd = -1};
    if (id->hex[0] == '\0')
        return file;
    char path[PATH_MAX + sizeof ".dbg"];
    snprintf(path, sizeof path, "%s.dbg", library);
    bool is_found = debug_file_try(&file, opener->open(opener->context, path), id);
    snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", id->hex, id->hex + 2);
    is_found = is_found || debug_file_try(&file, opener->open(opener->context, path), id);
    pthread_mutex_lock(&cache->lock);
    const struct debug_folders folders = cache->folders;
    pthread_mutex_unlock(&cache->lock);
    for (size_t i = 0; !is_found && i < folders.count; i++)
        is_found = debug_file_try_folder(&file, folders.items[i], text_base_name(library), id);
    return file;
}

struct elf_symbols *library_cache_get(struct library_cache *cache, int fd, const char *path,
                                      const struct file_opener *opener) {
    struct stat file;
    Elf *elf = fstat(fd, &file) == 0 ? elf_open_untrusted(fd) : NULL;
    if (elf == NULL)
        return NULL;
    struct build_id id = elf_build_id(elf);
    struct library_key key = key_of(&id, &file);
    size_t room = 0;
    struct elf_symbols *symbols = find(cache, &key, &room);
    if (symbols == NULL) {
        struct debug_file debug = debug_file_open(cache, path, &id, opener);
        symbols = elf_symbols_read(elf, debug.elf, room);
        if (symbols != NULL)
            elf_symbols_add_methods(symbols, fd, elf, debug.elf, room);
        debug_file_close(&debug);
        if (symbols != NULL && cache->server != NULL && id.hex[0] != '\0' && elf_symbols_are_stripped(symbols))
            symbol_server_fetch(cache->server, symbols, &id, text_base_name(path), room);
        remember(cache, &key, symbols);
    }
    elf_end(elf);
    return symbols;
}

struct elf_symbols *library_cache_get_vdso(struct library_cache *cache) {
    const struct library_key key = {"vdso"};
    size_t room = 0;
    struct elf_symbols *symbols = find(cache, &key, &room);
    if (symbols != NULL)
        return symbols;
    struct buffer image = {0};
    Elf *elf = elf_open_vdso(&image);
    if (elf != NULL)
        symbols = remember(cache, &key, elf_symbols_read(elf, NULL, room));
    elf_end(elf);
    buffer_free(&image);
    return symbols;
}
