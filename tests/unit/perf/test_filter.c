#include "base/clock.h"
#include "base/error.h"
#include "daemon/perf/filter.h"
#include "tests/unit/support/suite.h"

#include <string.h>
#include <unistd.h>

struct counts {
    size_t own;
    size_t others;
};

static void on_filling(void *context) {
    (void)context;
}

static void count(void *context, const struct kernel_record *record) {
    struct counts *counts = context;
    pid_t pid;
    memcpy(&pid, record->header + 1, sizeof pid);
    if (record->header->type == PERF_RECORD_SAMPLE)
        ++*(pid == getpid() ? &counts->own : &counts->others);
}

static struct counts spin(struct kernel_rings *rings) {
    struct counts counts = {0};
    kernel_rings_read(rings, clock_monotonic(), count, &(struct counts){0});
    for (int64_t end_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) + 100 * NS_PER_MS;
         clock_read(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
        kernel_rings_read(rings, clock_monotonic(), count, &counts);
    return counts;
}

START_TEST(only_listed_processes_reach_the_rings) {
    struct kernel_filter *filter = kernel_filter_open();
    if (geteuid() != 0) {
        ck_assert_ptr_null(filter);
        return;
    }
    uv_loop_t loop;
    uv_loop_init(&loop);
    struct kernel_rings *rings = NULL;
    struct kernel_events events;
    ck_assert_int_eq(kernel_rings_open(&loop, (struct kernel_rings_request){MIB, on_filling, NULL, false}, &rings,
                                       &(struct error){0}),
                     0);
    struct kernel_events_request request = {rings, NS_PER_MS, .max_depth = 1};
    ck_assert_int_eq(kernel_events_open_system(&events, &request), 0);
    ck_assert(filter != NULL && kernel_filter_attach(filter, &events) && kernel_filter_set(filter, getpid(), true));
    struct counts counts = spin(rings);
    ck_assert(counts.own > 0 && counts.others == 0);
    ck_assert(kernel_filter_set(filter, getpid(), false));
    counts = spin(rings);
    ck_assert(counts.own == 0 && counts.others == 0);
    kernel_events_close(&events);
    kernel_filter_close(filter);
    kernel_rings_close(rings);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}
END_TEST

TEST_MAIN(only_listed_processes_reach_the_rings)
