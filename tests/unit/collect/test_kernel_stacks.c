/* What a CPU profile says of samples whose callers had to be guessed. */
#include "base/clock.h"
#include "daemon/collect/pipeline.h"
#include "daemon/symbols/symbols_map.h"
#include "nettrace/runtime_events.h"
#include "tests/unit/support/suite.h"

#include <string.h>

enum { METHOD = 0x1000, METHOD_BYTES = 0x100, STACK = 0x70000, SAMPLES = 100, COPY_BYTES = 8192 };

static void load_method(struct symbols *symbols) {
    char text[] = "1000-2000 r-xs 00000000 00:01 7 /memfd:doublemapper (deleted)\n";
    struct memory_map map = {0};
    memory_map_parse(&map, text, "/bin/app");
    symbols_set_map(symbols, &map, 1);
    struct utf16 name = {(const uint8_t *)u"M", 1};
    struct runtime_method method = {.address = METHOD, .size = METHOD_BYTES, .type_name = name, .name = name};
    ck_assert_int_eq(symbols_add_method(symbols, &method, 1, false), 0);
}

/* The method's code is never read. */
static void assert_note(size_t room_bytes, const char *expected) {
    static const uint8_t bytes[COPY_BYTES];
    struct error err;
    struct pipeline *pipeline = pipeline_new(&(struct collect_limits){room_bytes, 0, MIB, 4 * MIB}, false, &err);
    struct merger *merger = pipeline_merger(pipeline);
    struct merger_source source;
    merger_add_source(merger, &source, 0);
    load_method(pipeline_context(pipeline)->code.symbols);
    pipeline_listen(pipeline, 0, source.id, FEED_BIT(FEED_KERNEL));
    struct window *window = pipeline_open_window(pipeline, 0, PROFILE_BIT(PROFILE_CPU));
    for (int64_t i = 1; i <= SAMPLES; i++) {
        struct kernel_capture capture = {
            {i * NS_PER_MS, {[REGISTER_IP] = METHOD + 8, [REGISTER_SP] = STACK}, bytes, .size = sizeof bytes},
            NS_PER_MS,
            .thread_name = "worker"};
        kernel_stacks_push(pipeline_kernel_stacks(pipeline), &capture, merger, &source);
    }
    pipeline_close_window(pipeline, NS_PER_SECOND, window);
    merger_flush(merger);
    struct window_result *result = pipeline_finish_window(pipeline, window, &(struct process_identity){0}, 0, &err);
    const struct profile *profile = result->profiles[PROFILE_CPU];
    ck_assert_int_eq(profile_total_count(profile), SAMPLES);
    ck_assert_uint_eq(profile_note_count(profile), 1);
    ck_assert_msg(strstr(profile_note_at(profile, 0), expected) != NULL, "%s", profile_note_at(profile, 0));
    window_result_free(result);
    merger_remove_source(merger, &source);
    pipeline_free(pipeline);
}

START_TEST(samples_that_have_waited_in_vain_blame_the_code) {
    assert_note(2 * SAMPLES * COPY_BYTES, "could not be read");
}
END_TEST

START_TEST(samples_that_found_no_room_to_wait_blame_the_limit) {
    assert_note(SAMPLES * COPY_BYTES / 10, "raise stack_table_size");
}
END_TEST

TEST_MAIN(samples_that_have_waited_in_vain_blame_the_code, samples_that_found_no_room_to_wait_blame_the_limit)
