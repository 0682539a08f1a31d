#include "daemon/target/interval_guard.h"

#include "base/clock.h"

#define LOOK_INTERVAL_NS NS_PER_SECOND
#define FIRST_RETRY_NS (10 * NS_PER_SECOND)
#define LONGEST_RETRY_NS (24 * NS_PER_HOUR)

bool interval_guard_needs_look(const struct interval_guard *guard, int64_t hurried_ns, int64_t now_ns) {
    return !guard->lets_go && hurried_ns > guard->let_go_ns && now_ns >= guard->look_ns &&
           backoff_is_over(&guard->retry, now_ns);
}

void interval_guard_see(struct interval_guard *guard, int other_sessions, int64_t hurried_ns, int64_t now_ns) {
    if (!interval_guard_needs_look(guard, hurried_ns, now_ns))
        return;
    guard->look_ns = now_ns + LOOK_INTERVAL_NS;
    guard->lets_go = other_sessions == 0;
    if (!guard->lets_go)
        guard->retry = (struct backoff){0};
}

void interval_guard_resume(struct interval_guard *guard, int64_t now_ns) {
    guard->lets_go = false;
    guard->let_go_ns = now_ns;
    backoff_extend(&guard->retry, now_ns, CLAMP(8 * guard->retry.pause_ns, FIRST_RETRY_NS, LONGEST_RETRY_NS),
                   LONGEST_RETRY_NS);
}
