/* How far pushing has come, kept in a file beside the history. It is not in the database because the last windows are
 * pushed after that has been closed, and because rewriting it in place works on a full disk. */
#ifndef DOTPROF_PUSH_PROGRESS_H
#define DOTPROF_PUSH_PROGRESS_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

#define PUSH_PROGRESS_FILE_NAME "push.progress"

/* A place in the store's rows. */
struct push_position {
    int64_t row;   /* the lowest id that is not done; 0 for none */
    int64_t stack; /* in that row, if it has been split and partly sent */
    int64_t part;
};

enum { PUSH_MAX_PARKED = 256 };

struct push_progress {
    struct push_position next;
    struct push_position parked[PUSH_MAX_PARKED]; /* earlier rows that the server has not taken */
    size_t parked_count;
};

struct progress_file {
    const char *state_dir; /* borrowed */
    int fd;                /* -1 while it is closed */
};

/* A new or unreadable file gives all zeros. */
int push_progress_open(struct progress_file *file, struct push_progress *progress, struct error *err);

/* Survives a killed daemon. After a power failure, the last profiles may be sent again. */
int push_progress_save(struct progress_file *file, const struct push_progress *progress, struct error *err);

void push_progress_close(struct progress_file *file);

#endif
