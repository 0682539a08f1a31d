/* Locations, labels and series, through merging, the formats and the store. */
#include <stdlib.h>

#include "base/error.h"
#include "daemon/profile/lines.h"
#include "tests/unit/support/history.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

static const char WITH_LINES[] = "A.Main@app@/s/A.cs:3;A.Work@app@/s/A.cs:10|activity=GET /a 60\n"
                                 "A.Main@app@/s/A.cs:3;A.Work@app@/s/A.cs:12-14|activity=GET /a 30\n"
                                 "A.Main@app@/s/A.cs:4;A.Work@app@/s/A.cs:10;Sort@System.Linq 7\n"
                                 "[truncated];mark@libcoreclr.so|thread=.NET BGC 3";

static char *shown(const struct profile *profile, const char *format, bool by_line) {
    return written_as(format, &(struct profile_set){.profiles = &profile, .profile_count = 1, .by_line = by_line});
}

static void assert_has_lines(const struct profile *profile) {
    char *text = shown(profile, "folded", true);
    assert_contains(text, "[GET /a];A.Main (A.cs:3);A.Work (A.cs:10) 60\n");
    assert_contains(text, "[GET /a];A.Main (A.cs:3);A.Work (A.cs:12-14) 30\n");
    assert_contains(text, "A.Main (A.cs:4);A.Work (A.cs:10);Sort 7\n");
    assert_contains(text, "[truncated];[thread .NET BGC];mark 3\n");
    free(text);
}

START_TEST(outputs_go_by_function_unless_lines_are_asked_for) {
    struct profile *profile = profile_of(PROFILE_CPU, WITH_LINES);
    assert_has_lines(profile);
    char *text = shown(profile, "folded", false);
    assert_contains(text, "[GET /a];A.Main;A.Work 90\n");
    free(text);
    const char *formats[] = {"folded", "text", "speedscope"};
    for (size_t i = 0; i < 2 * ARRAY_LENGTH(formats); i++) {
        text = shown(profile, formats[i / 2], i % 2);
        ck_assert_int_eq(strstr(text, "A.Work (A.cs:12-14)") != NULL, i % 2);
        free(text);
    }
    profile_free(profile);
}
END_TEST

START_TEST(lines_sum_by_site_and_in_total) {
    struct profile *profile = profile_of(PROFILE_CPU, WITH_LINES);
    struct line_table table;
    ck_assert_int_eq(line_table_of(profile, &table, &(struct error){0}), 0);
    const int64_t expected[][3] = {{3, 0, 90}, {4, 0, 7}, {10, 67, 67}, {12, 30, 30}};
    ck_assert_uint_eq(table.count, ARRAY_LENGTH(expected));
    for (size_t i = 0; i < table.count; i++) {
        const struct line_row *row = &table.rows[i];
        ck_assert(row->lines.first == expected[i][0] && row->own.value == expected[i][1] &&
                  row->total.value == expected[i][2]);
    }
    free(table.rows);
    profile_free(profile);
}
END_TEST

START_TEST(a_full_table_drops_labels_and_lines_and_keeps_the_stack) {
    struct profile *profile = profile_new(PROFILE_CPU, 256 * KIB);
    char stack[900];
    for (int i = 0; i < 1000; i++) {
        snprintf(stack, sizeof stack, "A.Main;A.Work@app@%0400d:1|activity=%0400d", i, i);
        add_stack(profile, stack, 1, 1);
    }
    ck_assert_int_gt(value_of(profile, "A.Main;A.Work"), 500);
    ck_assert_uint_eq(profile_get_info(profile)->stacks_overflowed, 0);
    ck_assert_uint_lt(profile_memory_bytes(profile), 512 * KIB);
    profile_free(profile);
}
END_TEST

START_TEST(the_store_keeps_them_and_merges_them_with_plain_windows) {
    struct history history;
    history_start(&history);
    history_store(&history, history_window(1, 0, PROFILE_CPU, WITH_LINES));
    history_store(&history, history_window(1, 30, PROFILE_CPU, "[GET /a]@[activity];A.Main@app;A.Work@app 10"));
    history_store(&history, history_window(1, 7200, PROFILE_CPU, "Later 1"));
    for (int64_t until_s = 60; until_s <= 3600; until_s *= 60) { /* by window, then by merged hour */
        struct profile *profile = history_read(&history, PROFILE_CPU, 0, until_s);
        assert_has_lines(profile);
        ck_assert_int_eq(value_of(profile, "[GET /a];A.Main;A.Work"), 100);
        for (size_t i = 0; i < profile_stack_count(profile); i++) {
            const struct source_file *file = profile_frame_lines(profile, profile_stack_at(profile, i).frames[0]).file;
            ck_assert(file == NULL ||
                      (strcmp(file->checksum, "0a1b") == 0 && strcmp(file->link, "https://example.test/a") == 0));
        }
        profile_free(profile);
    }
    history_destroy(&history);
}
END_TEST

static void gather(void *set, int64_t process, const struct series *series) {
    (void)process;
    ck_assert(series_set_merge(set, series));
}

START_TEST(series_come_back_from_the_store_and_add_up) {
    const struct series_key threads = {"threads", "", SERIES_READINGS};
    const struct series_key times = {"request_ms", "name=GET /a", SERIES_DISTRIBUTION};
    const int64_t start_ms = HISTORY_EPOCH_NS / NS_PER_MS;
    struct history history;
    history_start(&history);
    for (int64_t i = 0; i < 3; i++) {
        struct window_result *window = history_window(1, 30 * i, PROFILE_CPU, "A 1");
        series_set_add(&window->series, threads, (struct series_point){start_ms + 30000 * i + 5000, 1e12});
        series_set_add(&window->series, threads, (struct series_point){start_ms + 30000 * i, -0.25});
        series_set_add(&window->series, times, (struct series_point){150, 2});
        history_store(&history, window);
    }
    struct error err;
    struct store *store = NULL;
    struct series_set set = {0};
    struct store_range range = history_range(30, 90);
    ck_assert_int_eq(store_open_reader(history.folder, &store, &err), 0);
    ck_assert_int_eq(store_visit_series(store, &range, gather, &set, &err), 0);
    const struct series *read = series_set_find(&set, "threads", "");
    ck_assert(read->count == 4 && read->points[0].at == start_ms + 30000 && read->points[3].at == start_ms + 65000);
    ck_assert(read->points[0].value == -0.25 && read->points[3].value == 1e12);
    read = series_set_find(&set, times.name, times.labels);
    ck_assert(read->count == 1 && read->points[0].at == 150 && read->points[0].value == 4);
    series_set_free(&set);
    store_close(store);
    history_destroy(&history);
}
END_TEST

TEST_MAIN(outputs_go_by_function_unless_lines_are_asked_for, lines_sum_by_site_and_in_total,
          a_full_table_drops_labels_and_lines_and_keeps_the_stack,
          the_store_keeps_them_and_merges_them_with_plain_windows, series_come_back_from_the_store_and_add_up)
