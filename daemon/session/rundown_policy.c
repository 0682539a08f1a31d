#include "daemon/session/rundown_policy.h"

#include "base/clock.h"
#include "base/runtime_traits.h"

#define FIRST_BACK_OFF_NS (2 * NS_PER_SECOND)
#define LONGEST_BACK_OFF_NS (5 * NS_PER_MINUTE)
#define OLD_RUNTIME_BACK_OFF_NS NS_PER_HOUR /* some leak or crash when sessions are cycled */

#define COLLECTIBLE_QUIET_NS (10 * NS_PER_SECOND) /* plugins come and go in bursts */
#define FRESH_LIST_NS (2 * NS_PER_SECOND)
#define WATCH_NS (2 * NS_PER_SECOND)
#define URGENT_WATCH_NS (150 * NS_PER_MS)

enum { MAX_HOPELESS = 16384 };

void rundown_policy_begin_survey(struct rundown_policy *policy, int64_t complete_ns, int64_t jitted_ns, bool has_map) {
    policy->jitted_ns = jitted_ns;
    policy->has_map = has_map;
    policy->complete_ns = complete_ns;
    policy->hopeful = 0;
}

bool rundown_policy_lacks_jitted(const struct rundown_policy *policy) {
    return policy->names_lost_ns != 0 && policy->jitted_ns <= policy->names_lost_ns;
}

static bool wants_precompiled(const struct rundown_policy *policy) {
    return policy->complete_ns <= policy->names_lost_ns || policy->hopeful > 0;
}

/* Where the memory map cannot tell, a runtime that can list its assemblies alone proves that none is collectible. Of
 * any other, we can only say that it has loaded and unloaded none for a while. */
static bool events_show_none(const struct rundown_policy *policy, const struct collectible_watch *watch,
                             int64_t now_ns) {
    if (runtime_traits(watch->runtime_major)->chooses_rundown)
        return policy->complete_ns > policy->names_lost_ns && now_ns - policy->complete_ns < FRESH_LIST_NS;
    return watch->seen_ns == 0 && watch->watched_ns >= (watch->is_urgent ? URGENT_WATCH_NS : WATCH_NS);
}

struct rundown_request rundown_policy_request(const struct rundown_policy *policy,
                                              const struct collectible_watch *watch, int64_t now_ns) {
    struct rundown_request request = {JITTED_NOT_LISTED, .wants_precompiled = wants_precompiled(policy)};
    bool is_needed = rundown_policy_lacks_jitted(policy) || !runtime_traits(watch->runtime_major)->chooses_rundown;
    bool is_quiet = watch->seen_ns == 0 || now_ns - watch->seen_ns >= COLLECTIBLE_QUIET_NS;
    if (is_needed && watch->accepts_risk)
        request.jitted = JITTED_AT_ANY_RISK;
    else if (is_needed && is_quiet)
        request.jitted = events_show_none(policy, watch, now_ns) ? JITTED_UNLESS_MAP_WARNS : JITTED_IF_MAP_IS_CLEAR;
    /* Without a map, the list of assemblies is the proof for the next one. */
    request.wants_precompiled |= request.jitted == JITTED_IF_MAP_IS_CLEAR && !policy->has_map;
    return request;
}

void rundown_policy_see(void *context, uint64_t address, int64_t seen_ns, const struct symbol *symbol) {
    struct rundown_policy *policy = context;
    /* An answer that is not final may yet come from the assembly's file, which costs the process nothing. */
    bool may_be_precompiled =
        policy->has_map ? symbol->kind == SYMBOL_ASSEMBLY && symbol->final : symbol->kind == SYMBOL_UNMAPPED;
    uint64_t key = symbol->start != 0 ? symbol->start : address;
    if (!may_be_precompiled || map_find(&policy->hopeless, key) != NULL)
        return;
    if (seen_ns < policy->complete_ns)
        (void)map_insert_within(&policy->hopeless, key, MAX_HOPELESS);
    else
        policy->hopeful++;
}

void rundown_policy_lose_names(struct rundown_policy *policy, int64_t now_ns) {
    policy->names_lost_ns = now_ns;
}

bool rundown_policy_would_help(const struct rundown_policy *policy) {
    return rundown_policy_lacks_jitted(policy) || wants_precompiled(policy);
}

bool rundown_policy_is_due(const struct rundown_policy *policy, int64_t now_ns) {
    return rundown_policy_would_help(policy) && backoff_is_over(&policy->backoff, now_ns);
}

void rundown_policy_back_off(struct rundown_policy *policy, int runtime_major, int64_t now_ns) {
    struct backoff *backoff = &policy->backoff;
    bool is_repeat = backoff->until_ns != 0 && policy->complete_ns != 0;
    if (now_ns - backoff->until_ns > 4 * backoff->pause_ns) /* it has long been quiet */
        backoff->pause_ns /= 8;
    backoff_extend(backoff, now_ns, FIRST_BACK_OFF_NS, LONGEST_BACK_OFF_NS);
    if (is_repeat && !runtime_traits(runtime_major)->survives_session_churn)
        backoff->until_ns = now_ns + OLD_RUNTIME_BACK_OFF_NS;
}

void rundown_policy_free(struct rundown_policy *policy) {
    map_free(&policy->hopeless);
}
