/* Follows the one process that a command line names, in the foreground: signals, Ctrl-Z, -d and `-- COMMAND`. */
#ifndef DOTPROF_LAUNCH_FOLLOW_H
#define DOTPROF_LAUNCH_FOLLOW_H

#include "config/invocation.h"
#include "daemon/target/target.h"

/* Called on the loop that reads the process's streams, so none of them may block. Each may be NULL. */
struct follow_observer {
    void (*on_listening)(void *context, const struct process_status *status);
    /* About every 100 ms after that. False ends the recording, as Ctrl-C does. */
    bool (*on_tick)(void *context, const struct process_status *status);
    void (*on_window)(void *context, struct window_result *result); /* takes ownership */
    /* At each tick: the types to record from now on. */
    unsigned (*wanted_types)(void *context);
    /* Around Ctrl-Z: no session is open between the two. */
    void (*before_suspend)(void *context);
    void (*after_suspend)(void *context);
    /* After the last window, if the process was found. No session is left, so this one may block. */
    void (*on_ended)(void *context, const struct process_status *status, const struct error *failure);
    void *context;
    int64_t window_ns; /* 0 for one window from start to end */
    /* As in target_options. With a tap, no profile is taken. */
    const struct provider_list *providers;
    const struct target_tap *tap;
    /* Started once it listens, and asked for stacks; its result goes to its own callback. May be NULL. */
    const struct slice_options *stacks;
    int64_t capture_ns; /* if not 0, a capture of this length is started once it listens */
    /* With one window of a command: it holds all the .NET processes that start until the command ends. It counts as
     * exited if they have, or the command has. The status is the first one's, but for the events lost. */
    bool with_children;
};

struct follow_outcome {
    struct process_status status; /* at the end; all zero if no process was found */
    int64_t stopped_ns;           /* when it was told to stop; 0 if it ended by itself */
    int command_status;           /* of a `-- COMMAND`, as a shell gives it; otherwise 0 */
    struct process_exit exit;
};

/* Returns when no session is left, and a command has ended. Windows may have come even if it fails. */
int follow_run(const struct invocation *invocation, const struct follow_observer *observer,
               struct follow_outcome *outcome, struct error *err);

#endif
