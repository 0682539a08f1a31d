#include "daemon/findings/triggers.h"

#include "base/buffer.h"
#include "base/profile_type.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* A symptom that lasts is captured ever more seldom. One that has been away for a while is new again. */
#define FIRST_COOL_DOWN_NS (30 * NS_PER_SECOND)
#define LONGEST_COOL_DOWN_NS (15 * NS_PER_MINUTE)
#define AWAY_NS (75 * NS_PER_SECOND) /* longer than two windows, which is how often slow routes are seen */
#define FRESH_NS (25 * NS_PER_SECOND)
#define LONG_LOCK_WAIT_NS (3 * NS_PER_SECOND)
#define NEW_NORM_NS NS_PER_HOUR /* a route that has been slower for so long is taken to be that way */
#define BRIEF_SHARE 0.1
#define RUNNING_SHARE 0.75
#define BUSY_CORES 0.4

#define WARM_UP_JIT 0.03
#define NATIVE_PROOF_NS (6 * NS_PER_SECOND) /* more than one reading */
#define NATIVE_SHORTEST_NS (10 * NS_PER_MINUTE)
#define NATIVE_LONGEST_NS (2 * NS_PER_HOUR)

enum { MAX_ROUTES = 512, MAX_LOOKS_WITHOUT_NORM = 2 };

static const struct capture_order ORDERS[TRIGGER_COUNT] = {
    [TRIGGER_STARVATION] = {"the thread pool grows or queues", PROFILE_BIT(PROFILE_WALL)},
    [TRIGGER_REQUESTS] = {"requests are slow or pile up", PROFILE_BIT(PROFILE_WALL) | PROFILE_BIT(PROFILE_AWAIT)},
    [TRIGGER_LOCK_WAIT] = {"a thread has long waited for a lock", 0},
};

struct watched_route {
    uint64_t name;
    struct route_norm norm;
    int64_t bad_since_ns; /* these two are of the latest time in which it was slow or stuck */
    int64_t bad_ns;
};

void triggers_init(struct triggers *triggers, const struct thresholds *thresholds) {
    *triggers = (struct triggers){thresholds, readings_none(), .native.floor_bytes = NAN};
}

void triggers_free(struct triggers *triggers) {
    free(triggers->routes);
}

static void sound(struct alarm *alarm, int64_t now_ns) {
    if (now_ns - alarm->seen_ns >= AWAY_NS)
        alarm->cool_down = (struct backoff){0};
    alarm->seen_ns = now_ns;
}

/* The JIT's memory is no leak, so the floor rises with it. A slow leak is watched for longer. */
static void watch_native(struct triggers *triggers, const struct readings *now, int64_t now_ns) {
    double bytes = now->values[CHART_OUTSIDE_HEAP];
    double least_bytes = (double)triggers->thresholds->leak_bytes / (triggers_want_native(triggers, now_ns) ? 4 : 2);
    if (isnan(bytes))
        return;
    bool is_above = bytes >= triggers->native.floor_bytes + least_bytes;
    if (!is_above || triggers->native.above_ns == 0)
        triggers->native.above_ns = is_above ? now_ns : 0;
    bool has_grown = is_above && now_ns - triggers->native.above_ns >= NATIVE_PROOF_NS;
    if (has_grown)
        triggers->native.wanted_until_ns =
            now_ns + CLAMP(2 * (now_ns - triggers->native.floor_ns), NATIVE_SHORTEST_NS, NATIVE_LONGEST_NS);
    if (has_grown || !(bytes > triggers->native.floor_bytes) || now->values[VITAL_JIT] > WARM_UP_JIT) {
        triggers->native.floor_bytes = bytes;
        triggers->native.floor_ns = now_ns;
    }
}

bool triggers_want_native(const struct triggers *triggers, int64_t now_ns) {
    return now_ns < triggers->native.wanted_until_ns;
}

/* Long work items make a queue too. But then the pool's threads run or wait for a core, which `cpu` shows already.
 * Where the process is short of cores and the pool adds no thread, the others are merely idle. */
static bool is_pool_running(const struct readings *now) {
    const float *values = now->values;
    bool lacks_cores = values[VITAL_CPU] >= BUSY_CORES && values[VITAL_CPU_WAIT] >= values[VITAL_CPU];
    return values[VITAL_CPU] + values[VITAL_CPU_WAIT] >= RUNNING_SHARE * values[VITAL_POOL_THREADS] ||
           (lacks_cores && !(values[VITAL_POOL_STARVATIONS] > 0));
}

