/* A feed is a group of events that is switched on, paid for and lost together. A new one is a name here and a row in
 * feed_table.c, which says how to ask for it and what it costs. */
#ifndef DOTPROF_COLLECT_FEED_TABLE_H
#define DOTPROF_COLLECT_FEED_TABLE_H

#include "nettrace/metadata.h"

#include <stdbool.h>
#include <stddef.h>

enum feed {
    FEED_SAMPLER, /* the runtime's */
    FEED_KERNEL,
    FEED_ALLOCATIONS,
    FEED_EXCEPTIONS,
    FEED_LOCKS,
    FEED_COLLECTIONS,
    FEED_SURVIVAL,
    FEED_NAMES,
    FEED_COUNTERS,
    FEED_REQUEST_COUNTERS, /* ASP.NET Core's */
    FEED_THREAD_POOL,
    FEED_AWAITS,
    FEED_REQUESTS,
    FEED_REQUEST_DETAILS, /* their routes and statuses; see daemon/target/request_feeds.h before asking for it */
    FEED_ACTIVITY_IDS,    /* no event: makes the runtime give each request an id, from then until it exits */
    FEED_ACTIVITIES,
    FEED_COUNT,
    FEED_NONE = FEED_COUNT,
};

/* A set of feeds is an unsigned mask of these bits. */
#define FEED_BIT(feed) (1U << (feed))
#define FEED_ALL (FEED_BIT(FEED_COUNT) - 1)

/* These name providers that have counters. A provider has one interval for all listeners, the shortest asked for since
 * it last had none, and dotnet-monitor drops counters that do not come at its own 5 s. So ours must not be shorter. */
#define FEEDS_WITH_COUNTERS (FEED_BIT(FEED_COUNTERS) | FEED_BIT(FEED_REQUEST_COUNTERS) | FEED_BIT(FEED_REQUESTS))
#define FEED_COUNTER_SECONDS 5

/* How a feed is asked for, where there is a choice. */
enum feed_variant {
    VARIANT_ALLOCATION_TICKS = 1 << 0,
    VARIANT_ALLOCATION_SAMPLING = 1 << 1,
    VARIANT_EVERY_ALLOCATION = 1 << 2,
    VARIANT_WAIT_HANDLES = 1 << 3,
    VARIANT_UNASKED = 1 << 4, /* never chosen: events that come along where ids cannot be filtered, and cost as much */
    VARIANT_THREAD_NUMBERS = 1 << 5,
};

struct feed_request {
    unsigned variant;     /* that it is for; 0 for all */
    const char *provider; /* NULL in an unused place */
    uint64_t keywords;
    uint32_t level;
    const uint32_t *event_ids; /* none means all that the keywords bring */
    size_t event_id_count;
    const char *arguments;
    uint32_t switch_id;     /* an event that must pass the id filter too, because the runtime looks at it; or 0 */
    const char *event_name; /* of the only event that is the feed's, where its id varies; or NULL */
};

enum { FEED_MAX_REQUESTS = 3 };
enum { FEED_LEAST_LEVEL = 1 }; /* the runtime takes 0 to mean all */

struct feed_info {
    double event_seconds; /* that the process pays for one, without its stack */
    double frame_seconds; /* more, for each frame of its stack */
    bool allows_bursts;
    bool comes_from_any_thread; /* so each thread that writes one needs a buffer */
    struct feed_request requests[FEED_MAX_REQUESTS];
};

const struct feed_info *feed_info(enum feed feed);

unsigned feeds_with_bursts(void);
unsigned feeds_from_any_thread(void);

/* Finds an event's feed quickly. */
struct feed_index {
    uint8_t of_runtime_event[512];
};

void feed_index_init(struct feed_index *index);
enum feed feed_index_search(const struct nettrace_metadata *metadata);

static inline enum feed feed_of(const struct feed_index *index, const struct nettrace_metadata *metadata) {
    if (metadata->provider == NETTRACE_PROVIDER_RUNTIME && metadata->id < sizeof index->of_runtime_event)
        return index->of_runtime_event[metadata->id];
    if (metadata->provider == NETTRACE_PROVIDER_SAMPLER && metadata->id == 0)
        return FEED_SAMPLER;
    return metadata->provider == NETTRACE_PROVIDER_RUNDOWN ? FEED_NONE : feed_index_search(metadata);
}

#endif
