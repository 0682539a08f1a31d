/* Collections, pauses, heap sizes and bytes allocated, from the runtime's GC events at level 4. */
#ifndef DOTPROF_COLLECT_GC_STATS_H
#define DOTPROF_COLLECT_GC_STATS_H

#include <stdbool.h>
#include <stdint.h>

struct gc_summary;
struct runtime_payload;

struct gc_stats;

enum gc_cause { GC_CAUSE_SMALL, GC_CAUSE_LARGE, GC_CAUSE_INDUCED, GC_CAUSE_LOW_MEMORY, GC_CAUSE_OTHER, GC_CAUSE_COUNT };

struct gc_causes {
    int64_t collections[GC_CAUSE_COUNT];
    int64_t large_allocated_bytes;
};

/* NULL if memory ran out. Nothing is allocated afterwards. */
struct gc_stats *gc_stats_new(void);
void gc_stats_free(struct gc_stats *stats);

/* Takes any event of the runtime provider, in time order, and uses 1, 2, 3, 4, 7, 8, 9 and 204: an event id filter
 * must let all of these pass. Returns true if the event completed a figure. `change` then holds what it added, to be
 * given to gc_summary_append for each open window. */
bool gc_stats_feed(struct gc_stats *stats, uint32_t event_id, const struct runtime_payload *payload, int64_t time_ns,
                   uint64_t thread_id, struct gc_summary *change);

/* Whether the event is the one that a thread writes, with its stack, as it forces a collection. */
bool gc_event_is_induction(uint32_t event_id, const struct runtime_payload *payload);

/* Whether it is one of the four that stopping and resuming the application give. */
bool gc_event_is_of_pause(uint32_t event_id);

/* After lost events: forgets what was half seen, so that no pause spans the gap. The totals stay. */
void gc_stats_resync(struct gc_stats *stats);

/* Totals since the first event, and the latest heap sizes. Owned by `stats`. */
const struct gc_summary *gc_stats_totals(const struct gc_stats *stats);

/* Likewise, why the collections began. */
const struct gc_causes *gc_stats_causes(const struct gc_stats *stats);

/* Whether the application is stopped for a collection. The sampler's suspensions are not such pauses. */
bool gc_stats_paused(const struct gc_stats *stats);

#endif
