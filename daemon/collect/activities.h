/* Follows start/stop activities, such as requests, across `await` and threads, and tells which one an event ran under.
 * Pure. Past its limits, or without memory, events go under a shared name or under none. */
#ifndef DOTPROF_COLLECT_ACTIVITIES_H
#define DOTPROF_COLLECT_ACTIVITIES_H

#include "daemon/collect/event.h"

/* Keys run from 1 to ACTIVITY_KEY_LIMIT - 1, and keep their names until activities_free. */
enum { ACTIVITY_NONE = 0, ACTIVITY_KEY_LIMIT = 1024 };

/* What to tell the user before FEED_ACTIVITIES is switched on. */
extern const char activity_cost_warning[];

/* NULL if out of memory. */
struct activities *activities_new(void);
void activities_free(struct activities *activities);

/* Whether it needs these events beyond those that the profile needs anyway. */
bool activities_wants(const struct nettrace_metadata *metadata);

/* Takes any event, in time order. */
void activities_feed(struct activities *activities, const struct event *event);

/* The key of the activity that the event just fed ran under: a sample of either source, or any thread's own event. */
uint32_t activities_of(const struct activities *activities, const struct event *event);

/* The label of a key: "GET /orders/{id}", or "GET /orders/{id} > Checkout" for one activity within another. */
const char *activities_name(const struct activities *activities, uint32_t key);

/* A fixed sentence for the profile if no activity was seen or a limit was reached; otherwise NULL. */
const char *activities_note(const struct activities *activities);

#endif
