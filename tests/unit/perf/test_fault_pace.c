#include "base/clock.h"
#include "daemon/perf/fault_pace.h"
#include "tests/unit/support/suite.h"

enum { PAGE = 4096, TICKS_PER_SECOND = 10 };

/* One thread, and the kernel's count for it. Of each `cycle` faults, the first `leaked` are a leak's. */
struct thread {
    struct fault_pace pace;
    struct fault_gap gap;
    uint64_t cycle;
    uint64_t leaked;
    uint64_t faults;
    uint32_t since_sample;
    uint64_t samples;
    uint64_t leak_weight;
};

static void fault(struct thread *thread) {
    bool is_leak = thread->faults++ % thread->cycle < thread->leaked;
    bool is_sampled = ++thread->since_sample >= thread->pace.period;
    fault_gap_add(&thread->gap, thread->faults * PAGE, PAGE);
    fault_pace_count(&thread->pace, is_sampled);
    if (!is_sampled)
        return;
    uint32_t weight = fault_gap_end(&thread->gap, is_leak, (int64_t)thread->faults, 0);
    thread->since_sample = 0;
    thread->samples++;
    thread->leak_weight += is_leak ? weight : 0;
}

static void run(struct thread *thread, int seconds, int faults_per_second, double other_recent_faults) {
    struct random random = {thread->cycle};
    for (int tick = 0; tick < seconds * TICKS_PER_SECOND; tick++) {
        for (int i = 0; i < faults_per_second / TICKS_PER_SECOND; i++)
            fault(thread);
        if (fault_pace_review(&thread->pace, fault_fading_after(NS_PER_SECOND / TICKS_PER_SECOND),
                              thread->pace.recent_faults + other_recent_faults, &random))
            thread->since_sample = 0;
    }
}

START_TEST(a_slow_thread_is_seen_whole_and_a_fast_one_at_a_bounded_rate) {
    struct thread slow = {.cycle = 1}, fast = {.cycle = 1}, beside_fast = {.cycle = 1};
    run(&slow, 60, 50, 0);
    ck_assert_uint_eq(slow.samples, slow.faults);
    run(&fast, 30, 100000, 0);
    fast.samples = 0;
    run(&fast, 30, 100000, 0);
    ck_assert_double_eq_tol((double)fast.samples / 30, 200, 70);
    run(&beside_fast, 60, 50, fast.pace.recent_faults);
    ck_assert_uint_ge(beside_fast.samples, 60);
    run(&fast, 120, 0, 0);
    ck_assert_uint_eq(fast.pace.period, 1);
}
END_TEST

/* The leak gets about 1,000 samples. The cycles take in the primes that the period is drawn from. */
START_TEST(no_cycle_of_the_program_keeps_step_with_the_samples) {
    for (uint64_t cycle = 30; cycle < 80; cycle++) {
        struct thread thread = {.cycle = cycle, .leaked = cycle / 10};
        run(&thread, 60, 10000, 0);
        double truth = (double)(thread.faults * thread.leaked) / (double)cycle;
        ck_assert_double_eq_tol((double)thread.leak_weight, truth, 0.25 * truth);
    }
}
END_TEST

static uint32_t weight_after_loss(uint64_t stride, uint64_t stack_hash) {
    struct fault_gap gap = {0};
    fault_gap_add(&gap, 0, PAGE);
    fault_gap_end(&gap, 1, 10, 0);
    for (uint64_t i = 1; i <= 5000; i++)
        fault_gap_add(&gap, i * stride, PAGE);
    return fault_gap_end(&gap, stack_hash, 30, 20);
}

START_TEST(a_sample_stands_for_lost_ones_only_within_one_loop) {
    ck_assert_uint_eq(weight_after_loss(PAGE, 1), 5000);
    ck_assert_uint_eq(weight_after_loss(PAGE, 2), 1);
    ck_assert_uint_eq(weight_after_loss(3 * PAGE, 1), 1);
}
END_TEST

TEST_MAIN(a_slow_thread_is_seen_whole_and_a_fast_one_at_a_bounded_rate,
          no_cycle_of_the_program_keeps_step_with_the_samples, a_sample_stands_for_lost_ones_only_within_one_loop)
