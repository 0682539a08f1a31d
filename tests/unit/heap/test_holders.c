#include "base/random.h"
#include "daemon/heap/chains.h"
#include "daemon/heap/root_names.h"
#include "tests/unit/support/heap_sketch.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_OBJECTS = 60, MAX_FIELDS = 6 };

static const char *const FIELDS[MAX_FIELDS] = {"S.a", "S.b", "S.c", "S.d", "S.e", "S.f"};

/* From nearly a list to dense, with `type_count` types, or with 0 one for each object. */
static struct heap_graph *random_graph(uint64_t seed, uint32_t type_count) {
    struct random random = {seed};
    uint32_t count = 1 + (uint32_t)random_below(&random, MAX_OBJECTS);
    uint64_t degrees = 1 + random_below(&random, 5), reach = 1 + random_below(&random, count);
    struct heap_graph *graph = sketch_new(count, 6 * count + 10);
    for (uint32_t object = 0; object < count; object++) {
        char type[16];
        snprintf(type, sizeof type, "T%u", type_count > 0 ? (unsigned)random_below(&random, type_count) : object);
        sketch_object(graph, type, 24 + (uint32_t)random_below(&random, 1000));
        if (seed % 2 == 0 && object + 1 < count)
            sketch_reference(graph, object + 1);
        for (uint64_t i = random_below(&random, degrees + 1); i > 0; i--)
            sketch_reference(graph, (uint32_t)((object + count - reach / 2 + random_below(&random, reach)) % count));
    }
    for (uint64_t i = random_below(&random, 8); i > 0; i--)
        sketch_root(graph, HEAP_ROOT_STATIC, FIELDS[random_below(&random, 1 + seed % MAX_FIELDS)],
                    (uint32_t)random_below(&random, count));
    for (uint64_t i = random_below(&random, 4); i > 0; i--) {
        uint32_t key = (uint32_t)random_below(&random, count);
        sketch_dependency(graph, key, (uint32_t)random_below(&random, count));
    }
    return graph;
}

/* Sets of objects, and of fields, are masks. */
static uint64_t bit(uint32_t number) {
    return UINT64_C(1) << number;
}

/* What the fields keep alive if the objects in `removed` are gone. */
static uint64_t alive(const struct heap_graph *graph, uint64_t fields, uint64_t removed) {
    uint64_t found = 0, before;
    for (size_t i = 0; i < graph->root_count; i++)
        if ((fields & bit((uint32_t)(heap_graph_name(graph, graph->roots[i].name)[2] - 'a'))) != 0)
            found |= bit(graph->roots[i].object) & ~removed;
    do {
        before = found;
        for (uint32_t object = 0; object < graph->object_count; object++)
            for (uint32_t i = graph->first_reference[object]; i < graph->first_reference[object + 1]; i++)
                found |= (found & bit(object)) != 0 ? bit(graph->references[i]) & ~removed : 0;
        for (size_t i = 0; i < graph->dependency_count; i++)
            found |= (found & bit(graph->dependencies[i].key)) != 0 ? bit(graph->dependencies[i].value) & ~removed : 0;
    } while (found != before);
    return found;
}

static uint64_t freed_with(const struct heap_graph *graph, uint32_t object) {
    return alive(graph, UINT64_MAX, 0) & ~alive(graph, UINT64_MAX, bit(object));
}

static int64_t bytes_of(const struct heap_graph *graph, uint64_t objects) {
    int64_t bytes = 0;
    for (uint32_t object = 0; object < graph->object_count; object++)
        bytes += (objects & bit(object)) != 0 ? graph->sizes[object] : 0;
    return bytes;
}

static const char *root_of(const struct profile *profile, const struct profile_stack *stack) {
    return profile_frame_name(profile, stack->frames[stack->depth - 1]);
}

/* Of the chains that have a root and this frame. */
static int64_t bytes_under(const struct profile *profile, const char *name) {
    int64_t bytes = 0;
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        bool has_it = false;
        for (size_t level = 0; level < stack.depth; level++)
            has_it |= strcmp(profile_frame_name(profile, stack.frames[level]), name) == 0;
        bytes += has_it && strcmp(root_of(profile, &stack), HEAP_NO_ROOT_NAME) != 0 ? stack.value : 0;
    }
    return bytes;
}

static struct heap_summary summary_of(const struct heap_graph *graph) {
    struct heap_summary summary;
    struct error err;
    ck_assert_int_eq(heap_summary_open(&summary, graph, HEAP_VIEW_HOLDERS, &err), 0);
    return summary;
}

