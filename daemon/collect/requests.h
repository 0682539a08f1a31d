/* Follows requests and outbound calls from their start to their end, into the series of the windows. No I/O. */
#ifndef DOTPROF_COLLECT_REQUESTS_H
#define DOTPROF_COLLECT_REQUESTS_H

#include "daemon/collect/collector.h"
#include "daemon/profile/requests.h"

#define REQUEST_FEEDS (FEED_BIT(FEED_REQUESTS) | FEED_BIT(FEED_REQUEST_DETAILS) | FEED_BIT(FEED_REQUEST_COUNTERS))

/* What the choice of sessions goes by. A time is that of the latest such event, or 0. */
struct request_signs {
    int64_t inbound_ns;
    int64_t without_id_ns; /* a request began without one: FEED_ACTIVITY_IDS is needed */
    int64_t details_ns;
    int64_t without_details_ns; /* a request ended without its status, although that was listened for */
    int64_t burst_ns;           /* the start of the burst under way */
    int64_t counted_ns;
    double counted_per_second; /* inbound requests, as the process counted them then */
};

/* NULL if out of memory. */
struct requests *requests_new(void);
void requests_free(struct requests *requests);
size_t requests_bytes(const struct requests *requests);

/* Takes the events of REQUEST_FEEDS. */
void requests_feed(struct requests *requests, struct collect_context *context, enum feed feed,
                   const struct event *event);

/* Call it after the feeds' sources or limits have changed. */
void requests_follow_feeds(struct requests *requests, struct collect_context *context, int64_t time_ns);

/* Events of FEED_REQUESTS were lost, so what seems to be in flight may have ended. */
void requests_lose(struct requests *requests);

/* Call it before a window opens or closes. */
void requests_reach_edge(struct requests *requests, struct collect_context *context, int64_t time_ns);

/* The name of the inbound request under which a thread wrote the event, which lasts as long as `requests`; or NULL. */
const char *requests_route_of(struct requests *requests, const struct event *event);

/* A burst that ends before this has passed is not used. It holds for the burst under way too. */
void requests_set_cohort(struct requests *requests, int64_t length_ns);

/* Whether a request that began in the first part of the burst, or before it, is still in flight. */
bool requests_cohort_is_open(const struct requests *requests);

const struct request_signs *requests_signs(const struct requests *requests);

/* As last seen: between bursts, at the end of the latest. */
void requests_list_long(struct requests *requests, int64_t time_ns, struct long_requests *list);

#endif
