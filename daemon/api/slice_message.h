/* A slice on its way to a command: one line of JSON, then the gzipped pprof of each type whose size that line gives. */
#ifndef DOTPROF_API_SLICE_MESSAGE_H
#define DOTPROF_API_SLICE_MESSAGE_H

#include "base/buffer.h"
#include "daemon/profile/window_result.h"

int slice_message_encode(const struct window_result *result, struct buffer *message, struct error *err);

/* The caller frees `*result`, which has no collections. Returns 0, -EPROTO or -ENOMEM. */
int slice_message_decode(const struct buffer *message, struct window_result **result, struct error *err);

#endif