static void check_types_and_fields(const struct heap_graph *graph, const struct profile *profile) {
    uint64_t freed[MAX_OBJECTS + MAX_FIELDS + 1] = {0}; /* by name */
    for (uint32_t object = 0; object < graph->object_count; object++)
        freed[graph->types[object]] |= freed_with(graph, object);
    for (uint32_t name = 1; name < graph->names.count; name++)
        if (heap_graph_name(graph, name)[0] == 'T')
            ck_assert_int_eq(bytes_under(profile, heap_graph_name(graph, name)), bytes_of(graph, freed[name]));
    for (uint32_t field = 0; field < MAX_FIELDS; field++) {
        char name[16];
        snprintf(name, sizeof name, "static %s", FIELDS[field]);
        ck_assert_int_eq(bytes_under(profile, name),
                         bytes_of(graph, alive(graph, UINT64_MAX, 0) & ~alive(graph, ~bit(field), 0)));
    }
}

/* With one type for each object this checks every object's retained size. With few, that folding loses nothing. */
START_TEST(a_frame_holds_what_would_be_freed_without_it) {
    for (uint64_t seed = 0; seed < 600; seed++) {
        struct heap_graph *graph = random_graph(seed, seed < 400 ? 0 : 1 + seed % 5);
        struct heap_summary summary = summary_of(graph);
        check_types_and_fields(graph, summary.profile);
        ck_assert_int_eq(profile_total_count(summary.profile), graph->object_count);
        ck_assert_int_eq(profile_total_value(summary.profile), bytes_of(graph, UINT64_MAX));
        ck_assert_int_eq(profile_total_value(summary.types), bytes_of(graph, UINT64_MAX));
        heap_summary_close(&summary);
        heap_graph_free(graph);
    }
}
END_TEST

static void expect_root(const struct heap_graph *graph, uint32_t object, char name[128]) {
    const char *sharers[MAX_FIELDS];
    size_t count = 0;
    for (uint32_t field = 0; field < MAX_FIELDS; field++)
        if ((alive(graph, bit(field), 0) & bit(object)) != 0)
            sharers[count++] = FIELDS[field];
    if (count == 0)
        snprintf(name, 128, "[no root]");
    else if (count == 1)
        snprintf(name, 128, "static %s", sharers[0]);
    else if (count == 2)
        snprintf(name, 128, "[shared by static %s and static %s]", sharers[0], sharers[1]);
    else
        snprintf(name, 128,
                 count == 3 ? "[shared by static %s, static %s and static %s]"
                            : "[shared by static %s, static %s, static %s and others]",
                 sharers[0], sharers[1], sharers[2]);
}

START_TEST(a_chain_begins_with_the_roots_that_reach_its_object) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct heap_graph *graph = random_graph(seed, 0);
        struct heap_summary summary = summary_of(graph);
        ck_assert_uint_eq(profile_stack_count(summary.profile), graph->object_count);
        for (size_t i = 0; i < graph->object_count; i++) {
            struct profile_stack stack = profile_stack_at(summary.profile, i);
            char expected[128];
            expect_root(graph, (uint32_t)strtoul(profile_frame_name(summary.profile, stack.frames[0]) + 1, NULL, 10),
                        expected);
            ck_assert_str_eq(root_of(summary.profile, &stack), expected);
        }
        heap_summary_close(&summary);
        heap_graph_free(graph);
    }
}
END_TEST

