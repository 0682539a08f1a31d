/* Which sessions to hold in a process, and what to ask of each. Pure. */
#ifndef DOTPROF_SESSION_PLAN_H
#define DOTPROF_SESSION_PLAN_H

#include "daemon/collect/feed_table.h"
#include "daemon/session/provider_list.h"

enum session_role {
    ROLE_MAIN,      /* method and module loads, and what is listened to all the time */
    ROLE_COMPANION, /* collections at level 4, where the main session's level would turn allocation ticks on */
    ROLE_SLICES,    /* what only a slice needs */
    /* From here to ROLE_ACTIVITIES, they need no stacks. */
    ROLE_COUNTERS,   /* apart, so that a change of plan does not restart the runtime's interval */
    ROLE_POOL,       /* the thread pool's events, where they cannot be had without one for each wait of a worker */
    ROLE_IDS,        /* a moment of it is enough: see FEED_ACTIVITY_IDS */
    ROLE_DETAILS,    /* apart, because the end of any session that has them switches them off for all */
    ROLE_REQUESTS,   /* apart, because it needs no stacks, and its bursts wait for slow requests */
    ROLE_ACTIVITIES, /* the events that tie work to requests */
    ROLE_EVENTS,     /* the user's own choice of providers, and nothing else */
    ROLE_BURST,
    ROLE_DIRECT, /* one provider, whose events go straight to its reader: a heap dump */
    ROLE_RUNDOWN,
    /* The runtime keeps a stopped session's keywords in force until the next one starts, which this one does. */
    ROLE_RESET,
};

enum { PLAN_MAX_SESSIONS = ROLE_BURST }; /* the roles before it last as long as the plan does */

/* Two sessions with equal specs are interchangeable. */
struct session_spec {
    enum session_role role;
    unsigned feeds;    /* the main session has FEED_NAMES beside these */
    unsigned variants; /* only those that bear on `feeds` */
};

struct plan_input {
    int runtime_major; /* 0 for .NET Core 3 */
    unsigned types;
    unsigned slice_types;
    unsigned limited_feeds; /* which the budget keeps out of the long-lived sessions */
    unsigned request_feeds; /* those about requests that are to be on now */
    bool takes_stacks;      /* a slice needs the sampler at once, even where that is limited to bursts */
    bool vitals;
    bool pool_events;
    bool cpu_from_kernel;
    bool prefers_ticks;
    bool wait_handles;
    bool every_allocation;
    bool counters;
    bool activities;
    bool events;
    bool events_have_stacks;
};

struct plan {
    size_t count;
    struct session_spec sessions[PLAN_MAX_SESSIONS];
};

/* The feeds of sessions that `types` need: never FEED_KERNEL. */
unsigned plan_feeds(unsigned types, bool cpu_from_kernel);

struct plan plan_sessions(const struct plan_input *input);
struct session_spec plan_burst(const struct plan_input *input);
bool session_spec_equals(struct session_spec a, struct session_spec b);

enum { PLAN_MAX_PROVIDERS = 6, PLAN_MAX_EVENT_IDS = 64 };

/* A session's providers, with the storage that they point into. */
struct session_providers {
    size_t count;
    struct ipc_provider providers[PLAN_MAX_PROVIDERS];
    uint32_t event_ids[PLAN_MAX_PROVIDERS][PLAN_MAX_EVENT_IDS];
};

/* For ROLE_EVENTS and ROLE_DIRECT, none. */
void plan_providers(struct session_spec spec, int runtime_major, struct session_providers *out);

#endif
