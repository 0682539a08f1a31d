/* The targets of one foreground command: its first process, and the *children*, which a `-- COMMAND` starts later. */
#ifndef DOTPROF_LAUNCH_FAMILY_H
#define DOTPROF_LAUNCH_FAMILY_H

#include "daemon/launch/foreground.h"
#include "daemon/target/target.h"

#include <sys/queue.h>

enum { FAMILY_MAX_CHILDREN = 64 }; /* at once */

/* The owner fills the first five fields, and zeroes the rest. */
struct family {
    struct foreground *foreground;
    struct target_group *group;
    struct target_options options;   /* with the first one's candidate, which only family_start reads */
    struct target_listener listener; /* of the first, but on_window gets the windows of all */
    void (*on_rest)(void *context);  /* one has paused or ended; gets the listener's context */

    struct target *first; /* NULL once it has ended */
    LIST_HEAD(, relative) running;
    size_t child_count;
    bool are_paused;
    bool are_stopped;
    uint64_t events_lost; /* by the children that have ended */
    size_t left_out;      /* too many at once, or failed */
};

/* Follows the first. */
int family_start(struct family *family, struct error *err);

/* Resumes the suspended process once it is listened to, or cannot be. */
void family_add_child(struct family *family, const struct candidate *candidate);

/* As the target_* calls of the same names. Whatever starts after a stop is not followed. */
void family_stop(struct family *family, int64_t patience_ns);
void family_pause(struct family *family);
void family_resume(struct family *family);

/* Whether none holds a session, after family_pause. */
bool family_is_at_rest(const struct family *family);

#endif
