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

/* By its name, in whichever folder. The part's descriptor is negative if there is none. */
struct file_part bundle_find(const struct bundle *bundle, const char *name);

#endif
