/* Merges the sources of one process in time order, in bounded memory. Order matters because the addresses of code
 * and of objects are both reused. It does no I/O and reads no clock. */
#ifndef DOTPROF_COLLECT_MERGER_H
#define DOTPROF_COLLECT_MERGER_H

#include "daemon/collect/event.h"

/* Belongs to whoever adds it, who sets the first two; the other fields are the merger's. */
struct merger_source {
    int64_t settled_ns; /* a promise that no event older than this is still to come */
    bool lends_stacks;  /* a promise that a stack outlasts its event's delivery, so that it need not be copied */
    uint32_t id;        /* from 1, and never used again */
    size_t queued;      /* events not yet delivered */
    struct merger_record *last;
    struct merger_source *next;
};

/* Borrows the event. It must not call back into the merger. */
typedef void merger_deliver(void *context, const struct event *event);

/* Past `limit_bytes` of waiting events, the oldest are delivered early. NULL if out of memory. */
struct merger *merger_new(size_t limit_bytes, merger_deliver *deliver, void *context);

void merger_set_limit(struct merger *merger, size_t limit_bytes);

/* Drops what is queued. Remove every source first. */
void merger_free(struct merger *merger);

void merger_add_source(struct merger *merger, struct merger_source *source, int64_t settled_ns);

/* Any events that the source still has queued are delivered first, with all that are older. */
void merger_remove_source(struct merger *merger, struct merger_source *source);

/* Copies the event with its payload, stack and activity ids; the metadata must outlive its delivery. `source` may be
 * NULL for an event of the present moment. It cannot fail: without memory, everything is delivered at once. */
void merger_push(struct merger *merger, struct merger_source *source, const struct event *event);

/* Delivers what every source has settled, but nothing newer than `now_ns`. Returns the time reached. */
int64_t merger_advance(struct merger *merger, int64_t now_ns);

/* Delivers everything. */
void merger_flush(struct merger *merger);

bool merger_is_empty(const struct merger *merger);
size_t merger_bytes(const struct merger *merger);

#endif
