#include "base/clock.h"
#include "config/spelling.h"
#include "config/values.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>
#include <string.h>

/* 2026-03-29 12:00:00 UTC. Berlin's clocks went forward that morning, so it is 14:00 there. */
#define NOON (INT64_C(1774785600) * NS_PER_SECOND)
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

struct sample {
    const char *text;
    int64_t value;
};

START_TEST(durations_are_read_as_typed) {
    static const struct sample samples[] = {
        {"500ms", 500},
        {"30s", 30000},
        {"5m", 300000},
        {"1h30m", 5400000},
        {"7d", 604800000},
        {"45", 45000},
        {"0.25", 250},
        {"1.5H", 5400000},
        {" 10 Minutes\r\n", 600000},
        {"1h 30m", 5400000},
        {"1w", 604800000},
        {"00:01:30", 90000},
        {"1.02:00:00", 93600000},
        {"01:02:00:00", 93600000},
        {"00:00:00.5", 500},
        {"0", 0},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(samples); i++) {
        int64_t ns = -1;
        struct error err;
        ck_assert_msg(value_parse_duration(samples[i].text, &ns, &err) == 0, "%s", err.text);
        ck_assert_int_eq(ns, samples[i].value * NS_PER_MS);
    }
}
END_TEST

START_TEST(doubtful_durations_are_refused) {
    static const char *const texts[] = {"",      " ",        "s",         "-5s",     "1h30", "1,5s",
                                        "1e3",   "0x10",     "inf",       "nan",     "5y",   "1..2s",
                                        "01:30", "00:61:00", "1:2:3:4:5", "1.02:00", "30s!", "999999999999d"};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        int64_t ns = 7;
        struct error err;
        ck_assert_msg(value_parse_duration(texts[i], &ns, &err) == -EINVAL, "took '%s'", texts[i]);
        ck_assert_int_eq(ns, 7);
        ck_assert_ptr_nonnull(strstr(err.text, texts[i]));
    }
}
END_TEST

START_TEST(times_are_read_in_the_local_zone) {
    static const struct sample minutes_before_noon[] = {
        {"now", 0},
        {"10m", 10},
        {"-10m", 10},
        {"2 hours ago", 120},
        {"600", 10},
        {"13:55", 5},
        {"13:55:00", 5},
        {"14:00", 0},
        {"14:05", 22 * 60 + 55},
        {"2026-03-29T11:00:00Z", 60},
        {"2026-03-29t11:00z", 60},
        {"2026-03-29 13:00", 60},
        {"2026-03-29T06:00:00-05:00", 60},
        {"2026-03-29T16:30:00.0000000+0530", 60},
        {"2026-03-29 11:00:00 UTC", 60},
        {"2026-03-29 12:00:00 +0100", 60},
        {"2026-03-29", 13 * 60},
        {"@1774785540", 1},
    };
    setenv("TZ", BERLIN, 1);
    for (size_t i = 0; i < ARRAY_LENGTH(minutes_before_noon); i++) {
        const struct sample *sample = &minutes_before_noon[i];
        int64_t when = 0;
        struct error err;
        ck_assert_msg(value_parse_when(sample->text, NOON, &when, &err) == 0, "%s", err.text);
        ck_assert_msg(when == NOON - sample->value * NS_PER_MINUTE, "misread '%s'", sample->text);
    }
}
END_TEST

START_TEST(a_time_in_the_hour_that_comes_twice_is_the_latest_such) {
    const int64_t first = INT64_C(1792888200); /* 2026-10-25T00:30:00Z, which is 02:30 in summer time */
    static const int64_t minutes[][2] = {{10, 0}, {40, 0}, {70, 60}, {600, 60}, {-10, -24 * 60L}};
    setenv("TZ", BERLIN, 1);
    for (size_t i = 0; i < ARRAY_LENGTH(minutes); i++) {
        int64_t when = 0;
        struct error err;
        ck_assert_int_eq(value_parse_when("02:30", (first + 60 * minutes[i][0]) * NS_PER_SECOND, &when, &err), 0);
        ck_assert_int_eq(when / NS_PER_SECOND, first + 60 * minutes[i][1]);
    }
}
END_TEST

START_TEST(a_range_that_is_under_way_ends_today) {
    static const struct {
        const char *since;
        const char *until;
        int64_t minutes_after_noon;
    } CASES[] = {
        {"11:30", " 12:30 ", 30}, {"12:10", "12:30", 30 - 24 * 60L}, {"11:30", "11:00", -60}, {"1h", "2h", -120}};
    setenv("TZ", "UTC", 1);
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        int64_t since = 0, until = 0;
        struct error err;
        ck_assert_int_eq(value_parse_when(CASES[i].since, NOON, &since, &err), 0);
        ck_assert_int_eq(value_parse_when(CASES[i].until, NOON, &until, &err), 0);
        value_fit_until(CASES[i].until, NOON, since, &until);
        ck_assert_int_eq(until, NOON + CASES[i].minutes_after_noon * NS_PER_MINUTE);
    }
}
END_TEST

