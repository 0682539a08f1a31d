/* Whose time a wait is, on made-up events of the task library. */
#include "base/clock.h"
#include "daemon/collect/async_tasks.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>

enum { METHODS = 6, METHOD_BYTES = 0x100, IDS = 32, LEAF_TASK = 1000 };

struct bench {
    struct async_tasks tasks;
    int64_t now_ns;
    int64_t as_leaf_ns[IDS];
    int64_t in_stack_ns[IDS];
    int64_t total_ns;
};

static void take_time(void *context, const struct async_time *time) {
    struct bench *bench = context;
    ck_assert(time->amount_ns >= 0 && time->until_ns <= bench->now_ns);
    bench->total_ns += time->amount_ns;
    bench->as_leaf_ns[time->leaf->id % IDS] += time->amount_ns;
    for (const struct async_task *task = time->leaf; task != NULL;
         task = task != time->outermost ? async_task_waiter(task) : NULL)
        bench->in_stack_ns[task->id % IDS] += time->amount_ns;
}

static struct bench *bench_new(size_t limit_bytes) {
    struct bench *bench = calloc(1, sizeof *bench);
    bench->now_ns = 1;
    bench->tasks.sink = take_time;
    bench->tasks.context = bench;
    bench->tasks.limit_bytes = limit_bytes;
    bench->tasks.frames.symbols = symbols_new(MIB);
    for (int i = 1; i <= METHODS; i++) {
        struct utf16 name = {(const uint8_t[]){(uint8_t)('A' + i), 0}, 1};
        struct runtime_method method = {i,           1, (uint64_t)i * METHOD_BYTES, METHOD_BYTES, .type_name = name,
                                        .name = name};
        ck_assert_int_eq(symbols_add_method(bench->tasks.frames.symbols, &method, 0, false), 0);
    }
    return bench;
}

static void bench_free(struct bench *bench) {
    async_tasks_clear(&bench->tasks);
    ck_assert_uint_eq(async_tasks_bytes(&bench->tasks), 0);
    symbols_free(bench->tasks.frames.symbols);
    free(bench);
}

/* The stack is written as its methods' digits, root first. */
static void feed(struct bench *bench, struct task_event event, unsigned methods, uint64_t thread) {
    uint64_t addresses[10];
    struct raw_stack stack = {bench->now_ns, addresses, .depth = 0};
    for (; methods > 0; methods /= 10)
        addresses[stack.depth++] = methods % 10 * METHOD_BYTES + 8;
    async_tasks_feed(&bench->tasks, &event, thread, &stack);
}

static void begin(struct bench *bench, uint32_t task, enum task_kind kind, unsigned methods) {
    feed(bench, (struct task_event){TASK_BEGINS, task, .kind = kind}, methods, 1);
}

/* A method's first await. */
static void suspend(struct bench *bench, uint32_t task, uint32_t awaited, unsigned methods) {
    begin(bench, task, TASK_METHOD, methods);
    feed(bench, (struct task_event){TASK_IS_AWAITED, awaited, .awaiter = task}, methods, 1);
}

static void settle_after(struct bench *bench, int seconds) {
    bench->now_ns += seconds * NS_PER_SECOND;
    async_tasks_settle(&bench->tasks, bench->now_ns);
}

START_TEST(a_chain_counts_once_and_so_does_each_further_awaiter) {
    struct bench *bench = bench_new(MIB);
    suspend(bench, 3, LEAF_TASK, 123);
    suspend(bench, 2, 3, 12);
    suspend(bench, 1, 2, 1);
    suspend(bench, 4, 3, 4);
    settle_after(bench, 1);
    settle_after(bench, 1);
    ck_assert_int_eq(bench->total_ns, 4 * NS_PER_SECOND);
    ck_assert_int_eq(bench->in_stack_ns[1], 2 * NS_PER_SECOND);
    ck_assert_int_eq(bench->as_leaf_ns[4], 2 * NS_PER_SECOND);
    bench_free(bench);
}
END_TEST

START_TEST(a_join_takes_the_branches_of_its_own_call_and_a_delay_takes_none) {
    for (enum task_kind kind = TASK_JOIN; kind <= TASK_DELAY; kind++) {
        struct bench *bench = bench_new(MIB);
        suspend(bench, 5, LEAF_TASK + 5, 12); /* an earlier call of the same method */
        suspend(bench, 3, LEAF_TASK + 3, 123);
        suspend(bench, 4, LEAF_TASK + 4, 123);
        begin(bench, LEAF_TASK, kind, 12);
        suspend(bench, 2, LEAF_TASK, 12);
        settle_after(bench, 1);
        ck_assert_int_eq(bench->in_stack_ns[2], (kind == TASK_JOIN ? 2 : 1) * NS_PER_SECOND);
        ck_assert_int_eq(bench->as_leaf_ns[2], (kind == TASK_JOIN ? 0 : 1) * NS_PER_SECOND);
        bench_free(bench);
    }
}
END_TEST

/* Nothing claims what a silent server has called, so it is still there when the thread begins the next request. Method
 * 2 is async: a stub of the same name starts it. */
