/* The results of several processes as one, in which each stack has the label "[process shop, pid 4242]". */
#ifndef DOTPROF_PROFILE_PROCESS_JOIN_H
#define DOTPROF_PROFILE_PROCESS_JOIN_H

#include "daemon/profile/profile.h"
#include "daemon/profile/window_result.h"

/* Merges one process's profile under its label, which is only "pid 4242" if `name` is "". */
int process_join_profile(struct profile *whole, const struct profile *part, const char *name, int64_t pid,
                         struct error *err);

/* Starts from zeros but for the limit. */
struct process_join {
    size_t limit_bytes; /* of each joined profile */
    size_t count;
    struct window_result *result;
};

/* Takes ownership of `part`. Only its profiles and collections are joined. Returns 0 or -ENOMEM. */
int process_join_add(struct process_join *join, struct window_result *part, struct error *err);

/* The caller owns the result, which is named after `first`. A lone part is given back as it came; none gives NULL. */
struct window_result *process_join_finish(struct process_join *join, const struct process_identity *first);

#endif
