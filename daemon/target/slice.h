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
    /* Its result has a thread dump. It needs PROFILE_WALL, and ends as soon as every thread has been seen. */
    bool takes_stacks;
};

/* The handle is valid until `done` or slice_cancel. */
struct slice;

void slice_finish(struct slice *slice);
void slice_cancel(struct slice *slice);

#endif
