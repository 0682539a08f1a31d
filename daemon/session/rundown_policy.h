/* Decides when unnamed code is worth another rundown. Pure.
 *
 * Precompiled methods send no load event, so those that first run after attaching need a rundown, unless their file
 * names them. But some addresses are in no method at all, and they must not cause rundowns for ever. */
#ifndef DOTPROF_SESSION_RUNDOWN_POLICY_H
#define DOTPROF_SESSION_RUNDOWN_POLICY_H

#include "base/map.h"
#include "daemon/symbols/symbols.h"

/* All zeros wants the start rundown. */
struct rundown_policy {
    int64_t complete_ns;   /* when the latest complete rundown began; 0 if there was none */
    int64_t names_lost_ns; /* when load events were last missed */
    int64_t not_before_ns;
    int64_t back_off_ns;
    struct map hopeless; /* functions, or else addresses, that a rundown has failed to name */
    bool has_map;
    size_t hopeful; /* in the last survey */
};

/* A survey shows every unnamed address, with the policy as the context. */
void rundown_policy_begin_survey(struct rundown_policy *policy, int64_t complete_ns, bool has_map);
void rundown_policy_see(void *context, uint64_t address, int64_t seen_ns, const struct symbol *symbol);

/* Load events were lost, or nobody was listening. */
void rundown_policy_lose_names(struct rundown_policy *policy, int64_t now_ns);

/* Whether a rundown would name something; rundown_policy_is_due adds the back-off. */
bool rundown_policy_would_help(const struct rundown_policy *policy);
bool rundown_policy_is_due(const struct rundown_policy *policy, int64_t now_ns);

/* A rundown has ended, well or not. */
void rundown_policy_back_off(struct rundown_policy *policy, int runtime_major, int64_t now_ns);

void rundown_policy_free(struct rundown_policy *policy);

#endif
