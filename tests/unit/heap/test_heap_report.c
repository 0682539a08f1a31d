#include "daemon/heap/report.h"
#include "tests/unit/support/heap_sketch.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>
#include <string.h>

/* A cache of `pages` pages with a buffer each, and a list of `links` small objects. */
static struct heap_summary shop(uint32_t pages, uint32_t links) {
    struct heap_graph *graph = sketch_new(2 * pages + links + 1, 2 * pages + links + 2);
    sketch_root(graph, HEAP_ROOT_STATIC, "Shop.Cache.pages", sketch_object(graph, "Shop.Page[]", 1000));
    for (uint32_t i = 0; i < pages; i++)
        sketch_reference(graph, 1 + 2 * i);
    for (uint32_t i = 0; i < pages; i++) {
        sketch_reference(graph, sketch_object(graph, "Shop.Page", 100) + 1);
        sketch_object(graph, "System.Byte[]", 9900);
    }
    sketch_root(graph, HEAP_ROOT_STACK, NULL, graph->object_count);
    for (uint32_t i = 0; i < links; i++)
        sketch_reference(graph, sketch_object(graph, "Link", 20) + (i + 1 < links));
    strcpy(graph->origin.service, "shop");
    graph->origin.pid = 7;
    return sketch_summary(graph, HEAP_VIEW_HOLDERS);
}

/* The caller frees it. */
static char *text_of(const struct heap_report *report) {
    char *text = NULL;
    size_t size = 0;
    struct error err;
    FILE *out = open_memstream(&text, &size);
    ck_assert_int_eq(heap_report_write(out, report, &err), 0);
    fclose(out);
    return text;
}

START_TEST(the_largest_holders_and_types_lead) {
    struct heap_summary now = shop(8, 950);
    char *text = text_of(&(struct heap_report){.summary = &now});
    assert_contains(text, "== holders: Memory by holder in shop, pid 7\n");
    assert_contains(text, "Total:   100 kB in 967 objects\n");
    assert_contains(text, "KEEPS ALIVE\n"
                          "     81.0 kB   81.0%              static Shop.Cache.pages\n"
                          "     81.0 kB   81.0%           1    Shop.Page[]\n"
                          "     80.0 kB   80.0%           8      Shop.Page\n"
                          "     79.2 kB   79.2%           8        System.Byte[]\n"
                          "     19.0 kB   19.0%              [a thread's stack]\n"
                          "     19.0 kB   19.0%         950    Link\n");
    assert_contains(text,
                    "OF IT\n     79.2 kB   79.2%           8  System.Byte[]  <- static Shop.Cache.pages (100%)\n");
    free(text);
    text = text_of(&(struct heap_report){&now, .by_count = true});
    assert_contains(text, "KEEPS ALIVE\n         950   98.2%              [a thread's stack]\n");
    assert_contains(text, "OF IT\n         950   98.2%         950  Link  <- [a thread's stack] (100%)\n");
    free(text);
    heap_summary_close(&now);
}
END_TEST

START_TEST(growth_is_listed_by_holder_and_type_with_the_allocating_lines) {
    struct heap_summary base = shop(8, 950), now = shop(10, 900);
    struct profile *allocations = profile_new(PROFILE_HEAP, MIB);
    add_stack(allocations, "Shop.Cache.Add@shop@Cache.cs:12;System.GC.AllocateArray;new System.Byte[]", 3, 25000);
    add_stack(allocations, "Shop.Log.Open@shop@Log.cs:5;new System.Byte[]", 1, 4000);
    add_stack(allocations, "Shop.Cache.Fill;new System.Byte[]", 6, 60000);
    add_stack(allocations, "Shop.Rare.Add;new System.Byte[]", 1, 2000);
    profile_edit_info(allocations)->period = 1000;
    struct profile *earlier = profile_new(PROFILE_HEAP, MIB);
    add_stack(earlier, "Shop.Cache.Fill;new System.Byte[]", 6, 60000);
    add_stack(earlier, "Shop.Cache.Add@shop@Cache.cs:12;new System.Byte[]", 1, 10000);
    char *text = text_of(&(struct heap_report){&now, &base, allocations, .base_allocations = earlier});
    profile_free(earlier);
    assert_contains(text, "KEEPS ALIVE\n    +20.0 kB     81.0 kB      101 kB              static Shop.Cache.pages\n");
    assert_contains(text,
                    "    +19.8 kB     79.2 kB     99.0 kB          +2  System.Byte[]  <- static Shop.Cache.pages");
    assert_contains(text, "about 15.0 kB allocated by Shop.Cache.Add (Cache.cs:12)\n");
    assert_contains(text, "about 4.00 kB allocated by Shop.Log.Open (Log.cs:5)\n");
    assert_lacks(text, "Shop.Cache.Fill");
    assert_lacks(text, "Shop.Rare.Add");
    assert_contains(strstr(text, "SHRANK"), "    -1.00 kB     19.0 kB     18.0 kB              [a thread's stack]\n");
    assert_lacks(text, "Link");
    free(text);
    text = text_of(&(struct heap_report){&now, .base = &now});
    assert_contains(text, "Nothing grew.");
    free(text);
    profile_free(allocations);
    heap_summary_close(&base);
    heap_summary_close(&now);
}
END_TEST