START_TEST(doubtful_times_are_refused) {
    static const char *const texts[] = {"",           "25:00",      "14:60",    "2026-02-30",  "2026-13-01",
                                        "01/02/2026", "1774785540", "20260329", "2026-03-29T", "2026-03-29T11:00 CET",
                                        "9999-01-01", "2:05 pm",    "@"};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        int64_t when;
        struct error err;
        ck_assert_msg(value_parse_when(texts[i], NOON, &when, &err) == -EINVAL, "took '%s'", texts[i]);
    }
}
END_TEST

START_TEST(a_time_before_1970_still_counts_as_given) {
    int64_t when = 0;
    struct error err;
    ck_assert_int_eq(value_parse_when("36500d", NOON, &when, &err), 0);
    ck_assert_int_eq(when, 1);
}
END_TEST

START_TEST(sizes_percentages_and_counts) {
    static const struct sample sizes[] = {
        {"4096", 4096}, {"16MB", 16777216}, {"16 mib", 16777216}, {"512Ki", 524288}, {"1.5G", 1610612736}};
    uint64_t number;
    double fraction;
    struct error err;
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        ck_assert_int_eq(value_parse_size(sizes[i].text, &number, &err), 0);
        ck_assert_uint_eq(number, sizes[i].value);
    }
    ck_assert_int_eq(value_parse_size("1,024", &number, &err), -EINVAL);
    ck_assert_int_eq(value_parse_size("99999999999T", &number, &err), -EINVAL);
    ck_assert_int_eq(value_parse_percent(" 0.5 % ", &fraction, &err), 0);
    ck_assert_double_eq_tol(fraction, 0.005, 1e-12);
    ck_assert_int_eq(value_parse_percent("0.5", &fraction, &err), -EINVAL);
    ck_assert_int_eq(value_parse_count("65.536", &number, &err), -EINVAL);
    ck_assert_int_eq(value_parse_count("-1", &number, &err), -EINVAL);
}
END_TEST

START_TEST(types_are_a_list) {
    unsigned types = 1;
    struct error err;
    ck_assert_int_eq(value_parse_types("CPU, heap,", &types, &err), 0);
    ck_assert_uint_eq(types, PROFILE_BIT(PROFILE_CPU) | PROFILE_BIT(PROFILE_HEAP));
    ck_assert_int_eq(value_parse_types("all", &types, &err), 0);
    ck_assert_uint_eq(types, PROFILE_ALL_TYPES);
    ck_assert_int_eq(value_parse_types("none", &types, &err), 0);
    ck_assert_uint_eq(types, 0);
    ck_assert_int_eq(value_parse_types("none,cpu", &types, &err), -EINVAL);
    ck_assert_int_eq(value_parse_types(",", &types, &err), -EINVAL);
    ck_assert_int_eq(value_parse_types("cpu,allocations", &types, &err), -EINVAL);
    ck_assert_ptr_nonnull(strstr(err.text, "did you mean 'alloc'"));
}
END_TEST

START_TEST(what_is_written_reads_back) {
    uint64_t value = 1;
    for (int round = 0; round < 2000; round++) {
        value = value * 6364136223846793005U + 1442695040888963407U;
        int64_t original = (int64_t)(value >> (2 + round % 60));
        char text[VALUE_TEXT_SIZE];
        int64_t ns = 0;
        uint64_t bytes = 0;
        struct error err;
        ck_assert_int_eq(value_parse_duration(value_format_duration(original, text), &ns, &err), 0);
        ck_assert_int_eq(ns, original);
        ck_assert_int_eq(value_parse_size(value_format_size((uint64_t)original, text), &bytes, &err), 0);
        ck_assert_uint_eq(bytes, original);
    }
}
END_TEST

START_TEST(only_a_near_word_is_suggested) {
    struct spelling swapped = {.typed = "widnow"};
    struct spelling foreign = {.typed = "database"};
    static const char *const words[] = {"listen", "window", "include"};
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++) {
        spelling_consider(&swapped, words[i]);
        spelling_consider(&foreign, words[i]);
    }
    ck_assert(spelling_is_close(&swapped));
    ck_assert_str_eq(swapped.nearest, "window");
    ck_assert(!spelling_is_close(&foreign));
}
END_TEST

TEST_MAIN(a_range_that_is_under_way_ends_today, durations_are_read_as_typed, doubtful_durations_are_refused,
          times_are_read_in_the_local_zone, a_time_in_the_hour_that_comes_twice_is_the_latest_such,
          doubtful_times_are_refused, a_time_before_1970_still_counts_as_given, sizes_percentages_and_counts,
          types_are_a_list, what_is_written_reads_back, only_a_near_word_is_suggested)
