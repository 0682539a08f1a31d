#include "daemon/findings/route_waits.h"

#include "base/macros.h"
#include "base/runtime_traits.h"
#include "daemon/profile/idle.h"

#include <string.h>

#define MOST 0.5
#define UNDERRATED 4       /* bursts cut waits short, and a capture can outlast the incident */
#define LONGEST_MS 1800000 /* captures of a lasting symptom are at most half as far apart */

/* NULL if it has none. */
static const char *route_of(const struct placed_stack *placed) {
    for (size_t i = 0; i < placed->stack.label_count; i++) {
        struct profile_label label = profile_stack_label_of(placed->profile, placed->stack.labels[i]);
        if (strcmp(label.key, STACK_LABEL_ACTIVITY) == 0)
            return label.value;
    }
    return NULL;
}

static bool awaits_for_route(const struct placed_stack *placed, const void *route) {
    const char *its_route = route_of(placed);
    return placed->is_own && its_route != NULL && strcmp(its_route, route) == 0;
}

/* A request that began between two bursts of requests has no route. */
static bool awaits_for_unknown_route(const struct placed_stack *placed, const void *context) {
    (void)context;
    return placed->is_own && route_of(placed) == NULL && stack_has_frame(placed, SIZE_MAX, "Microsoft.AspNetCore.") &&
           !stack_has_frame(placed, SIZE_MAX, PROFILE_FRAME_IDLE);
}

/* A thread's stack does not tell its route, so work that is plainly not a request's is left out. */
static bool blocks_request(const struct placed_stack *placed, const void *wanted) {
    return placed->is_own && blocking_of(placed) == *(const enum blocking *)wanted && stack_is_pool_work(placed) &&
           (stack_has_frame(placed, SIZE_MAX, "Microsoft.AspNetCore.") ||
            !stack_has_frame(placed, SIZE_MAX, "System.Threading.Tasks.Task.ExecuteWithThreadLocal"));
}

static struct route_wait wait_among(const struct profile *profile, stack_test *wanted, const void *context,
                                    double *share) {
    struct tally tally = {0};
    tally_add_profile(&tally, profile, false, wanted, context);
    struct culprit culprit = tally_culprit(&tally);
    tally_free(&tally);
    *share = culprit.share;
    return (struct route_wait){culprit.site, .at_once = culprit.amount / NS_PER_SECOND};
}

static struct route_wait find_await(const struct profile *awaits, const char *route, double least_at_once) {
    double share;
    struct route_wait wait = wait_among(awaits, awaits_for_route, route, &share);
    if (wait.at_once * (share >= MOST ? UNDERRATED : 1) <= least_at_once) {
        wait = wait_among(awaits, awaits_for_unknown_route, NULL, &share);
        wait.lacks_route = true;
        if (share < MOST || wait.at_once * UNDERRATED <= least_at_once)
            return (struct route_wait){0};
    }
    wait.is_await = true;
    return wait;
}

struct route_wait route_wait_find(struct exam *exam, const char *route, struct period period, double least_at_once) {
    period = (struct period){MAX(period.since_ms, period.until_ms - LONGEST_MS), period.until_ms + CAPTURE_LAG_MS};
    struct profile *awaits = exam_profile(exam, PROFILE_AWAIT, period);
    struct route_wait best = find_await(awaits, route, least_at_once);
    profile_free(awaits);
    struct profile *wall = exam_profile(exam, PROFILE_WALL, period);
    for (enum blocking blocking = 0; blocking < BLOCKING_UNKNOWN; blocking++) {
        struct route_wait blocked = wait_among(wall, blocks_request, &blocking, &(double){0});
        blocked.blocking = blocking;
        best = blocked.at_once > MAX(best.at_once, least_at_once) ? blocked : best;
    }
    profile_free(wall);
    best.period = period;
    best.may_be_unseen = runtime_traits_of_version(exam->life->process.runtime)->has_runtime_async;
    return best;
}

void route_wait_tell(const struct route_wait *wait, struct finding *finding) {
    if (!wait->site.is_own && wait->may_be_unseen)
        finding_show(finding, "If they wait in code that is compiled with runtime async, that await cannot be seen.");
    if (!wait->site.is_own)
        return;
    finding_blame(finding, &wait->site);
    finding_link(finding, wait->is_await ? PROFILE_AWAIT : PROFILE_WALL, wait->period);
    if (wait->is_await)
        finding_say(finding, " They %swait at the await in %s.", wait->lacks_route ? "probably " : "",
                    site_text(&wait->site).text);
    else
        finding_say(finding, " Threads are blocked in %s, %s.", site_text(&wait->site).text,
                    blocking_text(wait->blocking));
    finding_show(finding, "While that was recorded, %.1f were waiting there at once.", wait->at_once);
}
