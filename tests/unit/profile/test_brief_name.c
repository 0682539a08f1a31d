/* Long names in what people read. The generic ones are those of Garnet's storage engine. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "daemon/format/thread_dump_text.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/filter.h"
#include "daemon/profile/thread_dump.h"
#include "daemon/top/view.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

#define STORE "StoreFunctions<GarnetKeyComparer, GarnetRecordTriggers>"
#define PAIR STORE ", ObjectAllocator<" STORE ">"
#define TABLE "Tsavorite.core.TsavoriteKV<" PAIR ">"
#define BRIEF_TABLE "Tsavorite.core.TsavoriteKV<StoreFunctions<...>, ObjectAllocator<...>>"
#define CONTEXT "BasicContext<FixedSpanByteKey, StringInput, StringOutput, Int64, MainSessionFunctions, " PAIR ">"
#define PLAIN "Microsoft.CodeAnalysis.CSharp.Symbols.SourceMemberContainerTypeSymbol.BuildMembersAndInitializers"

START_TEST(type_arguments_go_from_the_inside_and_then_from_the_end) {
    static const char *const cases[][2] = {
        {"", ""},
        {"A.Log<" STORE ">.Add", "A.Log<" STORE ">.Add"},
        {"A.Log<List<List<" STORE ">>, List<List<" STORE ">>>.Add", "A.Log<List<List<...>>, List<List<...>>>.Add"},
        {TABLE ".Find", BRIEF_TABLE ".Find"},
        {"new " TABLE ".Page<Byte[,], " STORE ">[]",
         "new Tsavorite.core.TsavoriteKV<StoreFunctions<...>, ...>.Page<Byte[,], ...>[]"},
        {"Tsavorite.core." CONTEXT ".Read",
         "Tsavorite.core.BasicContext<FixedSpanByteKey, StringInput, StringOutput, Int64, ...>.Read"},
        {"Garnet.GarnetApi<" CONTEXT ", " CONTEXT ">.GET",
         "Garnet.GarnetApi<BasicContext<...>, BasicContext<...>>.GET"},
        {PLAIN "<" STORE ">.Cache<T, T>.<closure>..ctor", PLAIN "<...>.Cache<T, T>.<closure>..ctor"},
        {PLAIN ".Token<String>", PLAIN ".Token<String>"},
        {PLAIN ".getDeclaredMembers", PLAIN ".getDeclaredMembers"},
        {TABLE ".Find (AVeryLongNameForAFileOfHelpers.Part.cs:249-251)",
         BRIEF_TABLE ".Find (AVeryLongNameForAFileOfHelpers.Part.cs:249-251)"},
        {TABLE "::operator<<", TABLE "::operator<<"},
        {TABLE "::operator->", TABLE "::operator->"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct frame_name brief = brief_name(cases[i][0]);
        ck_assert_str_eq(brief.text, cases[i][1]);
    }
}

START_TEST(a_narrow_screen_keeps_the_method) {
    static const struct {
        const char *name;
        size_t room;
        const char *shown;
    } cases[] = {
        {"Shop.Cart.Add", 13, "Shop.Cart.Add"},
        {"Shop.Cart.Add", 12, "...Cart.Add"},
        {"Shop.Cart.Add", 0, "...Add"},
        {"Shop.Carts.Line..ctor", 14, "...Line..ctor"},
        {"Shop.Carts.Add (Cart.cs:7)", 20, "...Add (Cart.cs:7)"},
        {TABLE ".Find", 40, "Tsavorite.core.TsavoriteKV<...>.Find"},
        {TABLE ".Find", 25, "...TsavoriteKV<...>.Find"},
        {"new System.Text.StringBuilder", 21, "new ...StringBuilder"},
        {"[libcrypto.so.3]", 8, "[libcrypto.so.3]"},
        {"A.LongMethod", 8, "A.LongMethod"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct frame_name brief = brief_name_within(cases[i].name, cases[i].room);
        ck_assert_str_eq(brief.text, cases[i].shown);
    }
}

START_TEST(any_text_is_shortened_within_its_bounds) {
    static const char *const PIECES[] = {"<", ">", "a<", "a<<>>", ", ", ".", " (", ")", "[", "new ", "name"};
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        char name[PROFILE_MAX_NAME_BYTES + 16] = "", *end = name;
        ptrdiff_t length = round % 100 == 0 ? PROFILE_MAX_NAME_BYTES : round % 150;
        while (end - name < length)
            end = stpcpy(end, PIECES[round % 200 == 0 ? 3 : (size_t)rand_r(&seed) % ARRAY_LENGTH(PIECES)]);
        ck_assert_uint_lt(strlen(brief_name(name).text), PROFILE_MAX_NAME_BYTES);
        ck_assert_uint_lt(strlen(brief_name_within(name, (size_t)round % 40).text), PROFILE_MAX_NAME_BYTES);
    }
}

static void assert_is_brief(char *text) {
    assert_contains(text, BRIEF_TABLE);
    assert_lacks(text, STORE);
    free(text);
}

START_TEST(tables_are_brief_and_files_are_whole) {
    static const struct {
        enum profile_type type;
        const char *base, *now;
    } cases[] = {
        {PROFILE_ALLOC, "A.Main;new A.B 100", "A.Main;" TABLE ".Find;System.Array.Resize;new " TABLE " 900"},
        {PROFILE_HOLDERS, "static A.B.C;A.D 100", "static " TABLE ".All;" TABLE " 900"},
        {PROFILE_PENDING, "A.Run 1", TABLE ".Run;" TABLE ".Flush 9"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct profile *base = profile_of(cases[i].type, cases[i].base), *now = profile_of(cases[i].type, cases[i].now);
        profile_edit_info(base)->duration_ns = profile_edit_info(now)->duration_ns = NS_PER_SECOND;
        struct profile_set set = {"shop", &(const struct profile *){now}, .profile_count = 1};
        assert_is_brief(written_as("text", &set));
        char *folded = written_as("folded", &set);
        assert_contains(folded, TABLE);
        free(folded);
        set.bases = &(const struct profile *){base};
        assert_is_brief(written_as("text", &set));
        profile_free(base);
        profile_free(now);
    }
}

START_TEST(the_stacks_of_threads_are_brief) {
    struct thread_dump *dump = thread_dump_new();
    uint32_t frame = profile_frame(dump->names, TABLE ".Find", NULL);
    ck_assert(thread_dump_add(dump, &(struct dumped_thread){.id = 1, .frames = &frame, .depth = 1}));
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    ck_assert_int_eq(thread_dump_write_text(out, dump, NULL), 0);
    fclose(out);
    assert_is_brief(text);
    thread_dump_free(dump);
}

START_TEST(top_fits_the_method_on_the_screen) {
    struct top_view view = {0};
    struct window_result *window = calloc(1, sizeof *window);
    window->profiles[PROFILE_CPU] = profile_of(PROFILE_CPU, TABLE ".TryFindRecord 5");
    top_windows_add(&view.windows, window);
    ck_assert_int_eq(top_view_rebuild(&view, &(struct error){0}), 0);
    struct top_line row = top_view_row(&view, 0, 80);
    ck_assert_uint_le(strlen(row.text), 80);
    assert_contains(row.text, "TsavoriteKV<...>.TryFindRecord");
    top_view_free(&view);
}

START_TEST(a_name_from_a_table_works_as_a_pattern) {
    struct profile *profile = profile_of(PROFILE_CPU, TABLE ".Find 5\n" TABLE ".Add 7"), *kept;
    struct profile_filter *filter;
    ck_assert_int_eq(profile_filter_new(BRIEF_TABLE ".Find", NULL, &filter, &(struct error){0}), 0);
    ck_assert_int_eq(profile_filter_apply(filter, profile, &kept, &(struct error){0}), 0);
    ck_assert_int_eq(profile_total_value(kept), 5);
    profile_filter_free(filter);
    profile_free(kept);
    profile_free(profile);
}

TEST_MAIN(type_arguments_go_from_the_inside_and_then_from_the_end, a_narrow_screen_keeps_the_method,
          any_text_is_shortened_within_its_bounds, tables_are_brief_and_files_are_whole,
          the_stacks_of_threads_are_brief, top_fits_the_method_on_the_screen, a_name_from_a_table_works_as_a_pattern)
