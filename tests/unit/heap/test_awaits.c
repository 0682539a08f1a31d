/* The references of these graphs are in the order that dumps of .NET 8, 9 and 10 have. */
#include "tests/unit/support/heap_sketch.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

#include "base/random.h"

#include <stdlib.h>

#define BOX(method) "AsyncStateMachineBox`1[System.Threading.Tasks.VoidTaskResult,Shop+<" method ">d__1]"
/* Objects 0 and 1. */
#define COMMON "System.Threading.ExecutionContext 1\nSystem.Threading.Tasks.Task 1\n"
#define CALL(method, references) BOX(method) " 1 0 " references "\n"

static void assert_chains(const char *lines, const char *folded) {
    struct heap_summary summary = sketch_summary(sketch_of(lines), HEAP_VIEW_AWAITS);
    char *text =
        written_as("folded", &(struct profile_set){.profiles = (const struct profile *[]){summary.profile}, 1});
    ck_assert_str_eq(text, folded);
    free(text);
    heap_summary_close(&summary);
}

START_TEST(a_chain_runs_from_the_outermost_call) {
    assert_chains(COMMON CALL("Inner", "3 2 1") CALL("Middle", "4 3 2") CALL("Outer", "4 3"),
                  "Shop.Outer;Shop.Middle;Shop.Inner 1\n");
}
END_TEST

START_TEST(a_call_that_has_ended_does_not_count_though_it_keeps_its_delegate) {
    assert_chains(COMMON BOX("Done") " 1 3 4\nSystem.Action 1 2\nSystem.Object 1\n", "");
}
END_TEST

START_TEST(a_task_that_is_only_kept_is_not_awaited) {
    assert_chains(COMMON CALL("InLocal", "2 1") CALL("InStruct", "3 1") CALL("Starter", "2 4 3 1"),
                  "Shop.InLocal 1\nShop.InStruct 1\nShop.Starter 1\n");
}
END_TEST

START_TEST(an_awaiter_is_found_before_other_structs) {
    assert_chains(COMMON CALL("Inner", "3 2 1") CALL("Loop", "3 2 1"), "Shop.Loop;Shop.Inner 1\n");
}
END_TEST

START_TEST(promises_are_passed_through) {
    assert_chains(COMMON CALL("Item", "4 2 1")
                      CALL("Item", "4 3 1") "WhenAllPromise 1 5\n"
                                            "CancellationPromise`1[X] 1 6 4\n" CALL("Batch", "6 5"),
                  "Shop.Batch;Shop.Item 2\n");
    assert_chains(COMMON CALL("Item", "3 2 1") "WhenAllPromise 1\n", "Shop.Item 1\n");
}
END_TEST

START_TEST(each_waiter_of_a_shared_task_has_a_chain) {
    assert_chains(COMMON CALL("Load", "3 2 1") "System.Collections.Generic.List`1[System.Object] 1 4\n"
                                               "System.Object[] 1 5 6 7\n" CALL("Read", "2 5 2")
                                                   CALL("Read", "2 6 2") "CancellationPromise`1[X] 1 8 2\n" CALL(
                                                       "Patient", "8 7"),
                  "Shop.Read;Shop.Load 2\nShop.Patient;Shop.Load 1\n");
}
END_TEST

START_TEST(calls_that_wait_for_each_other_count_once) {
    assert_chains(COMMON CALL("Ping", "3 2 3") CALL("Pong", "2 3 2"), "Shop.Ping;Shop.Pong 1\n");
}
END_TEST

START_TEST(unoptimised_code_keeps_its_state_machines_apart) {
    assert_chains(COMMON CALL("Inner", "4 3") "<Inner>d__1 1 2 1\n" CALL("Outer", "5") "<Outer>d__1 1 4 2\n",
                  "Shop.Outer;Shop.Inner 1\n");
}
END_TEST

START_TEST(an_iterator_counts_only_while_it_awaits) {
#define ITERATOR(references) \
    COMMON CALL("Items", "3") "<Items>d__1 1 2 4 5" references "\nSystem.Action`1[System.Object] 1\n"
    assert_chains(ITERATOR(" 1") CALL("Consume", "3 5 3"), "Shop.Consume;Shop.Items 1\n");
    assert_chains(ITERATOR("") CALL("Consume", "3 5 3 1"), "Shop.Consume 1\n");
}
END_TEST

START_TEST(deep_recursion_is_one_frame) {
    enum { DEPTH = 200000 };
    struct heap_graph *graph = sketch_new(DEPTH, 3 * DEPTH);
    for (uint32_t i = 0; i < DEPTH; i++) {
        sketch_object(graph, BOX("Walk"), 1);
        for (uint32_t other = i - (i > 0); other <= i + 1 && other < DEPTH; other++)
            sketch_reference(graph, other);
    }
    struct heap_summary summary = sketch_summary(graph, HEAP_VIEW_AWAITS);
    ck_assert_int_eq(value_of(summary.profile, "Shop.Walk"), 1);
    ck_assert_int_eq(profile_total_value(summary.profile), 1);
    heap_summary_close(&summary);
}
END_TEST

/* A file can hold any graph. Under the sanitizers this also checks every access, with and without memory. */
START_TEST(tasks_that_refer_to_each_other_at_random_give_a_bounded_answer) {
    static const char *const TYPES[] = {
        "StateMachineBox`1[<A>d]", "StateMachineBox`1[<B>d]", "StateMachineBox`", "<A>d__1",
        "WhenAllPromise",          "AwaitTaskContinuation",   "System.Action",    "List`1[System.Object]",
        "ExecutionContext",        "Action`1[System.Object]"};
    int64_t all_chains = 0;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct random random = {seed};
        uint32_t count = 1 + (uint32_t)random_below(&random, 12);
        struct heap_graph *graph = sketch_new(count, 6 * count);
        for (uint32_t object = 0; object < count; object++) {
            sketch_object(graph, TYPES[random_below(&random, seed % 2 == 0 ? 5 : ARRAY_LENGTH(TYPES))], 1);
            for (uint64_t i = random_below(&random, 7); i > 0; i--)
                sketch_reference(graph, (uint32_t)random_below(&random, count));
        }
        struct heap_summary summary;
        struct error err;
        fail_allocation(seed % 40);
        int rc = heap_summary_open(&summary, graph, HEAP_VIEW_AWAITS, &err);
        ck_assert(rc == 0 || (rc == -ENOMEM && allocation_failed()));
        fail_allocation(0);
        int64_t chains = rc == 0 ? profile_total_value(summary.profile) : 0;
        ck_assert_int_le(chains, count + graph->first_reference[count]);
        all_chains += chains;
        heap_summary_close(&summary);
        heap_graph_free(graph);
    }
    ck_assert_int_gt(all_chains, 0);
}
END_TEST

TEST_MAIN(a_chain_runs_from_the_outermost_call, a_call_that_has_ended_does_not_count_though_it_keeps_its_delegate,
          a_task_that_is_only_kept_is_not_awaited, an_awaiter_is_found_before_other_structs,
          promises_are_passed_through, each_waiter_of_a_shared_task_has_a_chain,
          calls_that_wait_for_each_other_count_once, unoptimised_code_keeps_its_state_machines_apart,
          an_iterator_counts_only_while_it_awaits, deep_recursion_is_one_frame,
          tasks_that_refer_to_each_other_at_random_give_a_bounded_answer)
