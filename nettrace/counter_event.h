/* The event in which an EventSource gives one counter for one interval. */
#ifndef DOTPROF_NETTRACE_COUNTER_EVENT_H
#define DOTPROF_NETTRACE_COUNTER_EVENT_H

#include "nettrace/parser.h"

struct counter_event {
    char name[48]; /* "exception-count"; what is not ASCII is '?' */
    double value;  /* the mean, or for a rate what was added in the interval */
    int64_t interval_ns;
};

/* False for any other event. */
bool counter_event_decode(const struct nettrace_event *event, struct counter_event *counter);

#endif
