/* What the parts of a target are given. Each part owns its state, and only target.c writes what is here.
 *
 * A part's callbacks only note what happened and wake the target. All that follows is done when target.c steps the
 * parts, in order, so nothing is ever re-entered. */
#ifndef DOTPROF_TARGET_PART_H
#define DOTPROF_TARGET_PART_H

#include "base/backoff.h"
#include "config/settings.h"
#include "daemon/collect/pipeline.h"
#include "daemon/discover/candidate.h"

#include <uv.h>

struct target_phase {
    int64_t started_ns;
    int64_t merged_ns; /* how far the merger has come */
    bool has_begun;    /* its sessions have been tried, and its first window is open */
    bool is_paused;
    int64_t stopped_ns; /* 0 while it runs */
    int64_t give_up_ns; /* NEVER while it runs */
    bool process_exited;
    struct error failure;
};

struct target_context {
    uv_loop_t *loop;
    struct candidate candidate;
    struct settings settings; /* its types include those of a capture */
    bool one_window;
    bool every_allocation;
    struct target_phase phase;
    struct pipeline *pipeline;
    void (*wake)(void *target); /* for what cannot wait for the next tick */
    void *target;
    unsigned chosen_types; /* the user's */
    double overhead;       /* that it may pay now: see allowance.h */
};

static inline bool target_is_running(const struct target_context *context) {
    return context->phase.stopped_ns == 0 && !context->phase.is_paused;
}

/* After the kernel has refused its events. Only a shortage passes, and one window cannot change its source half way. */
static inline bool target_may_retry(const struct target_context *context, const struct error *refusal,
                                    const struct backoff *retry, int64_t now_ns) {
    return refusal->code == 0 ||
           (error_is_shortage(refusal->code) && !context->one_window && backoff_is_over(retry, now_ns));
}

static inline bool target_wants_windows(const struct target_context *context) {
    return context->settings.types != 0 || context->settings.vitals;
}

/* A process with no type on is left alone, and has only the vitals of /proc, unless the user has asked for them. */
static inline bool target_wants_vitals_session(const struct target_context *context) {
    const struct settings *settings = &context->settings;
    return settings->vitals && (settings->types != 0 || settings_was_given(settings, "vitals"));
}

#endif
