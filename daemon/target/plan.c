#include "daemon/target/plan.h"

#include "base/macros.h"
#include "daemon/collect/collector.h"

#include <string.h>

#define GC_FEEDS (FEED_BIT(FEED_COLLECTIONS) | FEED_BIT(FEED_SURVIVAL))

enum { GC_JOIN_EVENT = 203 };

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

static struct session_spec make_spec(const struct plan_input *input, enum session_role role, unsigned feeds) {
    struct session_spec spec = {role, feeds, 0};
    if (has(spec, FEED_ALLOCATIONS) && input->every_allocation)
        spec.variants |= VARIANT_EVERY_ALLOCATION;
    else if (has(spec, FEED_ALLOCATIONS) && input->runtime_major >= 10 && !input->prefers_ticks)
        spec.variants |= VARIANT_ALLOCATION_SAMPLING;
    if (has(spec, FEED_LOCKS) && input->runtime_major >= 9 && input->wait_handles)
        spec.variants |= VARIANT_WAIT_HANDLES;
    return spec;
}

static bool has_ticks(struct session_spec spec) {
    return has(spec, FEED_ALLOCATIONS) &&
           (spec.variants & (VARIANT_ALLOCATION_SAMPLING | VARIANT_EVERY_ALLOCATION)) == 0;
}

struct plan plan_sessions(const struct plan_input *input) {
    struct plan plan = {0};
    if ((input->types | input->slice_types) == 0)
        return plan;
    unsigned wanted = plan_feeds(input->types, input->cpu_from_kernel) | FEED_BIT(FEED_COLLECTIONS);
    unsigned for_slices = plan_feeds(input->slice_types, input->cpu_from_kernel) & ~wanted;
    struct session_spec main = make_spec(input, ROLE_MAIN, wanted & ~input->limited_feeds);
    /* Names need level 5, at which the GC keyword brings ticks. From .NET 10 on, the id filter drops them. */
    bool needs_companion = input->runtime_major < 10 && !has_ticks(main);
    plan.sessions[plan.count++] = needs_companion ? make_spec(input, ROLE_MAIN, main.feeds & ~GC_FEEDS) : main;
    if (needs_companion)
        plan.sessions[plan.count++] = make_spec(input, ROLE_COMPANION, main.feeds & GC_FEEDS);
    if (for_slices != 0)
        plan.sessions[plan.count++] = make_spec(input, ROLE_SLICES, for_slices);
    if (input->activities)
        plan.sessions[plan.count++] = make_spec(input, ROLE_ACTIVITIES, 0);
    return plan;
}

struct session_spec plan_burst(const struct plan_input *input) {
    return make_spec(input, ROLE_BURST, input->limited_feeds);
}

bool session_spec_equals(struct session_spec a, struct session_spec b) {
    return a.role == b.role && a.feeds == b.feeds && a.variants == b.variants;
}

static uint64_t allocation_keywords(struct session_spec spec) {
    if ((spec.variants & VARIANT_EVERY_ALLOCATION) != 0) /* both rates at once switch throttling off */
        return RUNTIME_KEYWORD_OBJECT_ALLOCATION_HIGH | RUNTIME_KEYWORD_OBJECT_ALLOCATION_LOW | RUNTIME_KEYWORD_TYPE |
               RUNTIME_KEYWORD_TYPE_NAMES;
    return has_ticks(spec) ? RUNTIME_KEYWORD_GC : RUNTIME_KEYWORD_ALLOCATION_SAMPLING;
}

static uint64_t runtime_keywords(struct session_spec spec) {
    return (spec.role == ROLE_MAIN ? RUNTIME_KEYWORD_JIT | RUNTIME_KEYWORD_LOADER : 0) |
           (has(spec, FEED_ALLOCATIONS) ? allocation_keywords(spec) : 0) |
           (has(spec, FEED_EXCEPTIONS) ? RUNTIME_KEYWORD_EXCEPTION : 0) |
           (has(spec, FEED_LOCKS) ? RUNTIME_KEYWORD_CONTENTION : 0) |
           ((spec.variants & VARIANT_WAIT_HANDLES) != 0 ? RUNTIME_KEYWORD_WAIT_HANDLE : 0) |
           (has(spec, FEED_COLLECTIONS) ? RUNTIME_KEYWORD_GC : 0) |
           (has(spec, FEED_SURVIVAL) ? RUNTIME_KEYWORD_SURVIVAL : 0);
}

static uint32_t runtime_level(struct session_spec spec) {
    if (spec.role == ROLE_MAIN || has_ticks(spec) || (spec.variants & VARIANT_WAIT_HANDLES) != 0)
        return RUNTIME_LEVEL_VERBOSE;
    return RUNTIME_LEVEL_INFORMATIONAL;
}

static size_t list_event_ids(struct session_spec spec, uint32_t *ids) {
    static const uint32_t name_events[] = {RUNTIME_EVENT_METHOD_LOAD_VERBOSE, RUNTIME_EVENT_METHOD_UNLOAD_VERBOSE,
                                           RUNTIME_EVENT_METHOD_UNLOAD, RUNTIME_EVENT_MODULE_LOAD,
                                           RUNTIME_EVENT_MODULE_UNLOAD};
    size_t listed = feed_event_ids(spec.feeds, ids);
    size_t count = 0;
    for (size_t i = 0; i < listed; i++)
        if (ids[i] != RUNTIME_EVENT_ALLOCATION_TICK || has_ticks(spec))
            ids[count++] = ids[i];
    /* At each collection, the collector works out its own level from whether this event is on. Ticks need level 5. */
    if (has_ticks(spec))
        ids[count++] = GC_JOIN_EVENT;
    if (spec.role != ROLE_MAIN)
        return count;
    memcpy(ids + count, name_events, sizeof name_events);
    return count + ARRAY_LENGTH(name_events);
}

void plan_providers(struct session_spec spec, int runtime_major, struct session_providers *out) {
    out->count = 0;
    if (runtime_keywords(spec) != 0)
        out->providers[out->count++] = (struct ipc_provider){
            .name = NETTRACE_RUNTIME_PROVIDER,
            .keywords = runtime_keywords(spec),
            .level = runtime_level(spec),
            .filter = runtime_major >= 10 ? IPC_FILTER_ONLY : IPC_FILTER_NONE,
            .event_ids = out->event_ids,
            .event_id_count = list_event_ids(spec, out->event_ids),
        };
    if (has(spec, FEED_SAMPLER))
        out->providers[out->count++] =
            (struct ipc_provider){.name = NETTRACE_SAMPLER_PROVIDER, .level = RUNTIME_LEVEL_INFORMATIONAL};
    if (out->count == 0) /* a rundown: a session needs a provider, and this one costs nothing */
        out->providers[out->count++] =
            (struct ipc_provider){.name = NETTRACE_EVENTPIPE_PROVIDER, .level = RUNTIME_LEVEL_INFORMATIONAL};
}
