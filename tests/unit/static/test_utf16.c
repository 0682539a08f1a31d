/* The static program's converter must do exactly as glibc's does. */
#include "static/utf16.h"
#include "tests/unit/support/suite.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

struct converters {
    iconv_t ours;
    iconv_t glibcs;
};

struct outcome {
    char bytes[16];
    size_t input_left;
    size_t room;
    bool is_full;
};

static struct converters open_both(const char *to, const char *from) {
    return (struct converters){utf16_open(to, from), iconv_open(to, from)};
}

static struct outcome convert(size_t (*function)(iconv_t, char **, size_t *, char **, size_t *), iconv_t converter,
                              const void *input, size_t size, size_t room) {
    struct outcome outcome = {.input_left = size, .room = room};
    char *from = (char *)input;
    char *to = outcome.bytes;
    outcome.is_full = function(converter, &from, &outcome.input_left, &to, &outcome.room) != 0 && errno == E2BIG;
    memset(to, 0, sizeof outcome.bytes - (size_t)(to - outcome.bytes));
    return outcome;
}

static bool agree(struct converters both, const void *input, size_t size, size_t room) {
    struct outcome ours = convert(utf16_convert, both.ours, input, size, room);
    struct outcome glibcs = convert(iconv, both.glibcs, input, size, room);
    bool could_be_either = ours.room < 4 && ours.input_left > 0; /* bad input, and no room for it either */
    return ours.input_left == glibcs.input_left && ours.room == glibcs.room &&
           memcmp(ours.bytes, glibcs.bytes, sizeof ours.bytes) == 0 &&
           (ours.is_full == glibcs.is_full || (could_be_either && !ours.is_full));
}

START_TEST(utf16_is_read_as_by_glibc) {
    static const uint16_t UNITS[] = {0,      0x7f,   0x80,   0x7ff,  0x800,  0xd7ff,
                                     0xd800, 0xdbff, 0xdc00, 0xdfff, 0xfeff, 0xffff};
    const size_t count = ARRAY_LENGTH(UNITS);
    struct converters both = open_both("UTF-8", "UTF-16LE");
    size_t differences = 0;
    for (uint32_t unit = 0; unit <= UINT16_MAX; unit++)
        differences += !agree(both, (uint16_t[]){unit, 0xdc00 + unit % 0x400}, 4, 16);
    for (size_t i = 0; i < count * count * count; i++) {
        const uint16_t text[] = {UNITS[i % count], UNITS[i / count % count], UNITS[i / count / count]};
        for (size_t room = 0; room <= 9; room++)
            differences += !agree(both, text, sizeof text - room % 2, room);
    }
    ck_assert_uint_eq(differences, 0);
    iconv_close(both.glibcs);
}
END_TEST

START_TEST(utf8_is_read_as_by_glibc) {
    static const uint8_t BYTES[] = {0,    0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1,
                                    0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5};
    const size_t count = ARRAY_LENGTH(BYTES);
    struct converters both = open_both("UTF-16LE", "UTF-8");
    size_t differences = 0;
    for (size_t i = 0; i < count * count * count * count; i++) {
        uint8_t text[4];
        for (size_t place = 0, rest = i; place < sizeof text; place++, rest /= count)
            text[place] = BYTES[rest % count];
        differences += !agree(both, text, sizeof text, 16) + !agree(both, text, sizeof text, 3);
    }
    ck_assert_uint_eq(differences, 0);
    iconv_close(both.glibcs);
}
END_TEST

START_TEST(other_encodings_are_refused) {
    ck_assert_int_eq((intptr_t)utf16_open("UTF-8", "UTF-16BE"), -1);
}
END_TEST

TEST_MAIN(utf16_is_read_as_by_glibc, utf8_is_read_as_by_glibc, other_encodings_are_refused)
