/* A pause that doubles each time something has to be tried again. */
#ifndef DOTPROF_BASE_BACKOFF_H
#define DOTPROF_BASE_BACKOFF_H

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

/* All zeros may try at once. */
struct backoff {
    int64_t pause_ns;
    int64_t until_ns;
};

static inline void backoff_extend(struct backoff *backoff, int64_t now_ns, int64_t first_ns, int64_t longest_ns) {
    backoff->pause_ns = CLAMP(2 * backoff->pause_ns, first_ns, longest_ns);
    backoff->until_ns = now_ns + backoff->pause_ns;
}

static inline bool backoff_is_over(const struct backoff *backoff, int64_t now_ns) {
    return now_ns >= backoff->until_ns;
}

#endif
