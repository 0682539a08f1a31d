/* How far pushing has come, kept in a file beside the history. It is not in the database because the last windows are
 * pushed after that has been closed, and because rewriting it in place works on a full disk. */
#ifndef DOTPROF_PUSH_PROGRESS_H
#define DOTPROF_PUSH_PROGRESS_H

#include "base/error.h"

#include <stdint.h>

#define PUSH_PROGRESS_FILE_NAME "push.progress"

/* A place in the store's rows. */
struct push_position {
    int64_t row;   /* the lowest id that is not done; 0 for none */
    int64_t stack; /* in that row, if it has been split and partly sent */
    int64_t part;
};

struct push_progress {
    struct push_position next;
    struct push_position parked; /* an earlier row that keeps getting server errors */
};

/* Returns the file's descriptor, or -errno. A new or unreadable file gives all zeros. */
int push_progress_open(const char *state_dir, struct push_progress *progress, struct error *err);

/* Survives a killed daemon. After a power failure, the last profiles may be sent again. */
int push_progress_save(int fd, const struct push_progress *progress, struct error *err);

#endif
