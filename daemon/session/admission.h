/* Whether a session may be opened in a process, with what buffer, and what its rundown may list. Pure.
 *
 * A runtime can crash if it lists its JIT-compiled methods while it frees a collectible assembly. When it will free one
 * cannot be known from outside, so those methods are listed only while it has no collectible code at all. */
#ifndef DOTPROF_SESSION_ADMISSION_H
#define DOTPROF_SESSION_ADMISSION_H

#include "config/settings.h"
#include "daemon/proc/headroom.h"
#include "daemon/session/plan.h"
#include "nettrace/sink.h"

enum jitted_listing {
    JITTED_NOT_LISTED,
    JITTED_IF_MAP_IS_CLEAR,  /* and not if the memory map cannot tell */
    JITTED_UNLESS_MAP_WARNS, /* the events have shown no collectible assembly */
    JITTED_AT_ANY_RISK,
};

struct rundown_request {
    enum jitted_listing jitted;
    bool wants_precompiled; /* so that it is worth opening without the others */
    uint64_t buffer_bytes;
    bool wants_il_maps;
};

/* A session of ROLE_DIRECT. */
struct direct_request {
    struct ipc_provider provider; /* its strings are borrowed */
    struct nettrace_sink sink;
    uint64_t buffer_bytes;
    int64_t stall_ns;   /* for how long starting it, and stopping it, may keep the runtime from answering */
    bool stops_at_once; /* its events are all written by its start */
};

/* What a session needs beyond its spec: the part for its role, if there is one. */
struct session_request {
    struct rundown_request rundown;
    struct direct_request direct;
};

struct admission {
    uint64_t buffer_bytes;
    bool is_buffer_cut; /* to fit the process's memory */
    bool lists_jitted;  /* this and the next two are set for a rundown, also if it is refused */
    bool map_warns;
    bool map_is_silent;
    bool has_il_maps; /* of a main session, or of a rundown where that is a choice */
};

/* Returns 0; -EBUSY for want of room, with a reason as headroom.h gives it; or
 * -ECANCELED for a rundown that could list nothing that is wanted. */
int admit_session(struct session_spec spec, const struct session_request *request, const struct settings *settings,
                  int runtime_major, const struct headroom *headroom, struct admission *admission, struct error *err);

#endif
