/* Follows sampled objects through collections, to tell which are still alive and where they were allocated. */
#ifndef DOTPROF_COLLECT_HEAP_TRACKER_H
#define DOTPROF_COLLECT_HEAP_TRACKER_H

#include "daemon/collect/heap_objects.h"

struct error;
struct runtime_payload;

struct heap_tracker;

/* Holds at most `limit` objects; past that they are thinned at random, from `seed`, with unbiased weights.
 * NULL if memory ran out. */
struct heap_tracker *heap_tracker_new(size_t limit, uint64_t seed);
void heap_tracker_free(struct heap_tracker *tracker);

/* Starts to follow a new object. Calls to this and to heap_tracker_feed must come in time order.
 * 0, or -ENOMEM, and the object is not followed. */
int heap_tracker_track(struct heap_tracker *tracker, const struct heap_sample *sample, struct error *err);

/* Whether an event is the start, the end or a range of a collection: out of order, it would corrupt the tracker. */
bool heap_tracker_needs_in_order(uint32_t event_id);

/* Takes any event of the runtime provider, and needs those above, 7 and 9.
 * Where they show that a collection was missed, the tracker starts afresh. 0, or -ENOMEM, after which it has too. */
int heap_tracker_feed(struct heap_tracker *tracker, uint32_t event_id, const struct runtime_payload *payload,
                      struct error *err);

/* Starts afresh. Needed after lost events: a move may be among them, so no address can be trusted. */
void heap_tracker_reset(struct heap_tracker *tracker);

/* How often the tracker has started afresh, when told to or by itself. */
uint64_t heap_tracker_resets(const struct heap_tracker *tracker);

/* Returns 0 to go on, or -errno to stop the visit. */
typedef int heap_sample_visitor(void *context, const struct heap_sample *sample);

/* Visits the objects that have survived a collection of their generation and have not been seen to die.
 * A collection in progress has no effect yet. Returns what stopped the visit, or 0. */
int heap_tracker_visit_survivors(const struct heap_tracker *tracker, heap_sample_visitor *visit, void *context);

/* Replaces the stack id of every object, survivor or not: for moving the stacks in use to a fresh table. */
void heap_tracker_renumber(struct heap_tracker *tracker, uint32_t (*renumber)(void *context, uint32_t stack),
                           void *context);

/* Objects followed, survivors or not. */
size_t heap_tracker_count(const struct heap_tracker *tracker);
size_t heap_tracker_memory_bytes(const struct heap_tracker *tracker);

#endif
