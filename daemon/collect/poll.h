/* The runtime's GC poll, where its sampler stops a running thread. */
#ifndef DOTPROF_COLLECT_POLL_H
#define DOTPROF_COLLECT_POLL_H

#include "base/text.h"

#include <string.h>

static inline bool frame_is_poll(const char *name) {
    return text_starts_with(name, "System.Threading.Thread.") && strstr(name, "PollGC") != NULL;
}

#endif
