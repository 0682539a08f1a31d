/* One followed process: its sessions, its kernel samples, its budget and its windows. Lives on the loop. */
#ifndef DOTPROF_TARGET_TARGET_H
#define DOTPROF_TARGET_TARGET_H

#include "config/settings.h"
#include "daemon/discover/candidate.h"
#include "daemon/profile/window_result.h"

#include <uv.h>

/* What all the targets of a loop share: the kernel sampler, native symbols and one timer. NULL if out of memory. */
struct target_group *target_group_new(uv_loop_t *loop);

/* Every target must have ended. Accepts NULL. */
void target_group_close(struct target_group *group);

/* No callback comes from inside a target_* call. All but on_ended may be NULL. */
struct target_listener {
    /* The sessions are on and the first window is open; a suspended process can be resumed. */
    void (*on_listening)(void *context);
    /* Takes ownership of the result. */
    void (*on_window)(void *context, struct window_result *result);
    /* The last call, after the last window; until it returns, the status can be read. `failure` is NULL if it was
     * stopped or its streams simply ended. */
    void (*on_ended)(void *context, const struct error *failure);
    void *context;
};

struct target_options {
    const struct settings *settings;   /* copied */
    const struct candidate *candidate; /* copied */
    bool one_window;                   /* from start to end, rather than the settings' window after window */
    bool every_allocation;             /* for a suspended process */
    /* For attributing samples to activities, the providers of a side session; borrowed until the end. */
    const struct ipc_provider *activity_providers;
    size_t activity_provider_count;
};

/* NULL on failure, and then there is no callback. */
struct target *target_start(struct target_group *group, const struct target_options *options,
                            const struct target_listener *listener, struct error *err);

/* Closes the windows now and stops every session. What has not ended within `patience_ns` is given up; with enough of
 * it, unnamed code gets a last rundown. May be repeated, to shorten the time. */
void target_stop(struct target *target, int64_t patience_ns);

/* New settings take effect with a new window, and no event is lost or counted twice. */
void target_configure(struct target *target, const struct settings *settings);

/* While paused, a target holds no session and its windows stay open: for a reader that is about to be suspended.
 * `on_paused` gets the listener's context, once the last session has ended. */
void target_pause(struct target *target, void (*on_paused)(void *context));
void target_resume(struct target *target);

/* Fills all but the id. */
void target_read_status(const struct target *target, struct process_status *status);

/* Takes ownership of `result`, which is NULL if `err` says why there is none. */
typedef void slice_callback(void *context, struct window_result *result, const struct error *err);

/* One more window, opened at once. Types that are off are listened to until it ends, whatever the budget. It ends
 * early if one of its types is switched off.
 * The handle is valid until `done` or slice_cancel. NULL with -EAGAIN if the target is not listening, or -ENOMEM. */
struct slice *target_start_slice(struct target *target, unsigned types, int64_t duration_ns, slice_callback *done,
                                 void *context, struct error *err);
void slice_finish(struct slice *slice);
void slice_cancel(struct slice *slice);

#endif
