#include "base/random.h"
#include "daemon/heap/static_order.h"
#include "tests/unit/support/suite.h"

#include <string.h>

enum { MOST = 200 };

/* `declared` has a letter for each field's name, and a space between assemblies; `listed` has one for each static.
 * Gives each static's place in `declared`, or -1. */
static void decide(const char *declared, const char *listed, bool lacks_assemblies, int *places) {
    struct declared_field fields[MOST];
    struct listed_static statics[MOST] = {0};
    uint32_t candidates[MOST][MOST], assembly = 0;
    for (uint32_t i = 0; declared[i] != '\0'; i++) {
        assembly += declared[i] == ' ';
        fields[i] = (struct declared_field){assembly, i + 1};
        for (size_t k = 0; listed[k] != '\0'; k++) {
            statics[k].candidates = candidates[k];
            if (listed[k] == declared[i])
                candidates[k][statics[k].candidate_count++] = i;
        }
    }
    ck_assert(
        static_order_decide(&(struct static_order){fields, assembly + 1, lacks_assemblies, statics, strlen(listed)}));
    for (size_t k = 0; listed[k] != '\0'; k++)
        places[k] = (int)statics[k].full_name - 1;
}

/* `expected` has a hexadecimal digit for each static's place, or a dot. */
static void expect(const char *declared, const char *listed, bool lacks_assemblies, const char *expected) {
    int places[MOST];
    char found[MOST] = "";
    decide(declared, listed, lacks_assemblies, places);
    for (size_t k = 0; listed[k] != '\0'; k++)
        found[k] = ".0123456789abcdef"[places[k] + 1];
    ck_assert_msg(strcmp(found, expected) == 0, "%s in %s gives %s, not %s", listed, declared, found, expected);
}

START_TEST(neighbours_tell_namesakes_apart) {
    expect("xaxbx x", "axb", false, "123");
    expect("xax", "ax", false, "12");
    expect("xax", "xa", false, "01");
    expect("xx", "xx", false, "01");
    expect("ax xb", "axxb", false, "0134");
    expect("ax bx", "bxax", false, "3401");
    expect("a", "", false, "");
}
END_TEST

START_TEST(a_static_that_fits_in_two_places_has_no_class) {
    expect("axxb", "axb", false, "0.3");
    expect("ax xb", "axb", false, "0.4");
    expect("ax x", "ax", false, "0.");
    expect("xaxxx", "axx", false, "1..");
}
END_TEST

START_TEST(nothing_is_decided_near_a_sign_of_an_unseen_assembly) {
    expect("xabx", "abx?", false, "12..");
    expect("ab c", "abc?", false, "01..");
    expect("ab cd e", "abcd?", false, "0134.");
    expect("abc de", "abdec", false, "0145.");
    expect("xaxbx c", "axbxc", true, "123..");
    expect("xaxb", "axxb", false, "1..3");
}
END_TEST

START_TEST(an_assembly_that_is_loaded_again_misleads_nothing) {
    expect("abxcx", "abab", false, "0101");
    expect("axbx", "ababx", false, "0202.");
    expect("axbx", "axbab", false, "0.202");
    expect("xab cd x", "abcdx", false, "1245.");
}
END_TEST

START_TEST(copies_of_an_assembly_agree_on_a_name) {
    const struct declared_field fields[] = {{0, 7}, {1, 7}};
    struct listed_static statics[] = {{(uint32_t[]){0, 1}, 2, 0}};
    ck_assert(static_order_decide(&(struct static_order){fields, 2, false, statics, 1}));
    ck_assert_uint_eq(statics[0].full_name, 7);
}
END_TEST

struct process {
    char declared[MOST], listed[MOST];
    int places[MOST];
};

/* Half of its fields share four names. Its assemblies are listed in any order, and a third of the fields are null. */
static struct process random_process(struct random *random) {
    struct process process = {0};
    int starts[8], count = 1 + (int)random_below(random, ARRAY_LENGTH(starts)), size = 0, listed = 0;
    for (int i = 0; i < count; i++) {
        int other = (int)random_below(random, (uint64_t)i + 1);
        starts[i] = other < i ? starts[other] : size;
        starts[other] = size;
        for (uint64_t left = 1 + random_below(random, 9); left > 0; left--, size++)
            process.declared[size] = (char)(random_below(random, 2) ? '!' + (int)random_below(random, 4) : '%' + size);
        process.declared[size++] = ' ';
    }
    for (int i = 0; i < count; i++) {
        for (int place = starts[i]; process.declared[place] != ' '; place++) {
            if (random_below(random, 3) > 0) {
                process.places[listed] = place;
                process.listed[listed++] = process.declared[place];
            }
        }
    }
    return process;
}

START_TEST(no_random_process_gets_a_wrong_class) {
    struct random random = {1};
    size_t namesakes = 0, told_apart = 0;
    for (int round = 0; round < 5000; round++) {
        struct process process = random_process(&random);
        int places[MOST];
        decide(process.declared, process.listed, false, places);
        for (size_t k = 0; process.listed[k] != '\0'; k++) {
            bool is_unique =
                strchr(process.declared, process.listed[k]) == strrchr(process.declared, process.listed[k]);
            if (places[k] != process.places[k] && (is_unique || places[k] != -1))
                ck_abort_msg("static %zu of %s in %s", k, process.listed, process.declared);
            namesakes += !is_unique;
            told_apart += !is_unique && places[k] != -1;
        }
    }
    ck_assert_uint_gt(told_apart, namesakes / 4);
}
END_TEST

TEST_MAIN(neighbours_tell_namesakes_apart, a_static_that_fits_in_two_places_has_no_class,
          nothing_is_decided_near_a_sign_of_an_unseen_assembly, an_assembly_that_is_loaded_again_misleads_nothing,
          copies_of_an_assembly_agree_on_a_name, no_random_process_gets_a_wrong_class)
