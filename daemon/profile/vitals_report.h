/* What a stretch of history says of processes' lives, vitals and requests. A plain value. */
#ifndef DOTPROF_PROFILE_VITALS_REPORT_H
#define DOTPROF_PROFILE_VITALS_REPORT_H

#include "daemon/profile/life.h"
#include "daemon/profile/series.h"
#include "daemon/profile/vitals.h"

enum { VITAL_TREND_STEPS = 20 };

/* All zeros has no reading. */
struct vital_summary {
    size_t count;
    double min;
    double max;
    double last;
    int64_t max_at_ms;
    int64_t last_at_ms;
    double weighted_sum;
    double weight;
    uint32_t trend_known;           /* a bit for each step */
    float trend[VITAL_TREND_STEPS]; /* the largest reading in each equal part of the process's time */
};

/* Readings come in order of time. Their process's time is from `since_ms` to `until_ms`. */
void vital_summary_add(struct vital_summary *summary, struct series_point reading, int64_t since_ms, int64_t until_ms);

/* Each reading counts for the time since the one before. */
double vital_summary_mean(const struct vital_summary *summary);

struct process_vitals {
    struct process_life life;
    int64_t since_ns; /* the part of the range that its windows cover; both 0 if they cover none */
    int64_t until_ns;
    struct vital_summary summaries[VITAL_COUNT];
};

struct service_vitals {
    char name[sizeof((struct process_identity *)NULL)->service];
    struct process_vitals *processes; /* in the order in which they began */
    size_t process_count;
    size_t omitted; /* earlier ones, past the limit */
    size_t ended;   /* these two count the omitted ones too */
    size_t failed;
    struct series_set requests; /* of all its processes, for request_rows_of */
    int64_t requests_since_ns;  /* the range, or a wider one where they have been thinned */
    int64_t requests_until_ns;
    bool lacks_requests; /* some did not fit */
    bool lost_requests;  /* events were lost, so their counts are too low */
};

/* All zeros is an empty one. */
struct vitals_report {
    int64_t since_ns;
    int64_t until_ns;
    struct service_vitals *services;
    size_t service_count;
};

void vitals_report_free(struct vitals_report *report);

#endif
