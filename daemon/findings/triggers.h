/* When a process's symptoms call for a capture. Pure: it is shown what is seen, with the monotonic time. */
#ifndef DOTPROF_FINDINGS_TRIGGERS_H
#define DOTPROF_FINDINGS_TRIGGERS_H

#include "base/backoff.h"
#include "daemon/findings/symptoms.h"

#define TRIGGERS_STEP_NS NS_PER_SECOND /* from one triggers_see_vitals to the next */

enum trigger { TRIGGER_STARVATION, TRIGGER_REQUESTS, TRIGGER_LOCK_WAIT, TRIGGER_COUNT };

/* The fields are private. */
struct triggers {
    const struct thresholds *thresholds;
    struct readings usual;
    struct alarm {
        int64_t seen_ns; /* 0 if never */
        struct backoff cool_down;
    } alarms[TRIGGER_COUNT];
    struct watched_route *routes;
    size_t route_count, route_capacity;
    struct {
        double floor_bytes; /* NAN before the first reading */
        int64_t floor_ns;
        int64_t above_ns; /* since when it has been well above the floor; or 0 */
        int64_t wanted_until_ns;
    } native;
};

/* The thresholds are borrowed, and may change. */
void triggers_init(struct triggers *triggers, const struct thresholds *thresholds);
void triggers_free(struct triggers *triggers);

void triggers_see_vitals(struct triggers *triggers, const struct readings *now, int64_t now_ns);

/* `series` is a closed window's. */
void triggers_see_requests(struct triggers *triggers, const struct series_set *series, int64_t now_ns);
void triggers_see_long_requests(struct triggers *triggers, const struct long_requests *requests, int64_t now_ns);
void triggers_see_lock_wait(struct triggers *triggers, int64_t longest_ns, int64_t now_ns);

struct capture_order {
    const char *reason; /* follows "because"; NULL if no capture is due */
    unsigned types;     /* beside every thread's stack */
};

/* Call it when a capture could start. What it gives counts as done. */
struct capture_order triggers_take(struct triggers *triggers, int64_t now_ns);

bool triggers_want_native(const struct triggers *triggers, int64_t now_ns);

#endif
