/* One look at the .NET processes that run now, for commands that list them or pick one. */
#ifndef DOTPROF_DISCOVER_SURVEY_H
#define DOTPROF_DISCOVER_SURVEY_H

#include "daemon/discover/discovery.h"

struct survey_row {
    struct candidate candidate; /* of an unreachable process, only id, names and identity.pid */
    struct error problem;       /* code 0 if it can be profiled */
};

/* Owned by the caller, and all zeros before survey_start. */
struct survey {
    struct survey_row *rows; /* by pid, once done */
    size_t count;
    bool incomplete; /* memory ran out */

    size_t capacity;
    struct discovery *discovery;
    void (*on_done)(void *context);
    void *context;
};

/* target is a pid or a name, or NULL for all that the rules allow. on_done is called once, from the loop. */
int survey_start(struct survey *survey, uv_loop_t *loop, const struct settings *settings, const char *target,
                 void (*on_done)(void *context), void *context, struct error *err);

/* No callback follows. Leaves all zeros. */
void survey_clear(struct survey *survey);

#endif
