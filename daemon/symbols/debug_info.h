/* What gives one assembly's code its lines: immutable once read, and shared by reference count between threads and
 * between the processes that use the same files. */
#ifndef DOTPROF_SYMBOLS_DEBUG_INFO_H
#define DOTPROF_SYMBOLS_DEBUG_INFO_H

#include "daemon/symbols/file_part.h"
#include "daemon/symbols/pdb.h"
#include "daemon/symbols/precompiled_maps.h"

struct debug_info {
    struct pdb *pdb;
    struct precompiled_maps maps;
    /* The rest is the cache's. */
    struct debug_cache *cache;
    struct debug_info *next;
    uint64_t key;
    size_t bytes;
    size_t users;
};

struct debug_files {
    struct file_part pdb;
    struct file_part assembly; /* not deflated, and of the right build; or with a negative descriptor */
    const uint8_t *guid;
    bool with_text;
    struct file_part composite; /* the image that holds the assembly's code, not deflated; or of size 0 */
};

/* Returns one reference, or NULL when out of memory. */
struct debug_cache *debug_cache_new(void);
struct debug_cache *debug_cache_retain(struct debug_cache *cache);
void debug_cache_release(struct debug_cache *cache); /* accepts NULL */

/* Of all that is read from now on, together with what is in use. */
void debug_cache_set_limit(struct debug_cache *cache, size_t limit_bytes);

/* Blocks. Gives a reference, or fails as pdb_open does. */
int debug_cache_get(struct debug_cache *cache, const struct debug_files *files, struct debug_info **info);

void debug_info_release(struct debug_info *info); /* accepts NULL */

#endif
