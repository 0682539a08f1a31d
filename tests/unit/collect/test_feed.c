#include "base/clock.h"
#include "base/random.h"
#include "daemon/collect/feed.h"
#include "tests/unit/support/suite.h"

enum { OLD = 1, NEW = 2, THROWS = 12, COPIES = 2 * THROWS };

/* One thread throws every 3 ms, and may be preempted between its writes to the two sessions. The new session starts at
 * the second throw, and the old one ends a throw after it is told to. */
static int count_throws(struct random *random) {
    struct feeds feeds = {0};
    feeds_listen(&feeds, 0, OLD, FEED_BIT(FEED_EXCEPTIONS));
    bool is_new_first = random_below(random, 2) == 0;
    int listened_at = 2 + (int)random_below(random, 6); /* these count copies */
    int unlistened_at = listened_at + 1 + (int)random_below(random, 4);
    int accepted = 0;
    int64_t time_ns = 0;
    for (int copy = 0; copy < COPIES; copy++) {
        if (copy == listened_at)
            feeds_listen(&feeds, time_ns + 1, NEW, FEED_BIT(FEED_EXCEPTIONS));
        if (copy == unlistened_at)
            feeds_unlisten(&feeds, time_ns + 2, OLD);
        bool is_preempted = copy > listened_at + 1 && random_below(random, 4) == 0;
        time_ns += copy % 2 == 0 ? 3 * NS_PER_MS : is_preempted ? NS_PER_MS : 5 * NS_PER_US;
        struct event event = {.source = (copy % 2 == 0) == is_new_first ? NEW : OLD, .body.time_ns = time_ns};
        if (event.source == NEW ? copy >= 2 : copy / 2 <= unlistened_at / 2 + 1)
            accepted += feeds_accept(&feeds, FEED_EXCEPTIONS, &event);
    }
    return accepted;
}

START_TEST(each_event_counts_once_wherever_the_source_changes) {
    struct random random = {11};
    for (int round = 0; round < 2000; round++) {
        int counted = count_throws(&random);
        ck_assert_msg(counted == THROWS, "round %d: %d", round, counted);
    }
}
END_TEST

/* The late copy looks like the first of the next pair, and so does every second copy after it. */
START_TEST(a_pair_split_by_the_start_of_listening_misleads_nobody) {
    struct feeds feeds = {0};
    feeds_listen(&feeds, 0, OLD, FEED_BIT(FEED_EXCEPTIONS));
    int accepted = 0;
    int64_t time_ns = 0;
    for (int copy = 0; copy < COPIES; copy++) {
        if (copy == 1)
            feeds_listen(&feeds, time_ns + 1, NEW, FEED_BIT(FEED_EXCEPTIONS));
        if (copy == COPIES - 4)
            feeds_unlisten(&feeds, time_ns + 1, OLD);
        time_ns += copy % 2 == 0 || copy == 1 ? 3 * NS_PER_MS : 5 * NS_PER_US;
        struct event event = {.source = copy % 2 == 0 ? OLD : NEW, .body.time_ns = time_ns};
        accepted += feeds_accept(&feeds, FEED_EXCEPTIONS, &event);
    }
    ck_assert_int_eq(accepted, THROWS);
}
END_TEST

TEST_MAIN(each_event_counts_once_wherever_the_source_changes, a_pair_split_by_the_start_of_listening_misleads_nobody)
