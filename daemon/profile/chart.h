/* One process's vitals and requests over time, on one grid, for the rules that look for what went wrong. A plain value.
 */
#ifndef DOTPROF_PROFILE_CHART_H
#define DOTPROF_PROFILE_CHART_H

#include "daemon/profile/requests.h"
#include "daemon/profile/vitals.h"

/* A channel is a vital, or one of these. */
enum {
    CHART_LOCK_WAITERS = VITAL_COUNT, /* threads that wait for a lock, on average */
    CHART_CPU_PER_REQUEST,            /* in seconds */
    CHART_OUTSIDE_HEAP,               /* resident bytes less the GC's; may be negative */
    CHART_CHANNELS,
};

/* NAN is no reading, which fails every comparison. */
struct readings {
    float values[CHART_CHANNELS];
};

struct readings readings_none(void);

/* Fills the channels that follow from others. */
void readings_derive(struct readings *readings);

struct readings readings_of_vitals(const struct vitals *vitals);

/* The requests of one route, or the calls to one host, in a stretch of time. */
struct route_span {
    int64_t since_ms;
    int64_t until_ms;
    uint32_t route;
    float count, unfinished;
    float p50_ms, p90_ms, max_ms, total_ms;
};

struct route_age {
    int64_t at_ms;
    uint32_t route;
    float seconds; /* of the oldest in flight */
};

struct chart_route {
    char name[REQUEST_NAME_SIZE];
    bool is_outbound;
};

enum { CHART_MAX_STEPS = 200000, CHART_MAX_ROUTES = 512, CHART_MAX_SPANS = 400000 };

struct chart {
    int64_t start_ms; /* Unix time */
    int64_t step_ms;
    size_t count;
    struct readings *steps;
    int64_t read_ms[CHART_CHANNELS]; /* of the latest reading */
    struct chart_route *routes;
    size_t route_count, route_capacity;
    struct route_span *spans; /* this and the next are in order of time */
    size_t span_count, span_capacity;
    struct route_age *ages;
    size_t age_count, age_capacity;
};

/* The steps from `first` up to, but without, `end`. */
struct stretch {
    size_t first;
    size_t end;
};

/* A time that has too many steps gets longer ones. False if out of memory; close it in either case. */
bool chart_open(struct chart *chart, int64_t since_ms, int64_t until_ms, int64_t step_ms);
void chart_close(struct chart *chart);

/* Readings come in order of time. Each holds for the time since the one before, unless one is missing between them. */
void chart_add_reading(struct chart *chart, int channel, struct series_point reading);
void chart_fill(struct chart *chart, int channel, int64_t since_ms, int64_t until_ms, double value);

/* `set` has the requests or the ages of that time. What is past a limit is left out. False if out of memory. */
bool chart_add_requests(struct chart *chart, const struct series_set *set, int64_t since_ms, int64_t until_ms);

struct route_span route_span_of(const struct request_row *row);

static inline int64_t chart_time_ms(const struct chart *chart, size_t step) {
    return chart->start_ms + (int64_t)step * chart->step_ms;
}

/* The steps that the time touches. */
struct stretch chart_stretch(const struct chart *chart, int64_t since_ms, int64_t until_ms);

/* Each is NAN without a reading. */
double chart_mean(const struct chart *chart, struct stretch stretch, int channel);
double chart_max(const struct chart *chart, struct stretch stretch, int channel);
double chart_min(const struct chart *chart, struct stretch stretch, int channel);

#endif