void triggers_see_vitals(struct triggers *triggers, const struct readings *now, int64_t now_ns) {
    if (symptom_starvation(now, &triggers->usual, triggers->thresholds) && !is_pool_running(now))
        sound(&triggers->alarms[TRIGGER_STARVATION], now_ns);
    if (symptom_requests_pile_up(now, &triggers->usual, triggers->thresholds))
        sound(&triggers->alarms[TRIGGER_REQUESTS], now_ns);
    usual_learn(&triggers->usual, now, TRIGGERS_STEP_NS / NS_PER_MS);
    watch_native(triggers, now, now_ns);
}

/* NULL past the limit, or without memory. */
static struct watched_route *route_named(struct triggers *triggers, const char *name) {
    uint64_t hash = XXH3_64bits(name, strlen(name));
    for (size_t i = 0; i < triggers->route_count; i++)
        if (triggers->routes[i].name == hash)
            return &triggers->routes[i];
    if (triggers->route_count == MAX_ROUTES ||
        !ARRAY_RESERVE(triggers->routes, triggers->route_capacity, triggers->route_count + 1))
        return NULL;
    triggers->routes[triggers->route_count] = (struct watched_route){.name = hash};
    return &triggers->routes[triggers->route_count++];
}

/* A route that has always been slow, like a stream, gets a look or two. One that turns slow does not wait for the
 * cool-down of another. */
static void sound_for_route(struct triggers *triggers, struct watched_route *route, bool was_quicker, int64_t now_ns) {
    struct alarm *alarm = &triggers->alarms[TRIGGER_REQUESTS];
    if (route->bad_ns == 0 || (was_quicker && now_ns - route->bad_ns >= AWAY_NS)) {
        route->bad_since_ns = now_ns;
        alarm->cool_down = (struct backoff){0};
    }
    route->bad_ns = now_ns;
    int64_t bad_for_ns = now_ns - route->bad_since_ns;
    if (was_quicker || bad_for_ns < MAX_LOOKS_WITHOUT_NORM * FIRST_COOL_DOWN_NS)
        sound(alarm, now_ns);
    if (bad_for_ns >= NEW_NORM_NS)
        route->norm = (struct route_norm){0};
}

void triggers_see_requests(struct triggers *triggers, const struct series_set *series, int64_t now_ns) {
    struct request_rows rows;
    if (!request_rows_of(series, &rows))
        return;
    for (const struct request_row *row = rows.items; row < rows.items + rows.count; row++) {
        struct watched_route *route = strcmp(row->direction, "in") == 0 ? route_named(triggers, row->name) : NULL;
        struct route_span span = route_span_of(row);
        enum route_pace pace = route != NULL ? route_judge(&route->norm, &span, triggers->thresholds) : ROUTE_IS_USUAL;
        if (pace != ROUTE_IS_USUAL)
            sound_for_route(triggers, route, pace == ROUTE_IS_SLOWER, now_ns);
    }
    free(rows.items);
}

void triggers_see_long_requests(struct triggers *triggers, const struct long_requests *requests, int64_t now_ns) {
    for (const struct long_request *item = requests->items; item < requests->items + requests->count; item++) {
        struct watched_route *route = item->is_outbound ? NULL : route_named(triggers, item->name);
        if (route != NULL)
            sound_for_route(triggers, route,
                            route->norm.count > 0 &&
                                route->norm.p90_ms < BRIEF_SHARE * (double)item->oldest_ns / NS_PER_MS,
                            now_ns);
    }
}

void triggers_see_lock_wait(struct triggers *triggers, int64_t longest_ns, int64_t now_ns) {
    if (longest_ns >= LONG_LOCK_WAIT_NS)
        sound(&triggers->alarms[TRIGGER_LOCK_WAIT], now_ns);
}

struct capture_order triggers_take(struct triggers *triggers, int64_t now_ns) {
    struct capture_order order = {0};
    for (enum trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++) {
        struct alarm *alarm = &triggers->alarms[trigger];
        if (alarm->seen_ns == 0 || now_ns - alarm->seen_ns > FRESH_NS || !backoff_is_over(&alarm->cool_down, now_ns))
            continue;
        backoff_extend(&alarm->cool_down, now_ns, FIRST_COOL_DOWN_NS, LONGEST_COOL_DOWN_NS);
        order.reason = order.reason != NULL ? order.reason : ORDERS[trigger].reason;
        order.types |= ORDERS[trigger].types;
    }
    return order;
}
