/* The files inside a single-file application. */
#ifndef DOTPROF_SYMBOLS_BUNDLE_H
#define DOTPROF_SYMBOLS_BUNDLE_H

#include "daemon/symbols/file_part.h"

/* All zeros holds no file. */
struct bundle {
    int fd; /* borrowed */
    uint8_t *manifest;
    size_t manifest_size;
};

/* Blocks. `fd` may be negative, or any other program. */
void bundle_open(struct bundle *bundle, int fd);
void bundle_close(struct bundle *bundle);

struct bundle_entry {
    struct file_part part;
    struct cursor path;
    bool is_assembly;
};

/* The entries that bundle_next has not yet given. */
struct bundle_walk {
    int fd;
    uint32_t version, count;
    struct cursor cursor;
};

struct bundle_walk bundle_walk(const struct bundle *bundle);
bool bundle_next(struct bundle_walk *walk, struct bundle_entry *entry);

/* By its name, in whichever folder. The part's descriptor is negative if there is none. */
struct file_part bundle_find(const struct bundle *bundle, const char *name);

#endif
