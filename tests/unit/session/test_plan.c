#include "base/profile_type.h"
#include "daemon/session/plan.h"
#include "nettrace/runtime_events.h"
#include "tests/unit/support/suite.h"

#include <string.h>

static bool passes(const struct ipc_provider *provider, uint32_t event_id) {
    bool listed = false;
    for (size_t i = 0; i < provider->event_id_count; i++)
        listed |= provider->event_ids[i] == event_id;
    return listed || provider->filter == IPC_FILTER_NONE;
}

/* Whether a session makes the process pay for allocation ticks. */
static bool brings_ticks(struct session_spec spec, int major) {
    struct session_providers out;
    plan_providers(spec, major, &out);
    bool brings = false;
    for (const struct ipc_provider *provider = out.providers; provider < out.providers + out.count; provider++)
        brings |= strcmp(provider->name, NETTRACE_RUNTIME_PROVIDER) == 0 &&
                  (provider->keywords & RUNTIME_KEYWORD_GC) != 0 && provider->level == RUNTIME_LEVEL_VERBOSE &&
                  passes(provider, RUNTIME_EVENT_ALLOCATION_TICK);
    return brings;
}

static void check_plan(const struct plan_input *input) {
    struct plan plan = plan_sessions(input);
    unsigned wanted = plan_feeds(input->types, input->cpu_from_kernel) & ~input->limited_feeds;
    unsigned carried = 0;
    bool ticks = false;
    for (size_t i = 0; i < plan.count; i++) {
        ck_assert_uint_eq(carried & plan.sessions[i].feeds, 0);
        carried |= plan.sessions[i].feeds;
        ticks |= brings_ticks(plan.sessions[i], input->runtime_major);
        if ((plan.sessions[i].feeds & FEED_BIT(FEED_SURVIVAL)) != 0) /* lost together, and in one order */
            ck_assert_uint_ne(plan.sessions[i].feeds & FEED_BIT(FEED_COLLECTIONS), 0);
    }
    ck_assert_uint_eq(carried, wanted);
    ck_assert_int_eq(plan.count == 0, input->types == 0);
    ck_assert_int_eq(ticks,
                     (wanted & FEED_BIT(FEED_ALLOCATIONS)) != 0 && (input->runtime_major < 10 || input->prefers_ticks));
}

START_TEST(each_feed_has_one_session_and_ticks_come_only_when_wanted) {
    static const int majors[] = {0, 6, 8, 9, 10};
    for (size_t i = 0; i < ARRAY_LENGTH(majors); i++)
        for (unsigned types = 0; types < 1U << PROFILE_TYPE_COUNT; types++)
            for (unsigned choices = 0; choices < 16; choices++)
                check_plan(&(struct plan_input){.runtime_major = majors[i],
                                                .types = types,
                                                .limited_feeds = choices & 1 ? FEED_BIT(FEED_ALLOCATIONS) : 0,
                                                .prefers_ticks = choices & 2,
                                                .wait_handles = choices & 4,
                                                .cpu_from_kernel = choices & 8});
}
END_TEST

TEST_MAIN(each_feed_has_one_session_and_ticks_come_only_when_wanted)
