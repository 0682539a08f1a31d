#include "daemon/collect/code_events.h"
#include "daemon/collect/frames.h"
#include "daemon/symbols/pdb_table.h"
#include "tests/unit/support/pdb_writer.h"
#include "tests/unit/support/suite.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MODULE = 7, METHOD = 9, BODY_BYTES = 16, LINE_3 = 2, LINE_5 = 24 }; /* the lines as IL offsets */
enum source { LIVE = 1, RUNDOWN };

struct bench {
    struct code_events code;
    struct pdb_table *pdbs;
    struct frames frames;
    int64_t now_ns;
};

static void tell(struct bench *bench, enum source source, uint64_t thread, uint32_t id, struct buffer payload) {
    struct nettrace_metadata metadata = {
        .provider = source == LIVE ? NETTRACE_PROVIDER_RUNTIME : NETTRACE_PROVIDER_RUNDOWN, .id = id, .version = 2};
    struct event event = {EVENT_TRACED, source,
                          .body = {.metadata = &metadata,
                                   .time_ns = ++bench->now_ns,
                                   .thread_id = thread,
                                   .payload = payload.bytes,
                                   .payload_size = (uint32_t)payload.size}};
    code_events_feed(&bench->code, &event);
    buffer_free(&payload);
}

static void tell_method(struct bench *bench, enum source source, uint64_t thread, uint64_t address, uint16_t name) {
    struct buffer payload = {0};
    buffer_append(&payload, (uint64_t[]){METHOD, MODULE, address}, 24);
    buffer_append(&payload, (uint32_t[]){BODY_BYTES, 0x06000001, RUNTIME_METHOD_JITTED}, 12);
    buffer_append(&payload, (uint16_t[]){'T', 0, name, 0, 0}, 10);
    tell(bench, source, thread, source == LIVE ? RUNTIME_EVENT_METHOD_LOAD_VERBOSE : RUNDOWN_EVENT_METHOD_VERBOSE,
         payload);
}

/* The whole body is one statement. */
static void tell_map(struct bench *bench, enum source source, uint64_t thread, uint32_t il) {
    struct buffer payload = {0};
    buffer_append(&payload, (uint64_t[]){METHOD, 0}, 16);
    buffer_append(&payload, (uint8_t[]){0, 2, 0}, 3);
    buffer_append(&payload, (uint32_t[]){il, il + 1, 0, BODY_BYTES}, 16);
    buffer_append(&payload, (uint8_t[10]){0}, 10);
    tell(bench, source, thread, source == LIVE ? RUNTIME_EVENT_IL_MAP : RUNDOWN_EVENT_IL_MAP, payload);
}

static void tell_loss(struct bench *bench, enum source source) {
    struct event_loss loss = {.count = 1};
    struct event event = event_of_loss(++bench->now_ns, &loss);
    event.source = source;
    code_events_feed(&bench->code, &event);
}

static void start(struct bench *bench) {
    *bench = (struct bench){.code.symbols = symbols_new(MIB)};
    bench->pdbs = symbols_enable_lines(bench->code.symbols);
    frames_init(&bench->frames, bench->code.symbols, MIB);
    struct runtime_module module = {MODULE, .path = {(const uint8_t *)"A", 1}};
    ck_assert_int_eq(symbols_add_module(bench->code.symbols, &module), 0);
}

static void stop(struct bench *bench) {
    frames_free(&bench->frames);
    code_events_free(&bench->code);
    symbols_free(bench->code.symbols);
}

static void answer(struct bench *bench) {
    struct pdb_question question;
    ck_assert_uint_eq(pdb_table_take_questions(bench->pdbs, &question, 1), 1);
    struct buffer file = test_pdb("", "");
    int fd = memfd_create("pdb", 0);
    ck_assert_int_eq(write(fd, file.bytes, file.size), (ssize_t)file.size);
    struct debug_cache *cache = debug_cache_new();
    struct debug_files files = {file_part_whole(fd), file_part_whole(-1), (const uint8_t *)TEST_PDB_GUID,
                                .with_text = false};
    ck_assert_int_eq(debug_cache_get(cache, &files, &question.info), 0);
    pdb_table_answer(bench->pdbs, &question);
    debug_cache_release(cache);
    buffer_free(&file);
    close(fd);
    frames_name_pending(&bench->frames, NULL, NULL);
}

static uint32_t sample(struct bench *bench, uint64_t address) {
    uint32_t frames[FRAMES_MAX_DEPTH];
    frames_of_stack(&bench->frames, &(struct raw_stack){++bench->now_ns, &address, 1, .exact_leaf = true}, frames);
    return frames[0];
}

