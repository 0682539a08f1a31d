/* The targets of the .NET processes that a command starts after its first. */
#ifndef DOTPROF_LAUNCH_CHILDREN_H
#define DOTPROF_LAUNCH_CHILDREN_H

#include "daemon/launch/foreground.h"
#include "daemon/target/target.h"

#include <sys/queue.h>

enum { CHILDREN_MAX_AT_ONCE = 64 };

/* The owner fills the first six fields, and zeroes the rest. */
struct children {
    struct foreground *foreground;
    struct target_group *group;
    struct target_options options;                                  /* but for the candidate */
    void (*on_window)(void *context, struct window_result *result); /* takes ownership */
    void (*on_rest)(void *context);                                 /* one has paused or ended */
    void *context;

    LIST_HEAD(, child) running;
    size_t count;
    bool are_paused;
    bool are_stopped;
    uint64_t events_lost; /* by those that have ended */
    size_t left_out;      /* too many at once, or failed */
};

/* Resumes the suspended process once it is listened to, or cannot be. */
void children_follow(struct children *children, const struct candidate *candidate);

/* As the target_* calls of the same names. Whatever starts after a stop is not followed. */
void children_stop(struct children *children, int64_t patience_ns);
void children_pause(struct children *children);
void children_resume(struct children *children);

/* Whether none holds a session, after children_pause. */
bool children_are_at_rest(const struct children *children);

#endif
