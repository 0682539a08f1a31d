/* The size of a process's heap, from its counters: for when its memory cannot be sampled. */
#ifndef DOTPROF_SNAPSHOT_HEAP_SIZE_H
#define DOTPROF_SNAPSHOT_HEAP_SIZE_H

#include "daemon/session/admission.h"

/* All zeros before the counters have come. */
struct heap_size {
    bool is_known;
    int64_t bytes;       /* garbage included */
    int64_t large_bytes; /* of those, in the large object heap at the latest collection */
};

/* A session that fills `size` within one interval of the counters. */
struct direct_request heap_size_request(struct heap_size *size);

#endif
