/* A process that keeps one core busy, sampled in bursts. */
#include "base/clock.h"
#include "daemon/collect/pipeline.h"
#include "tests/unit/support/suite.h"

#define HALF_NS (10 * NS_PER_SECOND)

struct sampling {
    struct pipeline *pipeline;
    struct merger_source source;
    bool in_kernel;
};

static void sample_half(struct sampling *sampling, int64_t start_ns, int64_t burst_ms, const char *thread) {
    for (int64_t second_ns = start_ns; second_ns < start_ns + HALF_NS; second_ns += NS_PER_SECOND) {
        pipeline_weigh_samples(sampling->pipeline, second_ns, 1000.0 / (double)burst_ms);
        pipeline_listen(sampling->pipeline, second_ns, sampling->source.id, FEED_BIT(FEED_KERNEL));
        for (int64_t ms = 0; ms < burst_ms; ms++) {
            struct kernel_capture capture = {{.time_ns = second_ns + ms * NS_PER_MS + 1},
                                             NS_PER_MS,
                                             .thread_name = thread,
                                             .in_kernel = sampling->in_kernel};
            kernel_stacks_push(pipeline_kernel_stacks(sampling->pipeline), &capture,
                               pipeline_merger(sampling->pipeline), &sampling->source);
        }
        pipeline_unlisten(sampling->pipeline, second_ns + burst_ms * NS_PER_MS, sampling->source.id);
    }
}

/* One thread runs while half of the time is sampled, and then another while a hundredth is. */
static void assert_seconds(double counted, bool in_kernel, double each) {
    struct error err;
    struct sampling sampling = {pipeline_new(&(struct collect_limits){MIB, 0, MIB, 4 * MIB}, false, &err),
                                .in_kernel = in_kernel};
    struct pipeline *pipeline = sampling.pipeline;
    merger_add_source(pipeline_merger(pipeline), &sampling.source, 0);
    struct window *window = pipeline_open_window(pipeline, NS_PER_SECOND, PROFILE_BIT(PROFILE_CPU));
    pipeline_limit(pipeline, NS_PER_SECOND, FEED_BIT(FEED_KERNEL), 1);
    sample_half(&sampling, NS_PER_SECOND, 500, "first");
    sample_half(&sampling, NS_PER_SECOND + HALF_NS, 10, "second");
    int64_t end_ns = NS_PER_SECOND + 2 * HALF_NS;
    pipeline_close_window(pipeline, end_ns, window);
    merger_flush(pipeline_merger(pipeline));
    pipeline_add_thread_times(pipeline,
                              &(struct thread_reading){NS_PER_SECOND, end_ns, .process_ns = (int64_t)(counted * 1e9)});
    struct window_result *result = pipeline_finish_window(pipeline, window, &(struct process_identity){0}, 0, &err);
    const struct profile *profile = result->profiles[PROFILE_CPU];
    ck_assert_double_eq_tol(clock_seconds(profile_total_value(profile)), counted, 0.01);
    for (size_t i = 0; i < 2; i++)
        ck_assert_double_eq_tol(clock_seconds(profile_stack_at(profile, i).value), each, 0.01);
    window_result_free(result);
    merger_remove_source(pipeline_merger(pipeline), &sampling.source);
    pipeline_free(pipeline);
}

START_TEST(rare_bursts_count_for_as_much_time_as_frequent_ones) {
    assert_seconds(20, true, 10);
}
END_TEST

START_TEST(a_small_difference_from_the_counted_time_is_chance) {
    assert_seconds(18, true, 9);
    assert_seconds(22, true, 11);
}
END_TEST

START_TEST(a_rise_between_bursts_and_unseen_time_in_the_kernel_go_to_no_stack) {
    assert_seconds(30, true, 10);
    assert_seconds(22, false, 10);
}
END_TEST

TEST_MAIN(rare_bursts_count_for_as_much_time_as_frequent_ones, a_small_difference_from_the_counted_time_is_chance,
          a_rise_between_bursts_and_unseen_time_in_the_kernel_go_to_no_stack)
