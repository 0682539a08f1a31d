#include "daemon/symbols/debug_info.h"

#include "base/macros.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <xxhash.h>

#define ASSEMBLY_LIMIT_BYTES (64 * MIB)
#define CACHE_LIMIT_BYTES (128 * MIB)

struct debug_cache {
    pthread_mutex_t lock; /* never held during I/O */
    atomic_size_t users;  /* each of its infos is one */
    struct debug_info *infos;
    size_t bytes;
    size_t limit_bytes;
};

struct debug_cache *debug_cache_new(void) {
    struct debug_cache *cache = malloc(sizeof *cache);
    if (cache != NULL)
        *cache = (struct debug_cache){PTHREAD_MUTEX_INITIALIZER, 1, .limit_bytes = CACHE_LIMIT_BYTES};
    return cache;
}

struct debug_cache *debug_cache_retain(struct debug_cache *cache) {
    cache->users++;
    return cache;
}

void debug_cache_release(struct debug_cache *cache) {
    if (cache == NULL || --cache->users > 0)
        return;
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

void debug_cache_set_limit(struct debug_cache *cache, size_t limit_bytes) {
    pthread_mutex_lock(&cache->lock);
    cache->limit_bytes = MIN(limit_bytes, CACHE_LIMIT_BYTES);
    pthread_mutex_unlock(&cache->lock);
}

static uint64_t hash_part(struct file_part part, uint64_t seed) {
    struct stat file = {0};
    if (part.fd >= 0)
        (void)fstat(part.fd, &file);
    const uint64_t facts[] = {file.st_dev, file.st_ino, (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec,
                              part.offset, part.size};
    return XXH3_64bits_withSeed(facts, sizeof facts, seed);
}

/* By the very files, so that one user's PDB never stands in for another's. */
static uint64_t key_of(const struct debug_files *files) {
    uint64_t key =
        hash_part(files->pdb, hash_part(files->assembly, XXH3_64bits_withSeed(files->guid, 16, files->with_text)));
    return files->composite.size > 0 ? hash_part(files->composite, key) : key;
}

/* Returns a reference or NULL, and says how much a new one may take. */
static struct debug_info *find(struct debug_cache *cache, uint64_t key, size_t *room) {
    pthread_mutex_lock(&cache->lock);
    struct debug_info *info = cache->infos;
    while (info != NULL && info->key != key)
        info = info->next;
    if (info != NULL)
        info->users++;
    *room = MIN(cache->limit_bytes - MIN(cache->bytes, cache->limit_bytes), ASSEMBLY_LIMIT_BYTES);
    pthread_mutex_unlock(&cache->lock);
    return info;
}

/* False if others have taken the room meanwhile. */
static bool remember(struct debug_cache *cache, struct debug_info *info) {
    pthread_mutex_lock(&cache->lock);
    bool fits = cache->bytes + info->bytes <= cache->limit_bytes;
    if (fits) {
        info->cache = debug_cache_retain(cache);
        info->next = cache->infos;
        cache->infos = info;
        cache->bytes += info->bytes;
    }
    pthread_mutex_unlock(&cache->lock);
    return fits;
}

static void destroy(struct debug_info *info) {
    pdb_free(info->pdb);
    precompiled_maps_free(&info->maps);
    debug_cache_release(info->cache);
    free(info);
}

static int read_info(struct debug_info *info, const struct debug_files *files, size_t room) {
    uint8_t *bytes;
    int code = file_part_read(files->pdb, room, &bytes);
    if (code == 0)
        code = pdb_open(bytes, files->pdb.size, &(struct pdb_options){files->guid, room, files->with_text}, &info->pdb);
    if (code < 0)
        return code;
    if (files->composite.size > 0)
        precompiled_maps_read_component(&info->maps, files->composite, files->assembly, room - pdb_bytes(info->pdb));
    else if (files->assembly.fd >= 0)
        precompiled_maps_read(&info->maps, files->assembly.fd, files->assembly.offset, room - pdb_bytes(info->pdb));
    info->bytes = pdb_bytes(info->pdb) + precompiled_maps_bytes(&info->maps);
    return 0;
}

int debug_cache_get(struct debug_cache *cache, const struct debug_files *files, struct debug_info **info) {
    uint64_t key = key_of(files);
    size_t room = 0;
    *info = find(cache, key, &room);
    if (*info != NULL)
        return 0;
    struct debug_info *fresh = malloc(sizeof *fresh);
    if (fresh == NULL)
        return -ENOMEM;
    *fresh = (struct debug_info){.key = key, .users = 1};
    int code = read_info(fresh, files, room);
    if (code == 0 && !remember(cache, fresh))
        code = -EFBIG;
    if (code == 0)
        *info = fresh;
    else
        destroy(fresh);
    return code;
}

void debug_info_release(struct debug_info *info) {
    if (info == NULL)
        return;
    struct debug_cache *cache = info->cache;
    pthread_mutex_lock(&cache->lock);
    bool is_last = --info->users == 0;
    if (is_last) {
        struct debug_info **link = &cache->infos;
        while (*link != info)
            link = &(*link)->next;
        *link = info->next;
        cache->bytes -= info->bytes;
    }
    pthread_mutex_unlock(&cache->lock);
    if (is_last)
        destroy(info);
}
