/* The native collector, told of faults and looks as a target would tell it. */
#include "base/clock.h"
#include "daemon/collect/native_memory.h"
#include "daemon/collect/pipeline.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>
#include <string.h>

#define PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)
#define START_NS NS_PER_SECOND

enum { PAGES = 1 << 16 };

/* A stack is told by its one frame. */
struct process {
    struct pipeline *pipeline;
    struct window *window;
    struct native_memory *memory;
    int64_t now_ns;
    bool is_held[PAGES];
};

static struct process *start(size_t tracked_pages) {
    struct process *process = calloc(1, sizeof *process);
    struct collect_limits limits = {.stack_table_bytes = 4 * MIB, .tracked_objects = tracked_pages};
    process->pipeline = pipeline_new(&limits, false, &(struct error){0});
    process->now_ns = START_NS;
    process->window = pipeline_open_window(process->pipeline, START_NS, PROFILE_BIT(PROFILE_NATIVE));
    process->memory = pipeline_context(process->pipeline)->native;
    process->memory->tracker.page_bytes = PAGE;
    native_memory_end_look(process->memory, &(struct page_look){.has_totals = true});
    return process;
}

static void look(struct process *process) {
    struct page_look look = {.time_ns = process->now_ns, .has_totals = true};
    ck_assert(page_tracker_begin_look(&process->memory->tracker, &look));
    for (size_t i = 0; i < look.count; i++)
        look.states[i] = process->is_held[look.addresses[i] / PAGE] ? PAGE_HELD : PAGE_GONE;
    for (size_t i = 0; i < PAGES; i++)
        look.held_bytes[USE_NATIVE] += process->is_held[i] ? (int64_t)PAGE : 0;
    native_memory_end_look(process->memory, &look);
    free(look.addresses);
    free(look.states);
}

static void hold(struct process *process, size_t first, size_t count, bool is_held) {
    memset(&process->is_held[first], is_held, count);
}

/* With no `who`, the fault is not sampled. */
static void fault(struct process *process, size_t page, uint64_t bytes, const char *who) {
    struct page_touch touch = {++process->now_ns, page * PAGE, bytes};
    struct raw_stack stack = {touch.time_ns, .exact_leaf = true, .leaf = who};
    hold(process, page, bytes / PAGE, true);
    if (page_tracker_touch(&process->memory->tracker, touch, who != NULL))
        native_memory_set_stack(process->memory, pipeline_context(process->pipeline), touch, &stack, 0);
}

static void faults(struct process *process, size_t first, size_t count, const char *who) {
    for (size_t page = first; page < first + count; page++)
        fault(process, page, PAGE, who);
}

/* Frees the process. */
static struct window_result *finish(struct process *process) {
    look(process);
    pipeline_close_window(process->pipeline, ++process->now_ns, process->window);
    merger_flush(pipeline_merger(process->pipeline));
    struct window_result *result = pipeline_finish_window(process->pipeline, process->window,
                                                          &(struct process_identity){0}, 0, &(struct error){0});
    pipeline_free(process->pipeline);
    free(process);
    return result;
}

static double pages_of(const struct window_result *result, const char *who) {
    return (double)value_of(result->profiles[PROFILE_NATIVE], who) / PAGE;
}

START_TEST(a_page_goes_when_it_is_given_back_or_faults_again) {
    struct process *process = start(PAGES);
    faults(process, 0, 1000, "First");
    hold(process, 0, 100, false);
    faults(process, 100, 200, "Second");
    faults(process, 300, 600, NULL);
    struct window_result *result = finish(process);
    ck_assert_double_eq(pages_of(result, "First"), 100);
    ck_assert_double_eq(pages_of(result, "Second"), 200);
    ck_assert_double_eq(pages_of(result, PROFILE_FRAME_NOT_SAMPLED), 600);
    window_result_free(result);
}
END_TEST

START_TEST(a_huge_page_replaces_small_ones_and_can_go_in_part) {
    struct process *process = start(PAGES);
    faults(process, 512, 100, "Small");
    fault(process, 512, HUGE_PAGE, "Huge");
    hold(process, 512 + 128, 384, false);
    struct window_result *result = finish(process);
    ck_assert_double_eq(pages_of(result, "Small"), 0);
    ck_assert_double_eq(pages_of(result, "Huge"), 128);
    window_result_free(result);
}
END_TEST

/* At least 1,500 pages are left, so a half has a standard deviation under 4%. */
START_TEST(thinning_keeps_the_limit_and_the_shares) {
    struct process *process = start(4096);
    faults(process, 0, PAGES / 2, "Early");
    faults(process, PAGES / 2, PAGES / 2, "Late");
    ck_assert_uint_le(process->memory->tracker.count, 4096);
    struct window_result *result = finish(process);
    ck_assert_double_eq_tol(pages_of(result, "Early"), PAGES / 2.0, 0.16 * PAGES / 2);
    ck_assert_double_eq_tol(pages_of(result, "Late"), PAGES / 2.0, 0.16 * PAGES / 2);
    window_result_free(result);
}
END_TEST

/* Twenty bursts of 1 s, in each of which 100 pages leak and a buffer is reused, with pauses of 4 s. */
static struct window_result *run_in_bursts(size_t pages_in_pause) {
    struct process *process = start(PAGES);
    for (size_t burst = 0, next = 1000; burst < 20; burst++, next += 100 + pages_in_pause) {
        faults(process, next, 100, "Leak");
        faults(process, 0, 50, "Buffer");
        process->now_ns += NS_PER_SECOND;
        native_memory_pause(process->memory, process->now_ns);
        hold(process, next + 100, pages_in_pause, true);
        process->now_ns += 4 * NS_PER_SECOND;
        native_memory_resume(process->memory, process->now_ns);
    }
    return finish(process);
}

START_TEST(bursts_share_out_what_came_in_the_pauses_and_no_more) {
    struct window_result *steady = run_in_bursts(400);
    ck_assert_double_eq_tol(pages_of(steady, "Leak"), 20 * 500, 1);
    ck_assert_double_eq(pages_of(steady, "Buffer"), 50);
    ck_assert(has_warning(steady->profiles[PROFILE_NATIVE], "in bursts"));
    struct window_result *only_in_bursts = run_in_bursts(0);
    ck_assert_double_eq(pages_of(only_in_bursts, "Leak"), 20 * 100);
    struct window_result *with_more = run_in_bursts(2000);
    ck_assert_double_eq_tol(pages_of(with_more, "Leak"), 20 * 500, 500);
    ck_assert_double_eq_tol(pages_of(with_more, PROFILE_FRAME_NOT_SAMPLED), 20 * 1600, 500);
    window_result_free(steady);
    window_result_free(only_in_bursts);
    window_result_free(with_more);
}
END_TEST

TEST_MAIN(a_page_goes_when_it_is_given_back_or_faults_again, a_huge_page_replaces_small_ones_and_can_go_in_part,
          thinning_keeps_the_limit_and_the_shares, bursts_share_out_what_came_in_the_pauses_and_no_more)
