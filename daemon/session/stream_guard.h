/* Tells a stream that no healthy runtime would send: one that floods, or whose bytes never add up to an event. */
#ifndef DOTPROF_SESSION_STREAM_GUARD_H
#define DOTPROF_SESSION_STREAM_GUARD_H

#include "base/error.h"
#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

/* The budget ends a real storm long before it has used up the reserve. */
#define STREAM_GUARD_BYTES_PER_SECOND (32 * MIB)
#define STREAM_GUARD_RESERVE_BYTES (512 * MIB)

/* A runtime sends whole blocks, each at once. Counting pauses rather than time spares a process that is stopped. */
#define STREAM_GUARD_MAX_PAUSES 8

/* All zeros is the guard of a new stream. */
struct stream_guard {
    int64_t read_ns;
    double excess_bytes;
    uint64_t events;
    int64_t pause_ns; /* when the latest pause was counted */
    unsigned pauses;  /* since the latest event */
};

struct stream_read {
    int64_t time_ns;
    size_t bytes;
    uint64_t events; /* parsed so far, those of this read included */
    bool may_flood;  /* the user has asked for everything, whatever it costs */
};

/* Returns 0, or -errno if the session should end. */
int stream_guard_check(struct stream_guard *guard, const struct stream_read *read, struct error *err);

#endif
