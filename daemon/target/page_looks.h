/* Checks now and then which of a target's followed pages are still there, off the loop. */
#ifndef DOTPROF_TARGET_PAGE_LOOKS_H
#define DOTPROF_TARGET_PAGE_LOOKS_H

#include "daemon/target/part.h"

/* Start with `context` set and the rest zero. */
struct page_looks {
    const struct target_context *context;
    struct side_job *job;
    int64_t looked_ns;  /* the time of the latest that has ended, well or not */
    int64_t allowed_ns; /* of the next, so that they take little of the time */
    int64_t wanted_ns;  /* one after this is awaited */
    int failure;        /* of the latest: 0 or -errno */
    struct address_range heap;
};

/* Every fault up to `drained_ns` has been told to the tracker. */
void page_looks_step(struct page_looks *looks, int64_t drained_ns);

/* Whether the pages at that time are known as well as they will be. Asks for a look if not. */
bool page_looks_cover(struct page_looks *looks, int64_t time_ns);

void page_looks_close(struct page_looks *looks);

#endif
