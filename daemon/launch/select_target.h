/* Turns a command line's TARGET into one process: a pid, a name, the only one there is, or a command to start. */
#ifndef DOTPROF_LAUNCH_SELECT_TARGET_H
#define DOTPROF_LAUNCH_SELECT_TARGET_H

#include <uv.h>

#include "config/settings.h"
#include "daemon/discover/candidate.h"

/* What it points to is borrowed until select_target_close. */
struct target_query {
    const struct settings *settings;
    const char *target;   /* a pid or a name, or NULL */
    char *const *command; /* the words after "--", ended by NULL; or NULL */

    /* Exactly one of these two is called, never from inside select_target_start. Each may call select_target_close.
     * The candidate is borrowed until the callback returns. A command's candidate is normally suspended: open the
     * sessions, then call select_target_resume. */
    void (*on_selected)(void *context, const struct candidate *candidate);
    void (*on_failed)(void *context, const struct error *reason);

    /* For each further runtime of a command, suspended until select_target_release. If NULL, those are resumed. */
    void (*on_child)(void *context, const struct candidate *candidate);

    /* For a command, once, after either of the above: it has ended. status is what a shell would give: 128 plus the
     * signal that killed it, 127 if it was not found, 126 if it could not be run. May call select_target_close. */
    void (*on_exit)(void *context, int status);
    void *context;
};

struct target_search;

/* NULL on failure, and no callback. Until a command has ended, the search keeps the loop alive. */
struct target_search *select_target_start(uv_loop_t *loop, const struct target_query *query, struct error *err);

/* Lets a suspended command start. Harmless for any other target, and when repeated. */
void select_target_resume(struct target_search *search);

/* The same for a child. */
void select_target_release(struct target_search *search, const struct ipc_endpoint *child);

/* Signals the command, if there is one and it still runs. It shares our process group, so a terminal's Ctrl-C reaches
 * it without this. */
void select_target_signal(struct target_search *search, int signal_number);

/* No callback follows. Stop a command's sessions first: it cannot be reached afterwards. It runs on, resumed, and so
 * do any .NET processes that it starts later. Accepts NULL. The memory is freed as the loop turns. */
void select_target_close(struct target_search *search);

#endif
