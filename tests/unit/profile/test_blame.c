/* Which method and line a table blames. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "daemon/format/pprof.h"
#include "daemon/profile/filter.h"
#include "daemon/profile/inlining.h"
#include "daemon/top/view.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

#define ENDPOINT "Microsoft.AspNetCore.Routing.EndpointMiddleware.Invoke"

static char *table_of(const struct profile *profile, const struct profile *base) {
    return written_as("text", &(struct profile_set){"shop", &profile, 1, .bases = base != NULL ? &base : NULL});
}

START_TEST(the_search_for_a_site_stops_where_a_request_is_passed_on) {
    static const char *const cases[][2] = {
        {"A.Log.InvokeAsync;" ENDPOINT ";lambda_method5;System.String.Concat 1", "lambda_method5"},
        {"A.Log.InvokeAsync;" ENDPOINT ";System.Text.Json.Write 1", "System.Text.Json.Write"},
        {"A.Log.InvokeAsync;lambda_method5;System.String.Concat 1", "lambda_method5"},
        {"A.Main.lambda#0;lambda_method5 1", "lambda_method5"},
        {"A.Log.InvokeAsync;" ENDPOINT ";lambda_method5;A.Orders.Get;System.String.Concat 1", "A.Orders.Get"},
        {"A.Log.InvokeAsync;Microsoft.AspNetCore.Http.HeaderDictionary.Add 1", "A.Log.InvokeAsync"},
        {"A.Main.lambda#0;Microsoft.EntityFrameworkCore.Query.MoveNext;lambda_method9 1", "A.Main.lambda#0"},
        {"A.Mapper.Map;lambda_method9 1", "A.Mapper.Map"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct profile *profile = profile_of(PROFILE_CPU, cases[i][0]);
        struct method_table table;
        ck_assert_int_eq(method_table_of_sites(profile, false, &table, &(struct error){0}), 0);
        ck_assert_str_eq(table.rows[0].name, cases[i][1]);
        method_table_free(&table);
        profile_free(profile);
    }
}
END_TEST

START_TEST(own_code_goes_by_whole_parts_of_names_and_assemblies) {
    static const struct {
        const char *prefix;
        bool is_own;
    } cases[] = {{"shop", true}, {"Shop.Cart", true}, {"Sho", false},  {"Sho*", true},
                 {"Acme", true}, {"Acme.Web", true},  {"Cart", false}, {"Shop.Cart.Add.More", false}};
    struct profile *profile = profile_new(PROFILE_CPU, MIB);
    uint32_t frame = profile_frame(profile, "Shop.Cart<Int32>.Add", "Acme.Web");
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        profile_set_own_code(profile, &(struct text_list){1, {cases[i].prefix}});
        ck_assert_msg(profile_frame_is_own(profile, frame) == cases[i].is_own, "%s", cases[i].prefix);
    }
    profile_set_own_code(profile, &(struct text_list){0});
    ck_assert(profile_frame_is_own(profile, profile_frame(profile, "Interop.Zlib.Deflate", "Shop")));
    ck_assert(!profile_frame_is_own(profile, profile_frame(profile, "Interop.Sys.WaitForSocketEvents", NULL)));
    profile_free(profile);
}
END_TEST

START_TEST(top_follows_own_code_and_lines) {
    struct top_view view = {.by_line = true, .own_code = true, .own_prefixes = {1, {"Shop"}}};
    struct window_result *window = calloc(1, sizeof *window);
    window->profiles[PROFILE_CPU] = profile_of(PROFILE_CPU, "Shop.Pay@shop@/s/Pay.cs:7;Dapper.Query@Dapper 5");
    top_windows_add(&view.windows, window);
    ck_assert_int_eq(top_view_rebuild(&view, &(struct error){0}), 0);
    ck_assert_uint_eq(view.table.count, 1);
    ck_assert_str_eq(view.table.rows[0].name, "Shop.Pay (Pay.cs:7)");
    top_view_free(&view);
}
END_TEST

/* One second, with a sample for each millisecond in A.Loop itself, and in a method that it calls. */
static struct profile *second_of(int64_t own_ms, const char *callee, int64_t callee_ms) {
    struct profile *profile = profile_new(PROFILE_CPU, MIB);
    profile_edit_info(profile)->duration_ns = NS_PER_SECOND;
    add_stack(profile, "A.Main;A.Loop", own_ms, own_ms * NS_PER_MS);
    add_stack(profile, callee, callee_ms, callee_ms * NS_PER_MS);
    return profile;
}

static bool is_folded(struct profile *base, struct profile *profile) {
    struct comparison shown;
    ck_assert_int_eq(comparison_open(&shown, base, profile, &(struct error){0}), 0);
    bool folded = has_warning(shown.profile, "Probably inlined");
    ck_assert_int_eq(profile_total_value(shown.base), profile_total_value(base));
    ck_assert_int_eq(profile_total_value(shown.profile), profile_total_value(profile));
    char *text = table_of(profile, base);
    ck_assert(!folded || (strstr(text, " gone") == NULL && strstr(text, " new") == NULL));
    free(text);
    comparison_close(&shown);
    profile_free(base);
    profile_free(profile);
    return folded;
}