START_TEST(roots_and_types_are_named_in_plain_words) {
    struct heap_graph *graph = sketch_of("System.Collections.Generic.List`1[Shop.Order] 1\nA 2\nA 3\nA 4\nA 5\nA 6\n"
                                         "A 7\nA 8\nA 9\nBox`1[System.Int32,Shop.Cart+<PayAsync>d__3] 10\nC 11\n");
    sketch_root(graph, HEAP_ROOT_STATIC, "Shop.Cart.<Current>k__BackingField", 0);
    sketch_root(graph, HEAP_ROOT_THREAD_STATIC, "Shop.Cart.scratch", 1);
    for (enum heap_root_kind kind = 0; kind < HEAP_ROOT_KIND_COUNT; kind++)
        sketch_root(graph, kind, NULL, 2 + kind);
    sketch_root(graph, HEAP_ROOT_STACK, NULL, 9);
    sketch_root(graph, HEAP_ROOT_STACK, NULL, 9);
    sketch_root(graph, HEAP_ROOT_STACK, NULL, 10);
    sketch_root(graph, HEAP_ROOT_STATIC, "System.Console.s_out", 10);
    sketch_root(graph, HEAP_ROOT_STATIC, "Zoo.Log.writer", 10);
    struct heap_summary summary = sketch_summary(graph, HEAP_VIEW_HOLDERS);
    const char *expected[] = {
        "static Shop.Cart.Current;System.Collections.Generic.List<Order>",
        "thread static Shop.Cart.scratch;A",
        "[a static field];A",
        "[a thread static];A",
        "[a thread's stack];A",
        "[a GC handle];A",
        "[a pinned GC handle];A",
        "[the finaliser queue];A",
        "[the runtime];A",
        "[a thread's stack];Box<Int32, Cart.PayAsync>",
        "[shared by static Zoo.Log.writer, static System.Console.s_out and a thread's stack];C",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        ck_assert_msg(value_of(summary.profile, expected[i]) == (int64_t)i + 1, "%s", expected[i]);
    heap_summary_close(&summary);
}
END_TEST

START_TEST(what_no_root_reaches_is_counted_and_shares_nothing) {
    struct heap_graph *graph = sketch_of("Kept 1\nInner 2 0\nOuter 4 1\nRing 8 4\nRing 16 3\n");
    sketch_root(graph, HEAP_ROOT_HANDLE, NULL, 0);
    struct heap_summary summary = sketch_summary(graph, HEAP_VIEW_HOLDERS);
    ck_assert_int_eq(value_of(summary.profile, "[a GC handle];Kept"), 1);
    ck_assert_int_eq(value_of(summary.profile, "[no root];Outer;Inner"), 2);
    ck_assert_int_eq(value_of(summary.profile, "[no root];Ring"), 24);
    heap_summary_close(&summary);
}
END_TEST

START_TEST(an_empty_graph_and_a_huge_object_are_summed) {
    struct heap_summary summary = sketch_summary(heap_graph_new(), HEAP_VIEW_HOLDERS);
    ck_assert_uint_eq(profile_stack_count(summary.profile), 0);
    heap_summary_close(&summary);
    struct heap_graph *graph = sketch_of("System.Int64[] 4294967295\n");
    graph->huge = calloc(graph->huge_count = 1, sizeof *graph->huge);
    graph->huge[0].bytes = 16000000024;
    summary = sketch_summary(graph, HEAP_VIEW_HOLDERS);
    ck_assert_int_eq(value_of(summary.profile, "[no root];System.Int64[]"), 16000000024);
    ck_assert_int_eq(value_of(summary.types, "System.Int64[]"), 16000000024);
    heap_summary_close(&summary);
}
END_TEST

/* Climbing from each item to the root, link by link, would not end within the test's time limit. */
START_TEST(a_long_list_is_one_frame_though_a_table_holds_its_items_too) {
    enum { LINKS = 1000000 };
    struct heap_graph *graph = sketch_new(2 * LINKS + 1, 3 * LINKS);
    for (uint32_t i = 0; i < LINKS; i++) {
        uint32_t link = sketch_object(graph, "Link", 32);
        sketch_reference(graph, link + 1);
        if (i + 1 < LINKS)
            sketch_reference(graph, link + 2);
        sketch_object(graph, "Item", 24);
    }
    sketch_root(graph, HEAP_ROOT_STATIC, "S.list", 0);
    sketch_root(graph, HEAP_ROOT_STATIC, "S.table", sketch_object(graph, "Item[]", 8));
    for (uint32_t i = 0; i < LINKS; i++)
        sketch_reference(graph, 2 * i + 1);
    struct heap_summary summary = sketch_summary(graph, HEAP_VIEW_HOLDERS);
    ck_assert_uint_eq(profile_stack_count(summary.profile), 3);
    ck_assert_int_eq(value_of(summary.profile, "static S.list;Link"), 32 * LINKS);
    ck_assert_int_eq(value_of(summary.profile, "[shared by static S.list and static S.table];Item"), 24 * LINKS);
    heap_summary_close(&summary);
}
END_TEST

START_TEST(a_repeat_folds_only_where_no_type_is_lost) {
    struct heap_graph *graph = sketch_of("A 1 1\nB 2 2\nA 4 3\nB 8 4\nA 16 5\nB 32 6\nC 64\n");
    sketch_root(graph, HEAP_ROOT_STATIC, "S.a", 0);
    struct heap_summary summary = sketch_summary(graph, HEAP_VIEW_HOLDERS);
    ck_assert_int_eq(value_of(summary.profile, "static S.a;A"), 1);
    ck_assert_int_eq(value_of(summary.profile, "static S.a;A;B"), 2 + 8 + 32);
    ck_assert_int_eq(value_of(summary.profile, "static S.a;A;B;A"), 4 + 16);
    ck_assert_int_eq(value_of(summary.profile, "static S.a;A;B;C"), 64);
    ck_assert_uint_eq(profile_note_count(summary.profile), 0);
    heap_summary_close(&summary);
}
END_TEST

START_TEST(a_tree_of_many_types_is_cut_and_leaves_room_for_later_holders) {
    enum { NODES = 400000, LATER = 100 };
    struct heap_graph *graph = sketch_new(NODES + LATER + 1, NODES + LATER);
    struct random random = {1};
    for (uint32_t node = 0; node < NODES; node++) {
        char type[16];
        snprintf(type, sizeof type, "T%u", (unsigned)random_below(&random, 500));
        sketch_object(graph, type, 24);
        for (uint32_t child = 2 * node + 1; child <= 2 * node + 2 && child < NODES; child++)
            sketch_reference(graph, child);
    }
    sketch_root(graph, HEAP_ROOT_STATIC, "S.a", 0);
    sketch_root(graph, HEAP_ROOT_STATIC, "S.b", sketch_object(graph, "Cache", 24));
    for (uint32_t i = 1; i <= LATER; i++)
        sketch_reference(graph, NODES + i);
    for (uint32_t i = 0; i < LATER; i++)
        sketch_object(graph, "Page", 100000);
    struct heap_summary summary = sketch_summary(graph, HEAP_VIEW_HOLDERS);
    ck_assert_uint_lt(profile_stack_count(summary.profile), NODES / 2);
    ck_assert(has_warning(summary.profile, HEAP_FRAME_REST));
    ck_assert_int_eq(bytes_under(summary.profile, "static S.a"), 24 * NODES);
    ck_assert_int_eq(value_of(summary.profile, "static S.b;Cache;Page"), 100000 * LATER);
    ck_assert_int_eq(profile_total_count(summary.profile), NODES + LATER + 1);
    heap_summary_close(&summary);
}
END_TEST

START_TEST(a_chain_of_ever_new_types_is_cut) {
    enum { LENGTH = 1000 };
    struct heap_graph *graph = sketch_new(LENGTH, LENGTH);
    for (uint32_t i = 0; i < LENGTH; i++) {
        char type[16];
        snprintf(type, sizeof type, "T%u", i);
        sketch_object(graph, type, 1);
        sketch_reference(graph, (i + 1) % LENGTH);
    }
    sketch_root(graph, HEAP_ROOT_STATIC, "S.a", 0);
    struct heap_summary summary = sketch_summary(graph, HEAP_VIEW_HOLDERS);
    ck_assert_int_eq(bytes_under(summary.profile, "T0"), LENGTH);
    ck_assert_int_eq(bytes_under(summary.profile, HEAP_FRAME_REST), LENGTH - (HEAP_CHAIN_MAX_FRAMES - 2));
    ck_assert_uint_eq(profile_stack_count(summary.types), LENGTH);
    heap_summary_close(&summary);
}
END_TEST

START_TEST(a_want_of_memory_is_an_error_and_never_a_wrong_answer) {
    struct heap_graph *graph = random_graph(10, 4);
    struct heap_summary whole = summary_of(graph);
    bool has_failed = true;
    for (size_t nth = 1; has_failed; nth++) {
        struct heap_summary summary;
        struct error err;
        fail_allocation(nth);
        int rc = heap_summary_open(&summary, graph, HEAP_VIEW_HOLDERS, &err);
        has_failed = allocation_failed();
        fail_allocation(0);
        ck_assert(rc == 0 || (rc == -ENOMEM && has_failed));
        if (rc == 0) {
            ck_assert_uint_eq(profile_stack_count(summary.profile), profile_stack_count(whole.profile));
            check_types_and_fields(graph, summary.profile);
        }
        heap_summary_close(&summary);
    }
    heap_summary_close(&whole);
    heap_graph_free(graph);
}
END_TEST

TEST_MAIN(a_frame_holds_what_would_be_freed_without_it, a_chain_begins_with_the_roots_that_reach_its_object,
          roots_and_types_are_named_in_plain_words, what_no_root_reaches_is_counted_and_shares_nothing,
          an_empty_graph_and_a_huge_object_are_summed, a_long_list_is_one_frame_though_a_table_holds_its_items_too,
          a_repeat_folds_only_where_no_type_is_lost, a_tree_of_many_types_is_cut_and_leaves_room_for_later_holders,
          a_chain_of_ever_new_types_is_cut, a_want_of_memory_is_an_error_and_never_a_wrong_answer)
