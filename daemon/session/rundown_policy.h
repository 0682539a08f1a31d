/* Decides when unnamed code is worth another rundown. Pure.
 *
 * Precompiled methods send no load event, so those that first run after attaching need a rundown, unless their file
 * names them. But some addresses are in no method at all, and they must not cause rundowns for ever. */
#ifndef DOTPROF_SESSION_RUNDOWN_POLICY_H
#define DOTPROF_SESSION_RUNDOWN_POLICY_H

#include "base/backoff.h"
#include "base/map.h"
#include "daemon/session/admission.h"
#include "daemon/symbols/symbols.h"

/* All zeros wants the start rundown. */
struct rundown_policy {
    int64_t complete_ns;   /* when the latest complete rundown began; 0 if there was none */
    int64_t jitted_ns;     /* the same for one that listed JIT-compiled methods */
    int64_t names_lost_ns; /* when load events were last missed */
    struct backoff backoff;
    struct map hopeless; /* functions, or else addresses, that a rundown has failed to name */
    bool has_map;
    size_t hopeful; /* in the last survey */
};

/* A survey shows every unnamed address, with the policy as the context. */
void rundown_policy_begin_survey(struct rundown_policy *policy, int64_t complete_ns, int64_t jitted_ns, bool has_map);
void rundown_policy_see(void *context, uint64_t address, int64_t seen_ns, const struct symbol *symbol);

/* Load events were lost, or nobody was listening. */
void rundown_policy_lose_names(struct rundown_policy *policy, int64_t now_ns);

/* Whether methods that were JIT-compiled before then are yet to be listed. */
bool rundown_policy_lacks_jitted(const struct rundown_policy *policy);

/* What the events have shown of collectible assemblies. */
struct collectible_watch {
    int runtime_major;
    bool accepts_risk;
    int64_t seen_ns;    /* when one was last loaded, unloaded or listed; 0 if never */
    int64_t watched_ns; /* for how long load events have been heard */
    bool is_urgent;     /* a window waits for names */
};

/* What the next rundown may list. Its buffer is left 0. */
struct rundown_request rundown_policy_request(const struct rundown_policy *policy,
                                              const struct collectible_watch *watch, int64_t now_ns);

/* Whether a rundown would name something; rundown_policy_is_due adds the back-off. */
bool rundown_policy_would_help(const struct rundown_policy *policy);
bool rundown_policy_is_due(const struct rundown_policy *policy, int64_t now_ns);

/* A rundown has ended, well or not. */
void rundown_policy_back_off(struct rundown_policy *policy, int runtime_major, int64_t now_ns);

void rundown_policy_free(struct rundown_policy *policy);

#endif
