/* A capture is a few seconds of the types that are too costly to leave on, with every thread's stack at its start and
 * its end. The types go into the regular windows, so they keep to the budget, and are stored like any other. */
#ifndef DOTPROF_TARGET_CAPTURES_H
#define DOTPROF_TARGET_CAPTURES_H

#include "daemon/target/windows.h"

/* NULL if out of memory. */
struct captures *captures_new(const struct target_context *context, struct windows *windows);

/* Its windows must be empty. Accepts NULL. */
void captures_free(struct captures *captures);

/* What the other parts say. */
struct capture_conditions {
    struct vitals vitals;
    bool has_room;       /* for more sessions in the process, and for more of our memory */
    double sampler_cost; /* while it is on, as in budget.h */
    const struct error *native_refusal;
};

bool captures_are_due(const struct captures *captures, int64_t now_ns);

/* Call it when they are due. Returns when that is next, where a tick would not do; or NEVER. */
int64_t captures_step(struct captures *captures, const struct capture_conditions *conditions,
                      struct windows_moment moment);

/* Asks for one with every type that a capture can have, whatever the settings and the cool-downs. */
void captures_request(struct captures *captures, int64_t duration_ns, int64_t now_ns);

/* That are to be on beside the user's. */
unsigned captures_types(const struct captures *captures);

/* Whether a closed window need not wait for stacks. */
bool captures_cover(const struct captures *captures, const struct window *window);

/* Takes in a finished regular window's requests, and gives it the stacks of its time. */
void captures_exchange(struct captures *captures, struct window_result *result);

void captures_describe(const struct captures *captures, struct process_status *status);

#endif
