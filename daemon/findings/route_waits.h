/* Where the requests of a route wait, from what captures have recorded. */
#ifndef DOTPROF_FINDINGS_ROUTE_WAITS_H
#define DOTPROF_FINDINGS_ROUTE_WAITS_H

#include "daemon/findings/blocking.h"
#include "daemon/findings/exam.h"

struct route_wait {
    struct site site;   /* none if it was not seen */
    bool is_await;      /* else it blocks a thread */
    bool lacks_route;   /* it is where most requests wait whose route is not known */
    bool may_be_unseen; /* the runtime has runtime async, whose awaits send no events */
    enum blocking blocking;
    double at_once;       /* requests there, on average */
    struct period period; /* of the profile that shows it */
};

/* A place counts if `least_at_once` requests wait there. */
struct route_wait route_wait_find(struct exam *exam, const char *route, struct period period, double least_at_once);

/* Adds it to the summary and the evidence, with its site and its profile. */
void route_wait_tell(const struct route_wait *wait, struct finding *finding);

#endif
