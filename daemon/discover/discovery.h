/* Finds .NET processes as they start and end: in /proc, in shared socket folders, and on a diagnostic port.
 * Lives on the loop and scans on the thread pool. A process that several of these show is reported once. */
#ifndef DOTPROF_DISCOVER_DISCOVERY_H
#define DOTPROF_DISCOVER_DISCOVERY_H

#include <uv.h>

#include "config/settings.h"
#include "daemon/discover/candidate.h"
#include "daemon/discover/rules.h"
#include "daemon/proc/exit_watch.h"

/* A .NET process that passes the rules, as far as we can tell, and that we cannot talk to. */
struct unreachable {
    uint64_t id; /* from the same series as a candidate's */
    pid_t pid;   /* under our /proc, or else its own */
    struct candidate_names names;
    struct error reason; /* cause and remedy */
};

/* None is called from inside a discovery_* call. All but on_found may be NULL. Each may call discovery_close. */
struct discovery_listener {
    /* The candidate is borrowed until this returns. */
    void (*on_found)(void *context, const struct candidate *candidate);
    /* Again only if the reason changes. Discovery keeps trying, with back-off; on_gone comes before any on_found. */
    void (*on_unreachable)(void *context, const struct unreachable *process);
    /* What was found or unreachable has ended, or new rules exclude it. Its streams may still hold events. */
    void (*on_gone)(void *context, uint64_t id);
    /* Once, when all that the first scan saw has been found or is unreachable. */
    void (*on_settled)(void *context);
    void *context;
    /* A process that passes the rules has just started, and may never be found. It has been sent nothing, so the
     * candidate has no endpoint and no id. To keep the watch, set its pidfd to -1 after copying it. */
    void (*on_newcomer)(void *context, const struct candidate *candidate, struct exit_watch *watch);
};

struct discovery;

/* The first scan starts at once. NULL on failure, such as a port that cannot be opened. */
struct discovery *discovery_start(uv_loop_t *loop, const struct discovery_options *options,
                                  const struct discovery_listener *listener, struct error *err);

/* New rules, folders and least age hold from the next scan, new labels for processes found later. The port stays. */
void discovery_configure(struct discovery *discovery, const struct settings *settings);

/* A process has died young, so newcomers are looked for more often for a while. */
void discovery_expect_restart(struct discovery *discovery);

/* No callback follows. The port closes, so stop sessions first: a runtime found there cannot be reached afterwards.
 * Accepts NULL. The memory is freed as the loop turns. */
void discovery_close(struct discovery *discovery);

#endif
