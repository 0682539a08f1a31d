/* Opens, closes and finishes a target's windows: the regular ones, back to back, and slices on demand.
 *
 * Regular windows end when the Unix time is a multiple of their length, so that all processes' windows line up. */
#ifndef DOTPROF_TARGET_WINDOWS_H
#define DOTPROF_TARGET_WINDOWS_H

#include "daemon/target/part.h"
#include "daemon/target/slice.h"

struct windows_owner {
    void (*on_edge)(void *context, int64_t time_ns); /* a window starts or ends then */
    /* Whether all that a closed window needs has come. It is not waited for long. */
    bool (*is_complete)(void *context, const struct window *window, bool is_regular, int64_t now_ns);
    void (*annotate)(void *context, struct window_result *result);
    void (*on_window)(void *context, struct window_result *result); /* of a regular one; takes ownership */
    void *context;
};

/* NULL if out of memory. */
struct windows *windows_new(const struct target_context *context, const struct windows_owner *owner);

/* It must be empty. Accepts NULL. */
void windows_free(struct windows *windows);

struct windows_moment {
    int64_t now_ns;
    int64_t unix_ns; /* the same moment */
};

/* Closes the windows that are due, and opens the next regular one; the first only if `may_begin`. 0 or -ENOMEM. */
int windows_turn(struct windows *windows, bool may_begin, struct windows_moment moment, struct error *err);

/* When the next window is due; or NEVER. */
int64_t windows_due_ns(const struct windows *windows);

/* The regular window ends at the next turn. */
void windows_rotate(struct windows *windows);

/* Adds a note, as for profile_add_note, to the profiles of `types` in the windows that are open. */
void windows_note(struct windows *windows, unsigned types, const char *note);

/* Hands over the closed windows that are complete. */
void windows_finish(struct windows *windows, int64_t now_ns);

struct slice *windows_start_slice(struct windows *windows, const struct slice_options *request,
                                  struct windows_moment moment, struct error *err);

unsigned windows_slice_types(const struct windows *windows);
/* Whether a slice needs the runtime's sampler now, whatever the budget. */
bool windows_take_stacks(const struct windows *windows);
bool windows_are_empty(const struct windows *windows);

/* Fills what the finished regular windows add up to. */
void windows_describe(const struct windows *windows, struct process_status *status);

#endif
