/* What a snapshot would cost, and whether that fits. Pure. Every figure errs on the high side. */
#ifndef DOTPROF_SNAPSHOT_ESTIMATE_H
#define DOTPROF_SNAPSHOT_ESTIMATE_H

#include "daemon/snapshot/heap_size.h"
#include "daemon/snapshot/look.h"

struct snapshot_estimate {
    bool is_known; /* otherwise all is zero */
    int collections;
    int64_t objects;
    int64_t pause_ns;     /* of all the collections */
    int64_t inside_bytes; /* in the application, until the dump has been read */
    int64_t own_bytes;
};

/* From the census; or else from the most that the heap's size, or the process's memory, can plausibly hold. */
struct snapshot_estimate snapshot_estimate(const struct snapshot_look *look, const struct heap_size *heap,
                                           int runtime_major);

/* The event buffer that the application can afford. A dump that needs more loses events, and harms nobody. */
uint64_t snapshot_buffer_bytes(const struct snapshot_estimate *estimate, const struct snapshot_rooms *rooms);

/* What we can afford where no process is dumped. INT64_MAX without a limit. */
int64_t snapshot_usable_bytes(const struct headroom *own);

/* What we can afford beside it. INT64_MAX without a limit. */
int64_t snapshot_own_room_bytes(const struct snapshot_estimate *estimate, const struct snapshot_rooms *rooms);

/* Returns 0, or -EBUSY with a reason that follows "because". */
int snapshot_judge(const struct snapshot_estimate *estimate, const struct snapshot_rooms *rooms, int64_t max_pause_ns,
                   struct error *err);

#endif
