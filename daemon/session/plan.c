#include "daemon/session/plan.h"

#include "base/macros.h"
#include "base/runtime_traits.h"
#include "daemon/collect/collector.h"

#include <string.h>

#define GC_FEEDS (FEED_BIT(FEED_COLLECTIONS) | FEED_BIT(FEED_SURVIVAL))

unsigned plan_feeds(unsigned types, bool cpu_from_kernel) {
    unsigned feeds = types != 0 ? FEED_BIT(FEED_COLLECTIONS) : 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if ((types & PROFILE_BIT(type)) != 0 && !(type == PROFILE_CPU && cpu_from_kernel))
            feeds |= collector_for(type)->feeds;
    return feeds & ~FEED_BIT(FEED_KERNEL);
}

static bool has(struct session_spec spec, enum feed feed) {
    return (spec.feeds & FEED_BIT(feed)) != 0;
}

static unsigned allocation_variant(const struct plan_input *input) {
    if (input->every_allocation)
        return VARIANT_EVERY_ALLOCATION;
    bool samples = runtime_traits(input->runtime_major)->samples_allocations && !input->prefers_ticks;
    return samples ? VARIANT_ALLOCATION_SAMPLING : VARIANT_ALLOCATION_TICKS;
}

static struct session_spec make_spec(const struct plan_input *input, enum session_role role, unsigned feeds) {
    struct session_spec spec = {role, feeds, 0};
    if (has(spec, FEED_ALLOCATIONS))
        spec.variants |= allocation_variant(input);
    if (has(spec, FEED_LOCKS) && runtime_traits(input->runtime_major)->reports_wait_handles && input->wait_handles)
        spec.variants |= VARIANT_WAIT_HANDLES;
    return spec;
}

static void add(struct plan *plan, const struct plan_input *input, enum session_role role, unsigned feeds) {
    plan->sessions[plan->count++] = make_spec(input, role, feeds);
}

static void plan_profiling(struct plan *plan, const struct plan_input *input) {
    unsigned wanted = plan_feeds(input->types, input->cpu_from_kernel) | FEED_BIT(FEED_COLLECTIONS);
    unsigned for_slices = plan_feeds(input->slice_types, input->cpu_from_kernel) & ~wanted;
    struct session_spec main = make_spec(input, ROLE_MAIN, wanted & ~input->limited_feeds);
    for_slices |= input->takes_stacks ? FEED_BIT(FEED_SAMPLER) & ~main.feeds : 0;
    /* Names need level 5, at which the GC keyword brings ticks, unless the id filter can drop them. */
    bool needs_companion =
        !runtime_traits(input->runtime_major)->filters_events && (main.variants & VARIANT_ALLOCATION_TICKS) == 0;
    add(plan, input, ROLE_MAIN, needs_companion ? main.feeds & ~GC_FEEDS : main.feeds);
    if (needs_companion)
        add(plan, input, ROLE_COMPANION, main.feeds & GC_FEEDS);
    if (for_slices != 0)
        add(plan, input, ROLE_SLICES, for_slices);
    if (input->activities)
        add(plan, input, ROLE_ACTIVITIES, FEED_BIT(FEED_ACTIVITIES));
}

static void plan_vitals(struct plan *plan, const struct plan_input *input, bool profiles) {
    unsigned feeds = input->request_feeds & FEED_BIT(FEED_REQUEST_COUNTERS);
    if (input->vitals || (input->counters && profiles))
        feeds |= FEED_BIT(FEED_COUNTERS);
    if (input->vitals && !profiles)
        feeds |= FEED_BIT(FEED_COLLECTIONS);
    if (input->vitals && runtime_traits(input->runtime_major)->filters_events)
        feeds |= FEED_BIT(FEED_THREAD_POOL);
    if (feeds != 0 && (input->limited_feeds & FEED_BIT(FEED_COUNTERS)) == 0)
        add(plan, input, ROLE_COUNTERS, feeds);
    if (input->pool_events && (feeds & FEED_BIT(FEED_THREAD_POOL)) == 0)
        add(plan, input, ROLE_POOL, FEED_BIT(FEED_THREAD_POOL));
}