START_TEST(a_nested_type_gets_its_lines_only_where_no_other_could_be_meant) {
    struct heap_summary now = shop(1, 950);
    struct profile *allocations = profile_new(PROFILE_HEAP, MIB);
    add_stack(allocations, "Shop.Chain.Add;new Shop.Chain.Link", 1, 5000);
    add_stack(allocations, "Shop.Web.Add;new Shop.HyperLink", 1, 5000);
    char *text = text_of(&(struct heap_report){&now, .allocations = allocations});
    assert_contains(text, "about 5.00 kB allocated by Shop.Chain.Add\n");
    free(text);
    add_stack(allocations, "Shop.Fence.Add;new Shop.Fence.Link", 1, 5000);
    text = text_of(&(struct heap_report){&now, .allocations = allocations});
    assert_lacks(text, "allocated by");
    free(text);
    profile_free(allocations);
    heap_summary_close(&now);
}
END_TEST

static char *table_of(enum profile_type type, const char *base_lines, const char *lines) {
    struct profile *now = profile_of(type, lines), *base = base_lines != NULL ? profile_of(type, base_lines) : NULL;
    char *text = written_as("text", &(struct profile_set){.profiles = (const struct profile *[]){now},
                                                          .profile_count = 1,
                                                          .bases = (const struct profile *[]){base}});
    profile_free(now);
    profile_free(base);
    return text;
}

START_TEST(a_long_chain_keeps_its_ends_and_the_users_types) {
    char *text = table_of(PROFILE_HOLDERS, NULL,
                          "static S.a;System.A;System.B;System.C;System.D;System.E;Shop.Mine;System.F;System.G;"
                          "System.H;System.I;System.Last 100\n");
    assert_contains(text, "System.C\n");
    assert_contains(text, "(through 2 more)\n");
    assert_contains(text, "Shop.Mine\n");
    assert_contains(text, "(through 1 more)\n");
    assert_contains(text, "System.Last\n");
    assert_lacks(text, "System.E");
    free(text);
}
END_TEST

/* In a profile of methods, this would be taken for the JIT's inlining of the middle one. */
START_TEST(a_holder_that_is_gone_stays_in_a_comparison) {
    const char *base = "Shop.A;Shop.Wrapper;Shop.B 900000000\nShop.A;Shop.Wrapper 900000000\n";
    const char *now = "Shop.A;Shop.B 900000000\nShop.A 900000000\n";
    char *text = table_of(PROFILE_HEAP, base, now);
    assert_contains(text, "inlined");
    free(text);
    text = table_of(PROFILE_HOLDERS, base, now);
    assert_lacks(text, "inlined");
    free(text);
}
END_TEST

START_TEST(a_change_in_who_shares_an_object_is_no_growth) {
    char *text = table_of(PROFILE_HOLDERS,
                          "[shared by static System.A.b and a thread's stack];Shop.Log 5000\n"
                          "[shared by static Shop.Pool<A, B>.c and a thread's stack];Shop.Cart 4000\n"
                          "[shared by static S.a, static S.b and static S.c];Shop.Item 3000\n",
                          "[shared by static System.A.b and static System.C.d];Shop.Log 5000\n"
                          "static Shop.Pool<A, B>.c;Shop.Cart 4000\n"
                          "[shared by static S.a, static S.b, static S.c and others];Shop.Item 3000\n");
    assert_contains(text, "Nothing grew.");
    assert_lacks(text, "SHRANK");
    free(text);
}
END_TEST

START_TEST(a_shared_root_keeps_the_users_fields_and_few_of_the_frameworks) {
    char *text = table_of(PROFILE_HOLDERS, NULL,
                          "[shared by static System.Net.SocketAsyncEngine.s_registeredContexts, static "
                          "System.Threading.ThreadPool.s_workQueue and a thread's stack];Shop.Log 5000\n"
                          "[shared by static Shop.Catalogue.Products.everyOneByItsName, static "
                          "Shop.Catalogue.Products.everyOneByItsNumber and a GC handle];Shop.Item 3000\n");
    assert_contains(text, "  [shared by static SocketAsyncEngine.s_registeredContexts and others]\n");
    assert_contains(text, "ByItsName, static Shop.Catalogue.Products.everyOneByItsNumber and a GC handle]\n");
    free(text);
}
END_TEST

