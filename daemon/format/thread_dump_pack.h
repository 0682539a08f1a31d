/* A thread dump as the history keeps it: gzipped JSON.
 *
 *   {"frames": [[name, module, file, first line, last line], ...],
 *    "threads": [[id, name, blocked ns, waits for, stays blocked, [frame, ...]], ...]}
 *
 * A thread's frames are indexes into the first list, leaf first. */
#ifndef DOTPROF_FORMAT_THREAD_DUMP_PACK_H
#define DOTPROF_FORMAT_THREAD_DUMP_PACK_H

#include "base/buffer.h"
#include "daemon/profile/thread_dump.h"

/* Appends to `out`, which the caller frees whatever the result. */
int thread_dump_pack(const struct thread_dump *dump, struct buffer *out, struct error *err);

/* Any bytes are safe. NULL if they are damaged, or memory is short. */
struct thread_dump *thread_dump_unpack(const void *bytes, size_t size);

#endif
