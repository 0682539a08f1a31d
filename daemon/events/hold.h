/* Precompiled methods announce themselves only in a rundown. This holds events back, from the first one with a frame
 * that has no name, until a rundown has been read. */
#ifndef DOTPROF_EVENTS_HOLD_H
#define DOTPROF_EVENTS_HOLD_H

#include "base/map.h"
#include "daemon/collect/code_events.h"
#include "daemon/collect/merger.h"

/* Start with the first three set and the rest zero. */
struct events_hold {
    const struct code_events *code;
    merger_deliver *print; /* gets every event that is offered, in order */
    void *context;
    bool rundown_possible; /* the owner's to set: while it is false, nothing new is held */

    struct merger *held; /* NULL unless a rundown is wanted */
    bool releasing;
    struct map nameless; /* addresses that a later rundown did not name */
};

void events_hold_offer(struct events_hold *hold, const struct event *event);

/* Offers the held events again, with what is known now. */
void events_hold_release(struct events_hold *hold);

/* Prints whatever is held, and frees the hold's memory. */
void events_hold_finish(struct events_hold *hold);

#endif