static void plan_requests(struct plan *plan, const struct plan_input *input) {
    if ((input->request_feeds & FEED_BIT(FEED_ACTIVITY_IDS)) != 0)
        add(plan, input, ROLE_IDS, FEED_BIT(FEED_ACTIVITY_IDS));
    if ((input->request_feeds & FEED_BIT(FEED_REQUEST_DETAILS)) != 0)
        add(plan, input, ROLE_DETAILS, FEED_BIT(FEED_REQUEST_DETAILS));
    if ((input->request_feeds & FEED_BIT(FEED_REQUESTS)) != 0)
        add(plan, input, ROLE_REQUESTS, FEED_BIT(FEED_REQUESTS));
}

struct plan plan_sessions(const struct plan_input *input) {
    struct plan plan = {0};
    bool profiles = (input->types | input->slice_types) != 0;
    if (profiles)
        plan_profiling(&plan, input);
    else if (input->events && input->events_have_stacks)
        add(&plan, input, ROLE_MAIN, 0);
    plan_vitals(&plan, input, profiles);
    plan_requests(&plan, input);
    if (input->events)
        add(&plan, input, ROLE_EVENTS, 0);
    return plan;
}

struct session_spec plan_burst(const struct plan_input *input) {
    return make_spec(input, ROLE_BURST, input->limited_feeds & feeds_with_bursts() & ~FEED_BIT(FEED_REQUESTS));
}

bool session_spec_equals(struct session_spec a, struct session_spec b) {
    return a.role == b.role && a.feeds == b.feeds && a.variants == b.variants;
}

/* The table of feeds has too few providers and ids to fill the room. */
static void add_request(struct session_providers *out, const struct feed_request *request, bool filters) {
    size_t index = 0;
    while (index < out->count && strcmp(out->providers[index].name, request->provider) != 0)
        index++;
    struct ipc_provider *provider = &out->providers[index];
    if (index == out->count)
        out->providers[out->count++] =
            (struct ipc_provider){request->provider, .filter = filters ? IPC_FILTER_ONLY : IPC_FILTER_NONE,
                                  .event_ids = out->event_ids[index]};
    provider->keywords |= request->keywords;
    provider->level = MAX(provider->level, request->level);
    if (request->arguments != NULL)
        provider->arguments = request->arguments;
    if (request->event_id_count == 0)
        provider->filter = IPC_FILTER_NONE;
    for (size_t i = 0; i < request->event_id_count; i++)
        out->event_ids[index][provider->event_id_count++] = request->event_ids[i];
    if (request->switch_id != 0)
        out->event_ids[index][provider->event_id_count++] = request->switch_id;
}

void plan_providers(struct session_spec spec, int runtime_major, struct session_providers *out) {
    out->count = 0;
    spec.feeds |= spec.role == ROLE_MAIN ? FEED_BIT(FEED_NAMES) : 0;
    spec.variants |= runtime_traits(runtime_major)->numbers_lock_owners ? VARIANT_THREAD_NUMBERS : 0;
    for (enum feed feed = 0; feed < FEED_COUNT; feed++) {
        for (size_t i = 0; i < FEED_MAX_REQUESTS && has(spec, feed); i++) {
            const struct feed_request *request = &feed_info(feed)->requests[i];
            if (request->provider != NULL && (request->variant & ~spec.variants) == 0)
                add_request(out, request, runtime_traits(runtime_major)->filters_events);
        }
    }
    /* A session needs a provider, and these two cost nothing. */
    if (spec.role == ROLE_RUNDOWN)
        add_request(out, &(struct feed_request){0, NETTRACE_EVENTPIPE_PROVIDER, .level = RUNTIME_LEVEL_INFORMATIONAL},
                    false);
    if (spec.role == ROLE_RESET)
        add_request(out, &(struct feed_request){0, NETTRACE_RUNTIME_PROVIDER, .level = FEED_LEAST_LEVEL}, false);
}
