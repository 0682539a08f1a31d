/* A slice is one more window over a process, taken on demand. */
#ifndef DOTPROF_TARGET_SLICE_H
#define DOTPROF_TARGET_SLICE_H

#include "base/error.h"
#include "daemon/profile/window_result.h"

/* Takes ownership of `result`, which is NULL if `err` says why there is none. */
typedef void slice_callback(void *context, struct window_result *result, const struct error *err);

/* Types that are off are listened to until it ends, whatever the budget. It ends early if one of its types is switched
 * off. */
struct slice_options {
    unsigned types;
    int64_t duration_ns;
    slice_callback *done;
    void *context;
};

/* The handle is valid until `done` or slice_cancel. */
struct slice;

/* Right after the start of a slice of PROFILE_WALL: it is to end as soon as every thread has been seen, and its result
 * is to have a thread dump, unless memory is short. With PROFILE_LOCKS too, the dump tells who waits for whom. */
void slice_take_stacks(struct slice *slice);

void slice_finish(struct slice *slice);
void slice_cancel(struct slice *slice);

#endif
