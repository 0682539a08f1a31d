/* Working through the store's rows, one step at a time, on one thread. */
#ifndef DOTPROF_PUSH_BACKLOG_H
#define DOTPROF_PUSH_BACKLOG_H

#include "base/backoff.h"
#include "daemon/push/health.h"
#include "daemon/push/progress.h"
#include "daemon/push/sender.h"

struct parked_tries {
    struct backoff retry;
    unsigned failures; /* each right after the server took another profile */
};

struct backlog {
    const struct settings *settings;
    struct sender *sender;
    struct progress_file file;
    struct push_progress progress;
    struct push_health health;
    uint64_t rows_ahead; /* from progress.next on */
    int64_t last_counted_row;
    unsigned server_errors;                     /* in a row, for progress.next */
    struct parked_tries tries[PUSH_MAX_PARKED]; /* by their place in progress.parked */
    bool server_works;                          /* it took the last request */
    bool save_failing;
    bool failure_logged;
    int64_t retry_after_ns; /* what the last answer asked for */
    int64_t quiet_until;    /* monotonic; failures are not logged again before it */
};

enum backlog_step {
    BACKLOG_EMPTY,
    BACKLOG_ADVANCED,
    BACKLOG_PARKED,  /* the server did not take a profile, but may take the next */
    BACKLOG_BLOCKED, /* step again after a pause */
};

/* Borrows `settings`. After a failure too, close it. */
int backlog_open(struct backlog *backlog, const struct settings *settings, struct error *err);
void backlog_close(struct backlog *backlog);

/* Brings health.backlog up to date with the store. */
void backlog_count(struct backlog *backlog);

/* Sends one profile, or what is left of it. With nothing else to tell whether the server is back, a parked one is sent
 * only if it `may_probe`. */
enum backlog_step backlog_step(struct backlog *backlog, bool may_probe);

#endif
