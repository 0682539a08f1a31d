#include "daemon/target/details_guard.h"

#include "base/clock.h"

#define SECOND_LOOK_NS (100 * NS_PER_MS) /* the thread of a session of ours outlives it for a moment */
#define LOOK_INTERVAL_NS (2 * NS_PER_SECOND)
#define LONGEST_RETRY_NS (10 * NS_PER_MINUTE)

bool details_guard_is_overruled(const struct details_guard *guard, const struct request_signs *signs) {
    return guard->is_held && signs->without_details_ns > guard->held_ns &&
           signs->without_details_ns > signs->details_ns;
}

static bool wants_change(const struct details_guard *guard, bool is_wanted, const struct request_signs *signs,
                         int64_t now_ns) {
    return guard->is_held ? !is_wanted || details_guard_is_overruled(guard, signs)
                          : is_wanted && backoff_is_over(&guard->retry, now_ns);
}

bool details_guard_needs_look(const struct details_guard *guard, bool is_wanted, const struct request_signs *signs,
                              int64_t now_ns) {
    return wants_change(guard, is_wanted, signs, now_ns) && now_ns >= guard->look_ns;
}

void details_guard_see(struct details_guard *guard, int others, bool is_wanted, const struct request_signs *signs,
                       int64_t now_ns) {
    bool is_news = others != guard->others || now_ns - guard->look_ns > LOOK_INTERVAL_NS;
    guard->others = others;
    guard->others_ns = is_news ? now_ns : guard->others_ns;
    bool is_overruled = details_guard_is_overruled(guard, signs);
    bool is_still_ours = guard->is_held && !is_overruled && signs->details_ns > guard->others_ns;
    if (others > 0 && !is_still_ours) {
        guard->look_ns = now_ns + (now_ns - guard->others_ns < NS_PER_SECOND ? SECOND_LOOK_NS : LOOK_INTERVAL_NS);
        return;
    }
    if (!wants_change(guard, is_wanted, signs, now_ns))
        return;
    if (guard->is_held && signs->details_ns > guard->held_ns)
        guard->retry = (struct backoff){0};
    if (is_overruled)
        backoff_extend(&guard->retry, now_ns, NS_PER_SECOND, LONGEST_RETRY_NS);
    guard->is_held = !guard->is_held;
    guard->held_ns = now_ns;
}
