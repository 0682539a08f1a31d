/* Reads the runtime's three kinds of allocation event as one kind, with unbiased weights. */
#ifndef DOTPROF_COLLECT_ALLOCATION_EVENTS_H
#define DOTPROF_COLLECT_ALLOCATION_EVENTS_H

#include "daemon/collect/collector.h"

/* From the least to the most exact. A trace can hold several, which would count the same bytes again. */
enum allocation_events { ALLOCATION_TICKS, ALLOCATION_SAMPLES, ALLOCATION_OBJECTS };

struct allocation {
    enum allocation_events kind;
    struct raw_stack stack; /* ends in "new T" */
    uint64_t address;
    uint64_t size;  /* of this object; 0 if the runtime does not say */
    double objects; /* all that it stands for */
    double bytes;
};

/* All zeros is the start. */
struct allocation_reader {
    uint32_t source;
    enum allocation_events best; /* seen from that source */
    struct frame_table leaves;
    struct map leaves_by_type;
    uint64_t modules_unloaded; /* when the map was last emptied */
    uint64_t resets;
};

/* Takes any event of FEED_ALLOCATIONS. The result is borrowed from the event and the reader. */
bool allocation_read(struct allocation_reader *reader, struct collect_context *context, const struct event *event,
                     struct allocation *allocation);

size_t allocation_reader_bytes(const struct allocation_reader *reader);
void allocation_reader_free(struct allocation_reader *reader);

#endif
