/* What the text formats say. */
#include <jansson.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/profile/process.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

static char *one_written_as(const char *format, const struct profile *profile, bool by_count) {
    return written_as(format, &(struct profile_set){"shop", &profile, 1, .by_count = by_count});
}

START_TEST(the_ending_picks_the_format) {
    const char *ending = NULL;
    ck_assert_str_eq(profile_format_of_path("a.b/OUT.PB.GZ", &ending)->name, "pprof");
    ck_assert_str_eq(ending, ".PB.GZ");
    ck_assert_str_eq(profile_format_of_path("x.speedscope.json", NULL)->name, "speedscope");
    ck_assert_ptr_null(profile_format_of_path("x.json", NULL));
    ck_assert_ptr_null(profile_format_of_path("", NULL));
}
END_TEST

START_TEST(folded_is_root_first_and_survives_any_name) {
    struct profile *profile = profile_new(PROFILE_CPU, MIB);
    add_stack(profile, "Main;Leaf", 3, 1234567890123);
    uint32_t odd = profile_frame(profile, "a;b\nc\x1b[0m\xff é", NULL);
    profile_add(profile, &odd, 1, 2, 0);
    char *by_value = one_written_as("folded", profile, false);
    char *by_count = one_written_as("folded", profile, true);
    ck_assert_str_eq(by_value, "Main;Leaf 1234567890123\n");
    ck_assert_str_eq(by_count, "Main;Leaf 3\na:b?c?[0m? é 2\n");
    free(by_value);
    free(by_count);
    profile_free(profile);
}
END_TEST

START_TEST(folded_lines_may_be_longer_than_its_buffer) {
    struct profile *profile = profile_new(PROFILE_CPU, PROFILE_NO_LIMIT);
    char name[PROFILE_MAX_NAME_BYTES] = "";
    memset(name, 'x', sizeof name - 1);
    uint32_t frames[200];
    for (size_t i = 0; i < ARRAY_LENGTH(frames); i++)
        frames[i] = profile_frame(profile, name, NULL);
    profile_add(profile, frames, ARRAY_LENGTH(frames), 1, 7);
    char *text = one_written_as("folded", profile, false);
    ck_assert_uint_eq(strlen(text), ARRAY_LENGTH(frames) * sizeof name + 2);
    ck_assert_str_eq(text + strlen(text) - 4, "x 7\n");
    free(text);
    profile_free(profile);
}
END_TEST

START_TEST(speedscope_holds_several_types_over_one_frame_list) {
    struct profile *profiles[] = {profile_of(PROFILE_CPU, "Main;A 5"), profile_of(PROFILE_ALLOC, "\"B\\;new T 9")};
    char *text = written_as(
        "speedscope", &(struct profile_set){"\xff", (const struct profile *const *)profiles, 2, .by_count = false});
    json_t *file = json_loads(text, 0, NULL);
    json_t *frames = NULL;
    const char *unit = NULL;
    int root = 0;
    int weight = 0;
    ck_assert_int_eq(json_unpack(file, "{s:{s:o}, s:[{}, {s:s, s:[[i]], s:[i]}]}", "shared", "frames", &frames,
                                 "profiles", "unit", &unit, "samples", &root, "weights", &weight),
                     0);
    ck_assert_str_eq(json_string_value(json_object_get(json_array_get(frames, root), "name")), "\"B\\");
    ck_assert_str_eq(unit, "bytes");
    ck_assert_int_eq(weight, 9);
    json_decref(file);
    free(text);
    profile_free(profiles[0]);
    profile_free(profiles[1]);
}
END_TEST

START_TEST(the_table_names_types_methods_and_own_code) {
    struct profile *profile =
        profile_of(PROFILE_ALLOC, "Shop.Main;Shop.Render;System.String.Concat;new System.String 3000000\n"
                                  "Shop.Main;new Shop.Order 1000000");
    *profile_edit_info(profile) = (struct profile_info){.duration_ns = 2 * NS_PER_SECOND, .events_lost = 1};
    char *text = one_written_as("text", profile, false);
    assert_contains(text, "Total:   4.00 MB (2.00 MB/s) in 2 objects\n");
    assert_contains(text, "Warning: 1 event was lost");
    assert_contains(text, "3.00 MB   75.0%  new System.String  <- Shop.Render (100%)\n");
    assert_contains(text, "1.00 MB   25.0%    4.00 MB  100.0%  Shop.Main\n");
    assert_contains(text, "3.00 MB   75.0%    3.00 MB   75.0%  Shop.Render\n");
    free(text);
    profile_free(profile);
}
END_TEST

START_TEST(a_comparison_is_per_second) {
    /* The base is ten times as long. Per second, Slower doubles, Faster halves and Same stays. */
    struct profile *base =
        profile_of(PROFILE_CPU, "A.Same 5000000000\nA.Slower;System.Spin 1000000000\nA.Faster 3000000000");
    struct profile *now =
        profile_of(PROFILE_CPU, "A.Same 500000000\nA.Slower;System.Spin 200000000\nA.Faster 150000000");
    /* As if sampled every millisecond. */
    add_stack(base, "A.Rare", 9000, 20000000);
    add_stack(now, "A.Rare", 850, 4000000);
    profile_edit_info(base)->duration_ns = 10 * NS_PER_SECOND;
    profile_edit_info(now)->duration_ns = NS_PER_SECOND;
    char *text = written_as("text", &(struct profile_set){"shop", &(const struct profile *){now}, 1,
                                                          .bases = &(const struct profile *){base}});
    assert_contains(text, "+100 ms/s   +100%     100 ms/s    200 ms/s  A.Slower\n");
    assert_contains(text, "-150 ms/s    -50%     300 ms/s    150 ms/s  A.Faster\n");
    assert_contains(text, "+100%?   2.00 ms/s   4.00 ms/s  A.Rare\n");
    assert_lacks(text, "A.Same");
    free(text);
    profile_free(base);
    profile_free(now);
}
END_TEST

START_TEST(an_empty_profile_is_written_in_every_format) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        struct profile *profile = profile_new(type, MIB);
        for (size_t i = 0; profile_format_at(i) != NULL; i++)
            free(one_written_as(profile_format_at(i)->name, profile, false));
        char *text = one_written_as("text", profile, false);
        assert_contains(text, "Total:   0");
        assert_lacks(text, "nan");
        free(text);
        profile_free(profile);
    }
}
END_TEST

START_TEST(a_few_collections_give_no_rate_of_allocation) {
    struct gc_summary gc = {.collections = {4}, .allocated_bytes = 30000000};
    struct profile_set set = {"shop", .collections = &gc, .collections_time = {10 * NS_PER_SECOND, 10 * NS_PER_SECOND}};
    char *text = written_as("text", &set);
    assert_contains(text, "Count:   4 ");
    assert_lacks(text, "Rate:");
    free(text);
    gc.collections[GC_GEN0] = 40;
    text = written_as("text", &set);
    assert_contains(text, "Rate:    3.00 MB/s allocated\n");
    free(text);
}

TEST_MAIN(a_few_collections_give_no_rate_of_allocation, the_ending_picks_the_format,
          folded_is_root_first_and_survives_any_name, folded_lines_may_be_longer_than_its_buffer,
          speedscope_holds_several_types_over_one_frame_list, the_table_names_types_methods_and_own_code,
          a_comparison_is_per_second, an_empty_profile_is_written_in_every_format)
