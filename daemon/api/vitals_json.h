/* Vitals, lives and requests as JSON. Each function returns a new reference, or NULL if memory ran out. */
#ifndef DOTPROF_API_VITALS_JSON_H
#define DOTPROF_API_VITALS_JSON_H

#include "daemon/profile/vitals_groups.h"

#include <jansson.h>

enum { VITALS_MAX_PROCESSES = 1000 }; /* in one report */

json_t *vitals_json_report(const struct vitals_report *report);
json_t *vitals_json_lives(const struct vitals_report *report); /* only its processes, without their series */
json_t *vitals_json_groups(const struct vitals_groups *groups);
json_t *vitals_json_latest(const struct vitals *vitals);

/* The rows of a set of series, which may be NULL. */
json_t *vitals_json_requests(const struct series_set *requests);
json_t *vitals_json_long_requests(const struct long_requests *requests);

#endif