START_TEST(an_earlier_call_that_has_a_frame_at_the_same_height_is_not_the_caller) {
    static const struct {
        unsigned earlier, later;
        bool is_called;
    } CASES[] = {{14522, 1322, false}, {14223, 1322, false}, {13223, 1322, true}, {132222, 1322, true}};
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        struct bench *bench = bench_new(MIB);
        suspend(bench, 1, LEAF_TASK + 1, CASES[i].earlier);
        begin(bench, LEAF_TASK, TASK_JOIN, CASES[i].later);
        suspend(bench, 2, LEAF_TASK, CASES[i].later);
        settle_after(bench, 1);
        ck_assert_int_eq(bench->as_leaf_ns[1], NS_PER_SECOND);
        ck_assert_int_eq(bench->as_leaf_ns[2], CASES[i].is_called ? 0 : NS_PER_SECOND);
        bench_free(bench);
    }
}
END_TEST

START_TEST(a_wait_keeps_the_moment_between_the_ends_of_two_windows) {
    struct bench *bench = bench_new(MIB);
    begin(bench, LEAF_TASK, TASK_JOIN, 12);
    suspend(bench, 2, LEAF_TASK, 12);
    suspend(bench, 1, 2, 1);
    settle_after(bench, 1);
    bench->now_ns += NS_PER_US;
    settle_after(bench, 0);
    ck_assert_int_eq(bench->as_leaf_ns[2], NS_PER_SECOND + NS_PER_US);
    bench_free(bench);
}
END_TEST

START_TEST(a_late_awaiter_answers_only_for_the_rest) {
    struct bench *bench = bench_new(MIB);
    suspend(bench, 3, LEAF_TASK, 23);
    suspend(bench, 2, 3, 2);
    bench->now_ns += 30 * NS_PER_SECOND;
    suspend(bench, 1, 2, 1);
    settle_after(bench, 1);
    ck_assert_int_eq(bench->in_stack_ns[1], NS_PER_SECOND);
    ck_assert_int_eq(bench->in_stack_ns[2], 31 * NS_PER_SECOND);
    bench_free(bench);
}
END_TEST

START_TEST(methods_that_await_each_other_count_once) {
    struct bench *bench = bench_new(MIB);
    suspend(bench, 1, 2, 1);
    suspend(bench, 2, 1, 2);
    settle_after(bench, 1);
    ck_assert_int_eq(bench->total_ns, NS_PER_SECOND);
    bench_free(bench);
}
END_TEST

/* Waits of 3 s begin every second, so 3 are on at any time; a burst sees only those that begin in it. */
START_TEST(the_ages_make_up_for_what_a_burst_missed) {
    enum { WAIT = 3, BURST = 10 };
    struct bench *bench = bench_new(MIB);
    for (uint32_t second = 0; second < BURST; second++) {
        bench->now_ns = second * NS_PER_SECOND + NS_PER_SECOND / 2;
        suspend(bench, 1 + second, LEAF_TASK + second, 1);
        if (second >= WAIT)
            feed(bench, (struct task_event){TASK_AWAIT_ENDS, .task = LEAF_TASK + second - WAIT}, 0, 1);
    }
    bench->now_ns = BURST * NS_PER_SECOND;
    async_tasks_settle(&bench->tasks, bench->now_ns);
    async_tasks_tell_ages(&bench->tasks, bench->now_ns);
    ck_assert_int_eq(bench->total_ns, NS_PER_SECOND * WAIT * BURST);
    bench_free(bench);
}
END_TEST

START_TEST(tasks_that_never_end_stay_within_the_limit) {
    struct bench *bench = bench_new(64 * KIB);
    for (uint32_t id = 1; id < 10000; id++)
        suspend(bench, id, 100000 + id, 12);
    ck_assert_uint_lt(async_tasks_bytes(&bench->tasks), 80 * KIB);
    ck_assert_int_ne(bench->tasks.refused_ns, 0);
    bench_free(bench);
}
END_TEST

static uint32_t below(unsigned *seed, uint32_t limit) {
    return (uint32_t)rand_r(seed) % limit;
}

START_TEST(any_events_leak_nothing_and_invent_no_time) {
    for (unsigned round = 1; round <= 400; round++) {
        unsigned seed = round;
        struct bench *bench = bench_new(MIB);
        fail_allocation(round % 2 == 0 ? 1 + below(&seed, 200) : 0);
        for (int i = 0; i < 1000; i++) {
            bench->now_ns += below(&seed, 2) * below(&seed, 20) * NS_PER_MS;
            struct task_event event = {
                below(&seed, 4),           1 + below(&seed, IDS - 1), below(&seed, TASK_DELAY + 1),
                1 + below(&seed, IDS - 1), below(&seed, IDS),         .activity = 0};
            feed(bench, event, (unsigned[]){0, 1, 12, 123, 124, 1234, 122, 9}[below(&seed, 8)], below(&seed, 2));
        }
        fail_allocation(0);
        settle_after(bench, 0);
        ck_assert(bench->total_ns > 0 && bench->total_ns <= IDS * bench->now_ns);
        bench_free(bench);
    }
}
END_TEST

TEST_MAIN(a_chain_counts_once_and_so_does_each_further_awaiter,
          a_join_takes_the_branches_of_its_own_call_and_a_delay_takes_none,
          an_earlier_call_that_has_a_frame_at_the_same_height_is_not_the_caller,
          a_wait_keeps_the_moment_between_the_ends_of_two_windows, a_late_awaiter_answers_only_for_the_rest,
          methods_that_await_each_other_count_once, the_ages_make_up_for_what_a_burst_missed,
          tasks_that_never_end_stay_within_the_limit, any_events_leak_nothing_and_invent_no_time)
