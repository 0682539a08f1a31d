/* Windows that are shorter than the pause between two bursts of the runtime's sampler. */
#include "base/clock.h"
#include "daemon/collect/pipeline.h"
#include "tests/unit/support/suite.h"

enum { SESSION = 1, THREADS = 20, EARLIER_BURST_MS = 400 };

/* Of a window of a second whose part of a burst gave no sample. */
static double seconds_after_silence(int64_t silent_ms) {
    struct error err;
    struct pipeline *pipeline = pipeline_new(&(struct collect_limits){MIB, 0, MIB, 4 * MIB}, false, &err);
    pipeline_context(pipeline)->bursts[PROFILE_WALL] =
        (struct burst_memory){.rate_ns = NS_PER_SECOND,
                              .rate = THREADS,
                              .heard = {.burst_ns = EARLIER_BURST_MS * NS_PER_MS, .burst_events = 8000}};
    struct window *window = pipeline_open_window(pipeline, NS_PER_SECOND, PROFILE_BIT(PROFILE_WALL));
    pipeline_limit(pipeline, NS_PER_SECOND, FEED_BIT(FEED_SAMPLER), 1);
    pipeline_listen(pipeline, NS_PER_SECOND, SESSION, FEED_BIT(FEED_SAMPLER));
    pipeline_unlisten(pipeline, NS_PER_SECOND + silent_ms * NS_PER_MS, SESSION);
    pipeline_close_window(pipeline, 2 * NS_PER_SECOND, window);
    merger_flush(pipeline_merger(pipeline));
    struct window_result *result = pipeline_finish_window(pipeline, window, &(struct process_identity){0}, 0, &err);
    double seconds = clock_seconds(profile_total_value(result->profiles[PROFILE_WALL]));
    window_result_free(result);
    pipeline_free(pipeline);
    return seconds;
}

START_TEST(the_edge_of_a_burst_keeps_the_rate_and_a_whole_one_sets_it) {
    ck_assert_double_eq_tol(seconds_after_silence(3), THREADS, 0.01);
    ck_assert_double_eq(seconds_after_silence(EARLIER_BURST_MS), 0);
}
END_TEST

TEST_MAIN(the_edge_of_a_burst_keeps_the_rate_and_a_whole_one_sets_it)
