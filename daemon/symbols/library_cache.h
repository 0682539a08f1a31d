/* Libraries' symbols, read once and shared by all processes that map the same build. For use from any thread. */
#ifndef DOTPROF_SYMBOLS_LIBRARY_CACHE_H
#define DOTPROF_SYMBOLS_LIBRARY_CACHE_H

#include "daemon/symbols/symbol_server.h"

struct library_cache;

enum { DEBUG_MAX_FOLDERS = 16, DEBUG_FOLDER_SIZE = 256 };

/* Our own, which may hold debug files. */
struct debug_folders {
    size_t count;
    char items[DEBUG_MAX_FOLDERS][DEBUG_FOLDER_SIZE];
};

/* Opens a regular file of the target for reading, and returns the descriptor or a negative number. */
struct file_opener {
    int (*open)(void *context, const char *path);
    void *context;
};

/* NULL when out of memory. */
struct library_cache *library_cache_new(void);

/* References that were handed out stay valid. */
void library_cache_free(struct library_cache *cache);
void library_cache_set_limit(struct library_cache *cache, size_t limit_bytes);

/* For one thread. From now on, stripped libraries have their symbols fetched. Only the first URL counts, and "" is
 * none. */
void library_cache_use_server(struct library_cache *cache, const struct symbol_server_options *options);
bool library_cache_is_fetching(const struct library_cache *cache);

/* Copies them. They hold for the libraries that are read from now on. */
void library_cache_use_folders(struct library_cache *cache, const struct debug_folders *folders);

/* The symbols of the library that is open as `fd` and known to the target as `path`, with those of its separate debug
 * file if the target or one of the folders has it. Blocks. Returns a reference, or NULL for no ELF file or no memory.
 */
struct elf_symbols *library_cache_get(struct library_cache *cache, int fd, const char *path,
                                      const struct file_opener *opener);

/* The same for the code that the kernel maps into every process. */
struct elf_symbols *library_cache_get_vdso(struct library_cache *cache);

#endif
