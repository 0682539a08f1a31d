#include "daemon/heap/field_catalog.h"
#include "daemon/heap/static_names.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>
#include <unistd.h>

START_TEST(a_field_is_spelled_as_in_csharp) {
    static const char *const cases[][3] = {
        {"Shop.Prices", "Changed", "Shop.Prices.Changed"},
        {"Shop.Outer+Inner", "<Current>k__BackingField", "Shop.Outer.Inner.Current"},
        {"", "<Current>k__BackingField", "Current"},
        {"", "<>k__BackingField", "<>k__BackingField"},
        {"Shop\033", "a\nb", "Shop?.a?b"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char name[HEAP_NAME_SIZE];
        field_catalog_spell(cases[i][0], cases[i][1], name);
        ck_assert_str_eq(name, cases[i][2]);
    }
}
END_TEST

static struct heap_graph *graph_with_statics(void) {
    struct heap_graph *graph = heap_graph_new();
    graph->object_count = 1;
    graph->types = malloc(sizeof *graph->types);
    graph->types[0] = heap_graph_add_name(graph, "Shop.Order");
    graph->root_count = 3;
    graph->roots = calloc(3, sizeof *graph->roots);
    graph->roots[0].name = heap_graph_add_name(graph, "<Last>k__BackingField");
    graph->roots[2].name = heap_graph_add_name(graph, "first");
    return graph;
}

/* This process has no assembly, and the other does not exist. */
START_TEST(without_assemblies_names_stay_bare) {
    const pid_t pids[] = {getpid(), INT32_MAX};
    for (size_t i = 0; i < ARRAY_LENGTH(pids); i++) {
        struct heap_graph *graph = graph_with_statics();
        ck_assert_int_eq(heap_name_statics(graph, pids[i], &(struct error){0}), 0);
        ck_assert_str_eq(heap_graph_name(graph, graph->roots[0].name), "Last");
        ck_assert_uint_eq(graph->roots[1].name, 0);
        ck_assert_str_eq(heap_graph_name(graph, graph->roots[2].name), "first");
        heap_graph_free(graph);
    }
}
END_TEST

START_TEST(any_allocation_may_fail) {
    for (size_t nth = 1, failed = true; failed; nth++) {
        struct heap_graph *graph = graph_with_statics();
        fail_allocation(nth);
        int result = heap_name_statics(graph, getpid(), &(struct error){0});
        failed = allocation_failed();
        fail_allocation(0);
        ck_assert(result == 0 || (failed && result == -ENOMEM));
        heap_graph_free(graph);
    }
}
END_TEST

TEST_MAIN(a_field_is_spelled_as_in_csharp, without_assemblies_names_stay_bare, any_allocation_may_fail)
