#include "daemon/session/rundown_policy.h"

#include "base/clock.h"
#include "base/macros.h"

#define FIRST_BACK_OFF_NS (2 * NS_PER_SECOND)
#define LONGEST_BACK_OFF_NS (5 * NS_PER_MINUTE)
#define OLD_RUNTIME_BACK_OFF_NS NS_PER_HOUR /* some leak or crash when sessions are cycled */

enum { MAX_HOPELESS = 16384 };

void rundown_policy_begin_survey(struct rundown_policy *policy, int64_t complete_ns, bool has_map) {
    policy->has_map = has_map;
    policy->complete_ns = complete_ns;
    policy->hopeful = 0;
}

static bool lacks_load_events(const struct rundown_policy *policy) {
    return policy->complete_ns <= policy->names_lost_ns;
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
    return lacks_load_events(policy) || policy->hopeful > 0;
}

bool rundown_policy_is_due(const struct rundown_policy *policy, int64_t now_ns) {
    return rundown_policy_would_help(policy) && now_ns >= policy->not_before_ns;
}

void rundown_policy_back_off(struct rundown_policy *policy, int runtime_major, int64_t now_ns) {
    bool was_long_quiet = now_ns - policy->not_before_ns > 4 * policy->back_off_ns;
    policy->back_off_ns = CLAMP(was_long_quiet ? policy->back_off_ns / 4 : 2 * policy->back_off_ns, FIRST_BACK_OFF_NS,
                                LONGEST_BACK_OFF_NS);
    bool is_repeat = policy->not_before_ns != 0 && policy->complete_ns != 0;
    policy->not_before_ns = now_ns + (runtime_major < 8 && is_repeat ? OLD_RUNTIME_BACK_OFF_NS : policy->back_off_ns);
}

void rundown_policy_free(struct rundown_policy *policy) {
    map_free(&policy->hopeless);
}
