/* How pushing goes, for `status` and the metrics. */
#ifndef DOTPROF_PUSH_HEALTH_H
#define DOTPROF_PUSH_HEALTH_H

#include <stdbool.h>
#include <stdint.h>

struct push_health {
    bool enabled;
    uint64_t backlog;  /* stored profiles that are still to be sent */
    uint64_t sent;     /* profiles that the server took */
    uint64_t retries;  /* requests that failed and were tried again */
    uint64_t refused;  /* profiles that the server will never take */
    uint64_t expired;  /* profiles that grew too old for the server */
    char problem[256]; /* why the last request failed; empty after a success */
};

#endif
