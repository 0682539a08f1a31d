#include "daemon/collect/thread_census.h"
#include "tests/unit/support/suite.h"

START_TEST(lasting_threads_count_once_among_passing_ones) {
    enum { LASTING = 500, PASSING = 20 * THREAD_CENSUS_MEMORY };
    struct thread_census census = {0};
    for (uint64_t i = 0; i < PASSING; i++) {
        thread_census_add(&census, 1000 + i, 0);
        thread_census_add(&census, 1 + i % LASTING, 0);
        thread_census_add(&census, 1000 + i, 0);
    }
    ck_assert_uint_eq(census.count, LASTING + PASSING);
    ck_assert_uint_le(census.recent.count + census.older.count, 2 * THREAD_CENSUS_MEMORY);
    thread_census_free(&census);
}
END_TEST

TEST_MAIN(lasting_threads_count_once_among_passing_ones)
