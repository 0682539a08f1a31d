#include "daemon/findings/route_waits.h"

#include "base/macros.h"

#include <string.h>

#define CAPTURE_LAG_MS 20000 /* a capture can begin as the period ends */
#define UNDERRATED 4         /* bursts cut waits short, and some lack their route */
#define LONGEST_MS 1800000   /* captures of a lasting symptom are at most half as far apart */

static bool awaits_for_route(const struct placed_stack *placed, const void *route) {
    for (size_t i = 0; i < placed->stack.label_count; i++) {
        struct profile_label label = profile_stack_label_of(placed->profile, placed->stack.labels[i]);
        if (strcmp(label.key, STACK_LABEL_ACTIVITY) == 0 && strcmp(label.value, route) == 0)
            return placed->is_own;
    }
    return false;
}

/* A thread's stack does not tell its route, so work that is plainly not a request's is left out. */
static bool blocks_request(const struct placed_stack *placed, const void *wanted) {
    return placed->is_own && blocking_of(placed) == *(const enum blocking *)wanted && stack_is_pool_work(placed) &&
           (stack_has_frame(placed, SIZE_MAX, "Microsoft.AspNetCore.") ||
            !stack_has_frame(placed, SIZE_MAX, "System.Threading.Tasks.Task.ExecuteWithThreadLocal"));
}

static void consider(const struct profile *profile, stack_test *wanted, const void *context, struct route_wait fresh,
                     double least_at_once, struct route_wait *best) {
    struct tally tally = {0};
    tally_add_profile(&tally, profile, false, wanted, context);
    struct culprit culprit = tally_culprit(&tally);
    tally_free(&tally);
    fresh.site = culprit.site;
    fresh.at_once = culprit.amount / NS_PER_SECOND;
    bool stands_out = fresh.is_await && culprit.share >= 0.5 && UNDERRATED * fresh.at_once > least_at_once;
    if (fresh.at_once > MAX(best->at_once, least_at_once) || stands_out)
        *best = fresh;
}

struct route_wait route_wait_find(struct exam *exam, const char *route, struct period period, double least_at_once) {
    period = (struct period){MAX(period.since_ms, period.until_ms - LONGEST_MS), period.until_ms + CAPTURE_LAG_MS};
    struct route_wait best = {0};
    struct profile *awaits = exam_profile(exam, PROFILE_AWAIT, period);
    consider(awaits, awaits_for_route, route, (struct route_wait){.is_await = true, .period = period}, least_at_once,
             &best);
    profile_free(awaits);
    struct profile *wall = exam_profile(exam, PROFILE_WALL, period);
    for (enum blocking blocking = 0; blocking < BLOCKING_UNKNOWN; blocking++)
        consider(wall, blocks_request, &blocking, (struct route_wait){.blocking = blocking, .period = period},
                 least_at_once, &best);
    profile_free(wall);
    return best;
}

void route_wait_tell(const struct route_wait *wait, struct finding *finding) {
    if (!wait->site.is_own)
        return;
    finding_blame(finding, &wait->site);
    finding_link(finding, wait->is_await ? PROFILE_AWAIT : PROFILE_WALL, wait->period);
    if (wait->is_await)
        finding_say(finding, " They wait at the await in %s.", site_text(&wait->site).text);
    else
        finding_say(finding, " Threads are blocked in %s, %s.", site_text(&wait->site).text,
                    blocking_text(wait->blocking));
    finding_show(finding, "While that was recorded, %.1f were waiting there at once.", wait->at_once);
}
