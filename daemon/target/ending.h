/* How a followed process has ended. */
#ifndef DOTPROF_TARGET_ENDING_H
#define DOTPROF_TARGET_ENDING_H

#include "base/error.h"
#include "daemon/proc/exit_watch.h"

/* The fields are private. */
struct ending {
    struct exit_watch watch;
    enum exit_news news;
    int wait_status;
    int64_t first_asked_ns;
};

struct ending ending_watch(pid_t pid, uint64_t start_ticks);
void ending_close(struct ending *ending);

/* For a process whose streams have ended: whether the kernel has told all that is worth a wait. */
bool ending_is_known(struct ending *ending, int64_t now_ns);

/* A sentence for a stream that broke off. */
void ending_describe_break(const struct ending *ending, struct error *note);

#endif
