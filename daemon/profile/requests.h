/* Requests by route, and outbound calls by host, as series and as the rows that are made of them. Pure. */
#ifndef DOTPROF_PROFILE_REQUESTS_H
#define DOTPROF_PROFILE_REQUESTS_H

#include "daemon/profile/series.h"

/* Both have the labels "direction=in\tname=GET /orders/{id}", or "direction=out\tname=HOST".
 *
 * The first is a distribution: a point counts the requests whose time has that request_bucket, and the points below 0
 * are the tallies. The second has readings: the age of the oldest in flight, while that is REQUEST_LONG_NS or more. */
#define SERIES_REQUEST_TIMES "request_times"
#define SERIES_REQUEST_OLDEST "request_oldest_seconds"

/* Readings without labels: the runtime dropped so many events of requests then, so the counts are too low. */
#define SERIES_REQUEST_EVENTS_LOST "request_events_lost"

#define REQUEST_LONG_NS INT64_C(5000000000)

enum request_point {
    REQUEST_TALLY_ERRORS = -1,
    REQUEST_TALLY_ESTIMATED = -2,  /* of the count, what stands for the time between bursts */
    REQUEST_TALLY_UNFINISHED = -3, /* of the count, what outlasted its burst and is counted at its age by then */
    REQUEST_TALLY_NO_STATUS = -4,  /* of the count, what may have been an error without that being heard */
};

enum { REQUEST_NAME_SIZE = 160, REQUEST_LABELS_SIZE = REQUEST_NAME_SIZE + 24 };

/* Buckets are 7% wide, from 1 microsecond, so their middle is within 3.6% of any time in them. */
int request_bucket(int64_t duration_ns);
double request_bucket_ms(int bucket);

void request_labels(bool is_outbound, const char *name, char labels[REQUEST_LABELS_SIZE]);

/* How many requests came in, by a series of any kind: 0 unless it has inbound times. */
double request_series_inbound_count(const struct series *series);

struct request_row {
    const char *direction; /* "in" or "out" */
    const char *name;
    double count; /* this and the next four are whole numbers, unless some are estimated */
    double errors;
    double estimated;
    double unfinished;
    double no_status; /* if not 0, `errors` is a lower bound */
    double p50_ms;    /* these four are NAN if none has ended */
    double p90_ms;
    double p99_ms;
    double max_ms;
    double total_ms;
    double oldest_seconds; /* the greatest age of one in flight, if that was long; else 0 */
    int64_t oldest_at_ms;  /* when that was read */
};

struct request_rows {
    struct request_row *items; /* inbound first, then by the time that they took in all */
    size_t count;
};

/* The rows borrow their names from the set, and the caller frees `items`. False if out of memory. */
bool request_rows_of(const struct series_set *set, struct request_rows *rows);

/* Requests of one name that have been in flight for long. */
struct long_requests {
    size_t count;
    struct long_request {
        bool is_outbound;
        char name[REQUEST_NAME_SIZE];
        uint32_t count;
        int64_t oldest_ns; /* its age */
    } items[8];            /* the oldest first */
};

#endif