START_TEST(a_method_is_taken_for_inlined_only_if_its_caller_took_over) {
    const char *step = "A.Main;A.Loop;A.Step";
    const char *getter = "A.Main;A.Loop;System.List.get_Item";
    ck_assert(is_folded(second_of(100, step, 600), second_of(700, step, 0)));
    ck_assert(is_folded(second_of(100, step, 600), second_of(250, step, 2)));
    ck_assert(is_folded(second_of(100, step, 600), second_of(620, step, 80)));
    ck_assert(is_folded(second_of(100, "A.Main;A.Loop;A.Wrap;A.Step", 600), second_of(700, step, 0)));
    ck_assert(is_folded(second_of(700, step, 0), second_of(100, step, 600)));
    ck_assert(is_folded(second_of(100, getter, 600), second_of(700, getter, 0)));
    ck_assert(!is_folded(second_of(100, step, 600), second_of(110, step, 0)));
    ck_assert(!is_folded(second_of(110, step, 0), second_of(100, step, 600)));
    ck_assert(!is_folded(second_of(100, step, 600), second_of(100, "A.Main;A.Loop;A.Other", 600)));
    ck_assert(!is_folded(second_of(100, step, 2), second_of(110, step, 0)));

    struct profile *cold = second_of(100, step, 600);
    profile_edit_info(cold)->unoptimized_ns = 650 * NS_PER_MS;
    ck_assert(is_folded(cold, second_of(90, step, 0)));

    /* A command that is no longer sent, in a server that has warmed up meanwhile. */
    struct profile *sent = second_of(0, step, 60), *unsent = second_of(2, step, 0);
    profile_edit_info(sent)->unoptimized_ns = 100 * NS_PER_MS;
    add_stack(sent, "A.Main;A.Rest", 900, 900 * NS_PER_MS);
    add_stack(unsent, "A.Main;A.Rest", 900, 900 * NS_PER_MS);
    ck_assert(!is_folded(sent, unsent));
}
END_TEST

START_TEST(the_unoptimised_share_survives_storing_merging_and_filtering) {
    struct error err;
    struct profile *cold = second_of(100, "A.Step", 100);
    struct profile *sum = second_of(100, "A.Step", 100);
    profile_edit_info(cold)->unoptimized_ns = 100 * NS_PER_MS;
    profile_edit_info(sum)->unoptimized_ns = 4 * NS_PER_MS;
    char *warm = table_of(sum, NULL);
    assert_lacks(warm, "optimised");
    struct pprof_bytes bytes;
    ck_assert_int_eq(pprof_encode(cold, NULL, &bytes, &err), 0);
    ck_assert_int_eq(pprof_merge(sum, bytes.data, bytes.size, &err), 0);
    char *page = written_as("html", &(struct profile_set){"shop", (const struct profile *[]){sum}, 1, .bases = NULL});
    assert_contains(page, "\"26% ran in code that the JIT has not optimised yet.\"");
    struct profile_filter *filter = NULL;
    struct profile *kept = NULL;
    ck_assert_int_eq(profile_filter_new("Step", NULL, &filter, &err), 0);
    ck_assert_int_eq(profile_filter_apply(filter, sum, &kept, &err), 0);
    char *filtered = table_of(kept, NULL);
    assert_contains(filtered, "Note:    Before filtering, 26% ran in code that the JIT has not optimised yet.\n");
    free(warm);
    free(page);
    free(filtered);
    free(bytes.data);
    profile_filter_free(filter);
    profile_free(kept);
    profile_free(cold);
    profile_free(sum);
}
END_TEST

START_TEST(the_hottest_line_is_a_share_of_all_that_the_method_answers_for) {
    struct profile *profile = profile_of(PROFILE_CPU, "A.Work@app@/s/A.cs:10 30\n"
                                                      "A.Work@app@/s/A.cs:12-14;System.Sort 50\n"
                                                      "A.Work@app@/s/A.cs:20;A.Other@app 100\n"
                                                      "A.Work@app 20");
    char *text = table_of(profile, NULL);
    assert_contains(text, "A.Work  <- A.cs:12-14 (50%)\n");
    free(text);
    profile_free(profile);
}
END_TEST

START_TEST(source_text_is_cleaned_and_only_web_links_are_kept) {
    static const char *const links[][2] = {{"HTTPS://a.test/@b", "HTTPS://a.test/@b"},
                                           {"javascript:alert(1)", ""},
                                           {"file:///etc/passwd", ""},
                                           {"https://me:secret@a.test/b", ""}};
    for (size_t i = 0; i < ARRAY_LENGTH(links); i++) {
        struct profile *profile = profile_new(PROFILE_CPU, MIB);
        struct source_lines given = {&(struct source_file){"A.cs", links[i][0], ""}, 1, 1, " \tx\x1b = 1; \r"};
        struct source_lines kept =
            profile_frame_lines(profile, profile_locate(profile, profile_frame(profile, "A.B", NULL), given));
        ck_assert_str_eq(kept.file->link, links[i][1]);
        ck_assert_str_eq(kept.text, "    x? = 1;");
        profile_free(profile);
    }
}
END_TEST

TEST_MAIN(the_search_for_a_site_stops_where_a_request_is_passed_on,
          own_code_goes_by_whole_parts_of_names_and_assemblies, top_follows_own_code_and_lines,
          a_method_is_taken_for_inlined_only_if_its_caller_took_over,
          the_unoptimised_share_survives_storing_merging_and_filtering,
          the_hottest_line_is_a_share_of_all_that_the_method_answers_for,
          source_text_is_cleaned_and_only_web_links_are_kept)
