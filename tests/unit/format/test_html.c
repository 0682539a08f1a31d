#include "base/clock.h"
#include "base/error.h"
#include "daemon/format/format.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define DATA_START "id=\"profiles\">"
#define HOSTILE "</script><!--<script>\"\\ é"

/* Reads the data as a browser does: up to the first '<'. */
static json_t *contents_of(const struct profile_set *set) {
    char *text = written_as("html", set);
    const char *data = strstr(text, DATA_START) + strlen(DATA_START);
    json_t *contents = json_loadb(data, strcspn(data, "<"), 0, NULL);
    ck_assert_ptr_nonnull(contents);
    free(text);
    return contents;
}

static json_t *member(json_t *contents, const char *name) {
    return json_object_get(json_array_get(json_object_get(contents, "profiles"), 0), name);
}

/* Each letter is a frame, leaf first. */
static void add_letters(struct profile *profile, const char *letters, int64_t count, int64_t value) {
    uint32_t frames[8];
    for (size_t i = 0; letters[i] != '\0'; i++)
        frames[i] = profile_frame(profile, (char[]){letters[i], '\0'}, "m");
    profile_add(profile, frames, strlen(letters), count, value);
}

static struct profile *profile_lasting(enum profile_type type, int seconds) {
    struct profile *profile = profile_new(type, MIB);
    profile_edit_info(profile)->duration_ns = seconds * NS_PER_SECOND;
    add_letters(profile, "a", 1, 10);
    return profile;
}

START_TEST(shared_callers_are_written_once) {
    struct profile *profile = profile_lasting(PROFILE_CPU, 1);
    add_letters(profile, "cba", 2, 20);
    add_letters(profile, "bd", 3, 30);
    add_letters(profile, "eba", 4, 40);
    json_t *contents = contents_of(&(struct profile_set){.profiles = (void *)&profile, .profile_count = 1});
    json_t *nodes = member(contents, "nodes");
    char listing[200] = "";
    for (size_t i = 0; i < json_array_size(nodes); i += 4) {
        json_t *frame = json_array_get(member(contents, "frames"), json_integer_value(json_array_get(nodes, i + 1)));
        snprintf(listing + strlen(listing), sizeof listing - strlen(listing), "%lld%s=%lld/%lld ",
                 json_integer_value(json_array_get(nodes, i)), json_string_value(json_array_get(frame, 0)),
                 json_integer_value(json_array_get(nodes, i + 2)), json_integer_value(json_array_get(nodes, i + 3)));
    }
    ck_assert_str_eq(listing, "0a=1/10 1b=0/0 2c=2/20 2e=4/40 0d=0/0 1b=3/30 ");
    json_decref(contents);
    profile_free(profile);
}
END_TEST

START_TEST(markup_in_names_stays_inside_the_data) {
    struct profile *profile = profile_new(PROFILE_CPU, MIB);
    uint32_t frame = profile_frame(profile, HOSTILE, HOSTILE);
    profile_add(profile, &frame, 1, 1, 1);
    json_t *contents =
        contents_of(&(struct profile_set){.title = HOSTILE "\xff\n", .profiles = (void *)&profile, .profile_count = 1});
    json_t *written = json_array_get(member(contents, "frames"), frame);
    ck_assert_str_eq(json_string_value(json_array_get(written, 0)), HOSTILE);
    ck_assert_str_eq(json_string_value(json_array_get(written, 1)), HOSTILE);
    ck_assert_str_eq(json_string_value(json_object_get(contents, "title")), HOSTILE "??");
    json_decref(contents);
    profile_free(profile);
}
END_TEST

static double base_scale_of(enum profile_type type, int seconds, int base_seconds) {
    struct profile *profile = profile_lasting(type, seconds);
    struct profile *base = profile_lasting(type, base_seconds);
    json_t *contents =
        contents_of(&(struct profile_set){.profiles = (void *)&profile, .bases = (void *)&base, .profile_count = 1});
    double scale = json_number_value(member(contents, "base_scale"));
    json_decref(contents);
    profile_free(profile);
    profile_free(base);
    return scale;
}

START_TEST(a_base_is_scaled_by_time_unless_it_is_a_level) {
    ck_assert_double_eq(base_scale_of(PROFILE_CPU, 10, 40), 0.25);
    ck_assert_double_eq(base_scale_of(PROFILE_HEAP, 10, 40), 1);
    ck_assert_double_eq(base_scale_of(PROFILE_CPU, 10, 0), 1);
    ck_assert_double_eq(base_scale_of(PROFILE_CPU, 0, 10), 1);
}
END_TEST

START_TEST(a_failed_allocation_is_an_error) {
    struct profile *profile = profile_lasting(PROFILE_CPU, 1);
    FILE *out = fopen("/dev/null", "we");
    struct error err;
    fail_allocation(1);
    ck_assert_int_eq(html_write(out, &(struct profile_set){.profiles = (void *)&profile, .profile_count = 1}, &err),
                     -ENOMEM);
    fclose(out);
    profile_free(profile);
}
END_TEST

TEST_MAIN(shared_callers_are_written_once, markup_in_names_stays_inside_the_data,
          a_base_is_scaled_by_time_unless_it_is_a_level, a_failed_allocation_is_an_error)
