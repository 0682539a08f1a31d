/* A snapshot as a .dotheap file. */
#ifndef DOTPROF_SNAPSHOT_SAVED_H
#define DOTPROF_SNAPSHOT_SAVED_H

#include "daemon/snapshot/take.h"

int snapshot_save(const char *path, const struct snapshot *snapshot, struct error *err);

/* "-" is standard input. The caller closes `snapshot`, also after a
 * failure. */
int snapshot_load(const char *path, struct snapshot *snapshot, struct error *err);

#endif
