/* Holds the lines of events with stacks back, from the first one with a frame that has no name yet, until names have
 * come. */
#ifndef DOTPROF_EVENTS_HOLD_H
#define DOTPROF_EVENTS_HOLD_H

#include "daemon/events/line.h"

/* The fields are private, but for `frames`, which is for a pipeline_tap. */
struct events_hold {
    struct events_line *line;
    void (*print)(void *context, bool is_whole); /* the line's text, for each event in order */
    void *context;
    struct frames frames;
    struct buffer held;
    int64_t since_ns;
};

void events_hold_init(struct events_hold *hold, struct events_line *line, void (*print)(void *context, bool is_whole),
                      void *context);
void events_hold_free(struct events_hold *hold);

void events_hold_offer(struct events_hold *hold, const struct event *event);

/* The time of the oldest event that is held; or 0. */
int64_t events_hold_since(const struct events_hold *hold);

/* Prints what is held, with the names that there are now. */
void events_hold_release(struct events_hold *hold);

#endif
