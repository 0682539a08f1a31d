/* gzip in memory, for pprof. */
#ifndef DOTPROF_FORMAT_GZIP_H
#define DOTPROF_FORMAT_GZIP_H

#include "base/buffer.h"

bool gzip_is_packed(const void *bytes, size_t size);

/* Each appends to `out`, which the caller frees whatever the result. */

/* Returns 0, -EMSGSIZE for over 2 GiB, or -ENOMEM. */
int gzip_pack(const void *bytes, size_t size, struct buffer *out, struct error *err);
/* Returns 0, -EPROTO, -EMSGSIZE once the result passes `limit`, or -ENOMEM. */
int gzip_unpack(const void *bytes, size_t size, size_t limit, struct buffer *out, struct error *err);

#endif