START_TEST(what_has_only_moved_to_another_chain_is_not_listed) {
    char *text = table_of(PROFILE_HOLDERS, "static S.a;Shop.Host;Shop.Catalog 5000\n",
                          "static S.a;Shop.Catalog 5000\nstatic S.a;Shop.Leak 100\n");
    assert_contains(text, "Shop.Leak");
    assert_lacks(text, "Shop.Catalog");
    free(text);
}
END_TEST

START_TEST(a_service_that_the_frameworks_roots_share_answers_for_what_it_holds) {
    struct heap_graph *graph = sketch_of("Shop.Program+<>c__DisplayClass0_0 10 1\nShop.Log 10 2\nSystem.Byte[] 980\n");
    sketch_root(graph, HEAP_ROOT_STATIC, "System.Threading.ThreadPool.s_workQueue", 0);
    sketch_root(graph, HEAP_ROOT_STACK, NULL, 0);
    struct heap_summary now = sketch_summary(graph, HEAP_VIEW_HOLDERS);
    char *text = text_of(&(struct heap_report){.summary = &now});
    assert_contains(text, "  [shared by static ThreadPool.s_workQueue and a thread's stack]\n");
    assert_contains(text, "  System.Byte[]  <- Shop.Log (100%)\n");
    assert_contains(text, "  Shop.Log  <- Shop.Program.<closure> (100%)\n");
    assert_contains(text, "  Shop.Program.<closure>  <- [shared by several roots] (100%)\n");
    free(text);
    heap_summary_close(&now);
}
END_TEST

START_TEST(pending_chains_with_the_users_code_come_first) {
    const char *now = "System.Idle 50\nMicrosoft.Serve;Microsoft.A;Microsoft.B;Shop.Pay;System.Send;System.C;System.D;"
                      "System.E;System.Read 7\n";
    char *text = table_of(PROFILE_PENDING, NULL, now);
    assert_contains(text, "CALL FIRST\n"
                          "           7  Microsoft.Serve\n"
                          "                (through 2 more)\n"
                          "                awaits Shop.Pay\n"
                          "                awaits System.Send\n"
                          "                (through 1 more)\n"
                          "                awaits System.D\n");
    assert_contains(text, "WITHOUT YOUR CODE\n          50  System.Idle\n");
    free(text);
    text = table_of(PROFILE_PENDING, "System.Idle 50\n", now);
    assert_contains(text, "          +7           0           7  Microsoft.Serve\n");
    assert_lacks(text, "System.Idle");
    free(text);
    text = table_of(PROFILE_PENDING, NULL, "");
    assert_contains(text, "No async call is pending.");
    free(text);
}
END_TEST

START_TEST(a_field_that_own_code_lists_is_the_holder_also_in_microsofts_namespace) {
    struct heap_graph *graph = sketch_of("Microsoft.CodeAnalysis.GreenNode[] 100 1\nSystem.String 900");
    sketch_root(graph, HEAP_ROOT_STATIC, "Microsoft.CodeAnalysis.NodeCache.s_cache", 0);
    struct heap_summary now = sketch_summary(graph, HEAP_VIEW_HOLDERS);
    profile_set_own_code(now.profile, &(struct text_list){1, {"microsoft.codeanalysis"}});
    char *text = text_of(&(struct heap_report){.summary = &now});
    assert_contains(text, "System.String  <- static Microsoft.CodeAnalysis.NodeCache.s_cache (100%)\n");
    free(text);
    heap_summary_close(&now);
}
END_TEST

TEST_MAIN(a_field_that_own_code_lists_is_the_holder_also_in_microsofts_namespace, the_largest_holders_and_types_lead,
          growth_is_listed_by_holder_and_type_with_the_allocating_lines,
          a_nested_type_gets_its_lines_only_where_no_other_could_be_meant,
          a_long_chain_keeps_its_ends_and_the_users_types, a_holder_that_is_gone_stays_in_a_comparison,
          a_change_in_who_shares_an_object_is_no_growth, a_shared_root_keeps_the_users_fields_and_few_of_the_frameworks,
          what_has_only_moved_to_another_chain_is_not_listed,
          a_service_that_the_frameworks_roots_share_answers_for_what_it_holds,
          pending_chains_with_the_users_code_come_first)