static void assert_frame(struct bench *bench, uint32_t frame, const char *name, uint32_t first, uint32_t last) {
    frames_resolve(&bench->frames, &frame, 1, &frame);
    ck_assert_uint_eq(frame & FRAME_PENDING_BIT, 0);
    struct frame_facts facts = frames_facts(&bench->frames, frame);
    ck_assert_str_eq(facts.name, name);
    ck_assert_msg(facts.lines.first == first && facts.lines.last == last, "%u-%u", facts.lines.first, facts.lines.last);
}

START_TEST(a_map_goes_to_the_body_next_to_it_on_its_thread_or_to_none) {
    struct bench bench;
    start(&bench);
    tell_method(&bench, LIVE, 1, 0x100, 'M');
    tell_method(&bench, LIVE, 2, 0x200, 'M');
    tell_map(&bench, LIVE, 1, LINE_3);
    tell_map(&bench, LIVE, 2, LINE_5);
    tell_map(&bench, RUNDOWN, 3, LINE_5);
    tell_method(&bench, RUNDOWN, 3, 0x300, 'M');
    tell_method(&bench, RUNDOWN, 3, 0x400, 'M');
    tell_method(&bench, LIVE, 1, 0x500, 'M');
    tell_loss(&bench, LIVE);
    tell_map(&bench, LIVE, 1, LINE_3);
    uint32_t early = sample(&bench, 0x100);
    ck_assert_uint_ne(early & FRAME_PENDING_BIT, 0);
    answer(&bench);
    assert_frame(&bench, early, "T.M", 3, 3);
    assert_frame(&bench, sample(&bench, 0x200), "T.M", 5, 5);
    assert_frame(&bench, sample(&bench, 0x300), "T.M", 5, 5);
    assert_frame(&bench, sample(&bench, 0x400), "T.M", 3, 200);
    assert_frame(&bench, sample(&bench, 0x500), "T.M", 3, 200);
    stop(&bench);
}
END_TEST

START_TEST(a_method_that_goes_before_its_pdb_is_read_keeps_its_name) {
    struct bench bench;
    start(&bench);
    tell_method(&bench, LIVE, 1, 0x100, 'M');
    uint32_t gone = sample(&bench, 0x100);
    tell_method(&bench, LIVE, 1, 0x100, 'N');
    tell_map(&bench, LIVE, 1, LINE_5);
    uint32_t successor = sample(&bench, 0x100);
    answer(&bench);
    assert_frame(&bench, gone, "T.M", 0, 0);
    assert_frame(&bench, successor, "T.N", 5, 5);
    stop(&bench);
}
END_TEST

START_TEST(a_missing_pdb_is_looked_for_again_while_in_use_and_then_forgotten) {
    struct bench bench;
    start(&bench);
    tell_method(&bench, LIVE, 1, 0x100, 'M');
    (void)sample(&bench, 0x100);
    struct pdb_question question;
    ck_assert_uint_eq(pdb_table_take_questions(bench.pdbs, &question, 1), 1);
    question.code = -ENOENT;
    pdb_table_answer(bench.pdbs, &question);
    assert_frame(&bench, sample(&bench, 0x100), "T.M", 0, 0);
    pdb_table_review(bench.pdbs);
    answer(&bench);
    assert_frame(&bench, sample(&bench, 0x100), "T.M", 3, 200);
    for (int minute = 0; minute <= 10; minute++)
        pdb_table_review(bench.pdbs);
    ck_assert_uint_eq(bench.pdbs->count, 0);
    stop(&bench);
}
END_TEST

START_TEST(a_rundown_is_cut_by_a_loss_at_its_end_but_not_by_one_that_it_outlasts) {
    for (uint64_t methods_after = 2; methods_after <= 200; methods_after *= 100) {
        struct bench bench;
        start(&bench);
        tell(&bench, RUNDOWN, 1, RUNDOWN_EVENT_BEGIN, (struct buffer){0});
        tell_loss(&bench, RUNDOWN);
        for (uint64_t i = 1; i <= methods_after; i++)
            tell_method(&bench, RUNDOWN, 1, 0x100 * i, 'M');
        tell(&bench, RUNDOWN, 1, RUNDOWN_EVENT_COMPLETE, (struct buffer){0});
        ck_assert_int_eq(bench.code.complete_rundown_ns != 0, methods_after == 200);
        ck_assert_int_eq(bench.code.lacks_overlong, methods_after == 200);
        stop(&bench);
    }
}
END_TEST

TEST_MAIN(a_map_goes_to_the_body_next_to_it_on_its_thread_or_to_none,
          a_method_that_goes_before_its_pdb_is_read_keeps_its_name,
          a_missing_pdb_is_looked_for_again_while_in_use_and_then_forgotten,
          a_rundown_is_cut_by_a_loss_at_its_end_but_not_by_one_that_it_outlasts)
