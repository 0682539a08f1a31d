/* The keys that only an event of format 6 has. */
#ifndef DOTPROF_EVENTS_ORIGIN_H
#define DOTPROF_EVENTS_ORIGIN_H

#include "base/buffer.h"
#include "nettrace/v6_sink.h"

/* Appends them to an open JSON object. */
void events_origin_append(struct buffer *out, const struct nettrace_origin *origin);

#endif
