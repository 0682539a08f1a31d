#include "base/clock.h"
#include "daemon/session/stream_guard.h"
#include "tests/unit/support/suite.h"

/* The second in which a steady stream is refused, or 0 if it lasts for an hour. */
static int64_t refused_after(struct stream_read read, int64_t interval_ns, uint64_t events_per_read) {
    struct stream_guard guard = {0};
    struct error err;
    for (int64_t elapsed_ns = interval_ns; elapsed_ns < NS_PER_HOUR; elapsed_ns += interval_ns) {
        read.time_ns = NS_PER_DAY + elapsed_ns;
        read.events += events_per_read;
        if (stream_guard_check(&guard, &read, &err) < 0)
            return howmany(elapsed_ns, NS_PER_SECOND);
    }
    return 0;
}

START_TEST(only_a_lasting_flood_is_refused) {
    ck_assert_int_eq(refused_after((struct stream_read){.bytes = 3 * MIB}, 100 * NS_PER_MS, 1), 0);
    ck_assert_int_eq(refused_after((struct stream_read){.bytes = 10 * MIB}, 100 * NS_PER_MS, 1), 8);
    ck_assert_int_eq(refused_after((struct stream_read){.bytes = 10 * MIB, .may_flood = true}, 100 * NS_PER_MS, 1), 0);
}
END_TEST

START_TEST(a_trickle_is_refused_and_a_quiet_stream_is_not) {
    ck_assert_int_eq(refused_after((struct stream_read){.bytes = 1}, NS_PER_SECOND, 0), 9);
    ck_assert_int_eq(refused_after((struct stream_read){.bytes = 1}, NS_PER_MS, 0), 5);
    ck_assert_int_eq(refused_after((struct stream_read){.bytes = 100}, NS_PER_MINUTE, 1), 0);
}
END_TEST

TEST_MAIN(only_a_lasting_flood_is_refused, a_trickle_is_refused_and_a_quiet_stream_is_not)
