/* The findings that go on now, for /metrics. They are made from the history on a thread of their own, and only where
 * someone may ask for them. */
#ifndef DOTPROF_API_OPEN_FINDINGS_H
#define DOTPROF_API_OPEN_FINDINGS_H

#include "config/settings.h"
#include "daemon/findings/finding.h"

#include <uv.h>

/* Only `latest` is public. */
struct open_findings {
    struct findings latest;
    uv_loop_t *loop; /* NULL once it is closed */
    const struct settings *settings;
    struct side_job *job;
    bool is_wanted;
    bool is_stale;
    int64_t made_ns;
    int64_t rest_until_ns;
};

/* The settings are borrowed until it is closed. */
void open_findings_init(struct open_findings *open, uv_loop_t *loop, const struct settings *settings);

/* Accepts all zeros. */
void open_findings_close(struct open_findings *open);

/* The history has grown. */
void open_findings_note_change(struct open_findings *open);

/* Someone has asked. What that starts is there for the next time. */
void open_findings_note_interest(struct open_findings *open);

#endif
