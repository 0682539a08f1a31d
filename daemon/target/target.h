/* One followed process: its sessions, its kernel samples, its budget and its windows. Lives on the loop. */
#ifndef DOTPROF_TARGET_TARGET_H
#define DOTPROF_TARGET_TARGET_H

#include "config/settings.h"
#include "daemon/collect/pipeline.h"
#include "daemon/discover/candidate.h"
#include "daemon/profile/life.h"
#include "daemon/session/provider_list.h"
#include "daemon/target/group.h"
#include "daemon/target/slice.h"

/* No callback comes from inside a target_* call. All but on_ended may be NULL. */
struct target_listener {
    /* The sessions are on or held back, and the first window is open; a suspended process can be resumed. */
    void (*on_listening)(void *context);
    /* Takes ownership of the result. */
    void (*on_window)(void *context, struct window_result *result);
    /* The last call, after the last window; until it returns, the status can be read. `failure` is NULL if it was
     * stopped or its streams simply ended. */
    void (*on_ended)(void *context, const struct error *failure);
    void *context;
};

/* For a reader of the events themselves. */
struct target_tap {
    struct pipeline_tap events;
    /* With events.frames: the time of the oldest event that waits for names, or 0; and the end of that wait. Both get
     * events.context. */
    int64_t (*unnamed_since)(void *context);
    void (*on_named)(void *context);
};

struct target_options {
    const struct settings *settings;   /* copied */
    const struct candidate *candidate; /* copied */
    bool one_window;                   /* from start to end, rather than the settings' window after window */
    bool every_allocation;             /* for a suspended process */
    unsigned slice_types;              /* of a slice that it is started for, if any */
    bool activities;                   /* samples are attributed to them */
    /* These two may be NULL, and are borrowed until the end. The providers are the tap's, or else more activities. */
    const struct provider_list *providers;
    const struct target_tap *tap;
};

/* NULL on failure, and then there is no callback. */
struct target *target_start(struct target_group *group, const struct target_options *options,
                            const struct target_listener *listener, struct error *err);

/* Closes the windows now and stops every session. What has not ended within `patience_ns` is given up; with enough of
 * it, unnamed code gets a last rundown. May be repeated, to shorten the time. */
void target_stop(struct target *target, int64_t patience_ns);

/* The same, soon, and on_ended gets the failure. */
void target_fail(struct target *target, const struct error *failure);

/* New settings take effect with a new window, and no event is lost or counted twice. */
void target_configure(struct target *target, const struct settings *settings);

/* For the windows that finish from now on. One that finds no room is left out. */
void target_set_label(struct target *target, const char *name, const char *value);

/* While paused, a target holds no session and its windows stay open: for a reader that is about to be suspended.
 * `on_paused` gets the listener's context, once the last session has ended. */
void target_pause(struct target *target, void (*on_paused)(void *context));
void target_resume(struct target *target);

/* As engine_stand_still. Returns whether its sessions are at rest by now. */
bool target_stand_still(struct target *target, int64_t until_ns);

/* As captures_request. */
void target_capture(struct target *target, int64_t duration_ns);

/* Fills all but the id. */
void target_read_status(const struct target *target, struct process_status *status);

/* How its streams ended, if that was with the process. */
enum stream_end target_stream_end(const struct target *target);

/* As far as its streams and the kernel have told; of no kind while the process runs. */
struct process_exit target_process_exit(const struct target *target);

size_t target_memory_bytes(const struct target *target);

/* Opens it at once. NULL with -EAGAIN if the target is not listening or has no memory to spare, or -ENOMEM. */
struct slice *target_start_slice(struct target *target, const struct slice_options *request, struct error *err);

#endif
