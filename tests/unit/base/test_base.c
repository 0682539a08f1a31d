#include "base/buffer.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/random.h"
#include "base/units.h"
#include "tests/unit/support/suite.h"

#include <uchar.h>

static const char *decoded(const char16_t *units, size_t count, char *out, size_t size) {
    struct text_decoder decoder;
    struct error err;
    ck_assert_int_eq(text_decoder_open(&decoder, &err), 0);
    text_decode(&decoder, (struct utf16){(const uint8_t *)units, count}, out, size);
    text_decoder_close(&decoder);
    return out;
}

START_TEST(utf16_becomes_valid_utf8) {
    char out[32];
    ck_assert_str_eq(decoded(u"é漢😀", 4, out, sizeof out), "é漢😀");
    ck_assert_str_eq(decoded(u"é漢😀", 4, out, 8), "é漢");
    ck_assert_str_eq(decoded((char16_t[]){0xdc00, 'a', 0xd800, 'b', 0xd800}, 5, out, sizeof out),
                     "\uFFFDa\uFFFDb\uFFFD");
}
END_TEST

START_TEST(cleaning_leaves_only_printable_utf8) {
    char text[] = "a\033[1m\n\xc2\x9b é\xff\xed\xa0\x80😀\xe6\xbc";
    text_clean(text);
    ck_assert_str_eq(text, "a?[1m?"
                           "??"
                           " é????😀??");
    char out[6];
    text_copy(out, sizeof out, "ab😀");
    ck_assert_str_eq(out, "ab");
}
END_TEST

START_TEST(cursor_finds_the_end_of_text_of_any_length) {
    for (size_t length = 0; length < 20; length++) {
        uint16_t units[21] = {0};
        for (size_t i = 0; i < length; i++)
            units[i] = i % 2 == 0 ? 0x0041 : 0x4100; /* side by side they hold two zero bytes, which are no NUL */
        struct cursor whole = cursor_over(units, sizeof units);
        ck_assert_uint_eq(cursor_utf16(&whole).units, length);
        ck_assert(!whole.failed);
        struct cursor cut = cursor_over(units, 2 * length + 1);
        cursor_utf16(&cut);
        ck_assert(cut.failed);
        ck_assert_uint_eq(cursor_u32(&cut), 0);
    }
}
END_TEST

START_TEST(map_agrees_with_an_array) {
    enum { KEYS = 300 };
    uint64_t model[KEYS] = {0};
    struct map map = {0};
    struct random random = {1};
    for (uint64_t step = 1; step < 20000; step++) {
        uint64_t key = random_below(&random, KEYS);
        const uint64_t *found = map_find(&map, key << 12);
        ck_assert_uint_eq(found != NULL ? *found : 0, model[key]);
        model[key] = random_below(&random, 2) * step;
        if (model[key] == 0)
            map_remove(&map, key << 12);
        else
            map_put(&map, key << 12, step);
    }
    map_free(&map);
}
END_TEST

START_TEST(buffer_grows_and_remembers_a_failure) {
    struct buffer buffer = {0};
    buffer_printf(&buffer, "%200s", "x");
    ck_assert_uint_eq(strlen(buffer_text(&buffer)), 200);
    fail_allocation(1);
    buffer_printf(&buffer, "%2000s", "x");
    buffer_append_text(&buffer, "y");
    ck_assert(buffer.failed);
    ck_assert_uint_eq(buffer.size, 200);
    buffer_free(&buffer);
}
END_TEST

#define ASSERT_READS(quantity, expected) ck_assert_msg(strcmp((quantity).text, expected) == 0, "not %s", expected)

START_TEST(quantities_read_well) {
    ASSERT_READS(units_bytes(999), "999 B");
    ASSERT_READS(units_bytes(999900), "1.00 MB");
    ASSERT_READS(units_bytes(-25400000), "-25.4 MB");
    ASSERT_READS(units_duration(250 * NS_PER_MS), "250 ms");
    ASSERT_READS(units_duration(312 * NS_PER_SECOND), "5m 12s");
    ASSERT_READS(units_duration(167 * NS_PER_HOUR), "6d 23h");
    ASSERT_READS(units_count(-1234567), "-1,234,567");
}
END_TEST

TEST_MAIN(utf16_becomes_valid_utf8, cleaning_leaves_only_printable_utf8, cursor_finds_the_end_of_text_of_any_length,
          map_agrees_with_an_array, buffer_grows_and_remembers_a_failure, quantities_read_well)
