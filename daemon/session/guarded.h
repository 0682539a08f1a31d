/* One session as the engine holds it: it looks at the process's headroom before it connects, to start and to stop, and
 * its stream is parsed, guarded and merged into a pipeline. */
#ifndef DOTPROF_SESSION_GUARDED_H
#define DOTPROF_SESSION_GUARDED_H

#include "daemon/collect/pipeline.h"
#include "daemon/discover/candidate.h"
#include "daemon/session/admission.h"
#include <uv.h>

/* What the sessions of one process share. All of it is borrowed. */
struct session_context {
    uv_loop_t *loop;
    const struct candidate *candidate;
    const struct settings *settings;
    struct pipeline *pipeline;
    const struct provider_list *own_providers; /* the user's, for ROLE_ACTIVITIES and ROLE_EVENTS; or NULL */
    const struct pipeline_tap *tap;            /* for ROLE_EVENTS */
    bool lists_code_at_exit;                   /* the main session ends with what rundown is safe at any time */
    void (*wake)(void *context);               /* a session's state has changed */
    void *context;
};

enum session_state {
    SESSION_STARTING,
    SESSION_LISTENING,
    SESSION_STOPPING,
    SESSION_ENDED, /* but its events may still be in the merger */
};

struct session_facts {
    struct session_spec spec;
    enum session_state state;
    struct admission admission;
    int64_t requested_ns;
    int64_t started_ns;   /* 0 unless the runtime has said that it started */
    int64_t lost_ns;      /* when a loss was last told; or 0 */
    bool is_confirmed;    /* its stream has begun, or cannot until the process is resumed */
    bool was_stopped;     /* it did not end by itself */
    struct error failure; /* code 0 if there is none; -EBUSY and -ECANCELED are those of admit_session */
};

/* A rundown and a reset stop by themselves. `request` is copied, and may be NULL. NULL if we are short of something. */
struct guarded *guarded_start(const struct session_context *context, struct session_spec spec,
                              const struct session_request *request, int64_t now_ns);

/* A repeated call can only bring the time forward at which the stream is closed, ended or not. */
void guarded_stop(struct guarded *session, int64_t now_ns, int64_t give_up_ns);

/* Minds its deadlines and the threads that are left, and lets the merger go on past a silent stream. */
void guarded_step(struct guarded *session, int64_t now_ns);

const struct session_facts *guarded_facts(const struct guarded *session);
const struct stream *guarded_stream(const struct guarded *session);

/* For a session that has ended. */
void guarded_free(struct guarded *session);

#endif
