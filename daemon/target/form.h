/* What an application cannot give because of how it was published: as Native AOT, or without EventSource support. */
#ifndef DOTPROF_TARGET_FORM_H
#define DOTPROF_TARGET_FORM_H

#include "base/side_job.h"
#include "daemon/profile/window_result.h"
#include "daemon/target/part.h"

/* The fields are private. */
struct form {
    const struct target_context *context;
    struct side_job *job;
    bool lacks_event_sources;
    bool has_news;
};

/* Starts a look at the application's files. `form` stays in place until it is closed. */
void form_open(struct form *form, const struct target_context *context);
void form_close(struct form *form);

/* Whether that look is over, or no longer worth a wait. */
bool form_is_known(const struct form *form, int64_t now_ns);

/* Whether the answers below are new: true at first, and once more after that look. */
bool form_take_news(struct form *form);

unsigned form_possible_types(const struct form *form);

/* Whether the runtime can sample its own threads. */
bool form_has_sampler(const struct form *form);

/* Returns 0, or -ENOTSUP with the reason if none of the types can be had. */
int form_check_types(const struct form *form, unsigned types, struct error *err);

/* These two say what is missing, and why. */
void form_annotate(const struct form *form, struct window_result *result);
void form_describe(const struct form *form, struct process_status *status);

#endif
