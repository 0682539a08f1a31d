/* Streams of format 6, written here from its specification. */
#include "base/error.h"
#include "base/macros.h"
#include "base/random.h"
#include "nettrace/parser.h"
#include "tests/unit/support/suite.h"
#include "tests/unit/support/trace_writer.h"

#include <stdio.h>
#include <string.h>

enum { END, TRACE, EVENTS, KINDS, SEQUENCE_POINT, STACKS, THREADS, REMOVED, LABELS };
enum { MAX_SEEN = 600, THREAD_COUNT = 4, KIND_COUNT = 3, STACK_COUNT = 5, LIST_COUNT = 3, HEADER_PID = 77 };

/* One event, in a form that compares with memcmp. */
struct seen {
    uint64_t id, version, pid, thread, writer, sorted, lost_before, depth, leaf, activity, payload_size, time;
    uint8_t payload[8];
    char thread_name[8];
};

struct replay {
    struct nettrace_limits limits;
    struct nettrace_header header;
    struct seen seen[MAX_SEEN];
    size_t count;
    uint64_t lost;
    size_t memory_bytes;
    struct error err;
};

static int on_header(void *context, const struct nettrace_header *header, struct error *err) {
    (void)err;
    ((struct replay *)context)->header = *header;
    return 0;
}

static int on_event(void *context, const struct nettrace_event *event, const struct nettrace_origin *origin,
                    struct error *err) {
    (void)err;
    struct replay *replay = context;
    struct seen *seen = &replay->seen[replay->count++ % MAX_SEEN];
    *seen = (struct seen){.id = event->metadata->id,
                          .version = event->metadata->version,
                          .pid = origin->pid,
                          .thread = event->thread_id,
                          .writer = event->capture_thread_id,
                          .sorted = event->sorted,
                          .lost_before = replay->lost,
                          .depth = event->stack_depth,
                          .leaf = event->stack_depth > 0 ? event->stack[0] : 0,
                          .activity = event->activity_id[15],
                          .payload_size = event->payload_size,
                          .time = (uint64_t)event->time_ns};
    memcpy(seen->payload, event->payload, MIN(event->payload_size, sizeof seen->payload));
    memcpy(seen->thread_name, origin->thread_name, strnlen(origin->thread_name, sizeof seen->thread_name));
    return 0;
}

static int on_lost(void *context, uint64_t count, struct error *err) {
    (void)err;
    ((struct replay *)context)->lost += count;
    return 0;
}

/* Feeds it in pieces of up to `longest` bytes, which `seed` picks. */
static int run(struct replay *replay, const uint8_t *data, size_t size, size_t longest, uint64_t seed) {
    struct nettrace_parser *parser = nettrace_parser_new(&(struct nettrace_sink){0}, &replay->limits);
    nettrace_parser_accept_6(parser, &(struct nettrace_sink_6){on_header, on_event, NULL, on_lost, replay, false});
    struct random random = {seed};
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = longest >= size ? size : 1 + random_below(&random, longest);
        piece = MIN(piece, size - at);
        nettrace_parser_feed(parser, data + at, piece, &replay->err);
    }
    int result = nettrace_parser_finish(parser, &replay->err);
    replay->memory_bytes = nettrace_parser_totals(parser).memory_bytes;
    nettrace_parser_free(parser);
    return result;
}

static int run_whole(struct replay *replay, struct bytes *stream) {
    int result = run(replay, stream->data, stream->size, SIZE_MAX, 0);
    bytes_free(stream);
    return result;
}

static void add_varint(struct bytes *bytes, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        bytes_add_int(bytes, value | 0x80, 1);
    bytes_add_int(bytes, value, 1);
}

static void add_string(struct bytes *bytes, const char *text) {
    add_varint(bytes, strlen(text));
    bytes_add(bytes, text, strlen(text));
}

/* These two free the part. */
static void add_sized(struct bytes *bytes, struct bytes *part) {
    bytes_add_int(bytes, part->size, 2);
    bytes_add(bytes, part->data, part->size);
    bytes_free(part);
}

static void add_block(struct bytes *stream, unsigned kind, struct bytes *part) {
    bytes_add_int(stream, part->size | (uint64_t)kind << 24, 4);
    bytes_add(stream, part->data, part->size);
    bytes_free(part);
    *part = (struct bytes){0};
}

static struct bytes begin_stream(void) {
    struct bytes stream = {0}, trace = {0};
    bytes_add(&stream, "Nettrace\0\0\0\0\6\0\0\0\11\0\0\0", 20);
    bytes_add(&trace, (uint16_t[]){2024, 2, 4, 29, 12, 34, 56, 789}, 16);
    bytes_add(&trace, (uint64_t[]){100, 10000000, 8 | UINT64_C(4) << 32}, 24);
    const char *pairs[] = {"Other", "x", "ProcessId", "77", "HardwareThreadCount", "3", "ExpectedCPUSamplingRate",
                           "250"};
    for (size_t i = 0; i < ARRAY_LENGTH(pairs); i++)
        add_string(&trace, pairs[i]);
    add_block(&stream, TRACE, &trace);
    return stream;
}

/* Kind k has the id 1000 * k in the stream, is event 10 + k, and has version 1. */
static void add_kinds(struct bytes *stream) {
    struct bytes block = {0};
    bytes_add(&block, "\2\0??", 4);
    for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
        struct bytes row = {0};
        add_varint(&row, UINT64_C(1000) * kind);
        add_string(&row, "Shop");
        add_varint(&row, 10 + kind);
        add_string(&row, "Sold");
        bytes_add(&row, "\1\0\4\0\1x\6?", 8);                /* one byte, with more that a later version might tell */
        bytes_add(&row, "\13\0\4\1m\6\1k\1v\11\1\177?", 14); /* two texts, the version, and an unknown option */
        add_sized(&block, &row);
    }
    add_block(stream, KINDS, &block);
}

/* Thread t has the index t << 40 and the id 500 + t. The first has no process of its own. */
static void add_thread(struct bytes *stream, uint64_t thread) {
    struct bytes block = {0}, row = {0};
    add_varint(&row, thread << 40);
    bytes_add(&row, (char[]){1, 2, 't', (char)('0' + thread), 4, 1, 'k', 1, 'v', 3}, 10);
    add_varint(&row, 500 + thread);
    bytes_add(&row, (char[]){2, (char)(thread % 3), 99, 99}, thread > 0 ? 4 : 0);
    add_sized(&block, &row);
    add_block(stream, THREADS, &block);
}

/* Stack s has s frames. List 2 gives an activity, and list 3 a version. */
static void add_tables(struct bytes *stream, uint64_t salt) {
    struct bytes block = {0};
    bytes_add(&block, (uint32_t[]){1, STACK_COUNT}, 8);
    for (uint64_t stack = 1; stack <= STACK_COUNT; stack++) {
        bytes_add_int(&block, 8 * stack, 4);
        for (uint64_t i = 0; i < stack; i++)
            bytes_add_int(&block, salt + stack + i, 8);
    }
    add_block(stream, STACKS, &block);
    bytes_add(&block, (uint32_t[]){1, LIST_COUNT}, 8);
    bytes_add(&block, "\5\1k\1v\6\1n\3\2041234567\0\201", 19);
    bytes_add(&block, (uint64_t[]){0, salt << 56}, 16);
    bytes_add(&block, "\7\1\212\4", 4);
    add_block(stream, LABELS, &block);
}

struct record {
    uint64_t kind, sequence, writer, thread, stack, ticks, labels, sorted, size;
};

static void add_plain(struct bytes *block, struct record record) {
    bytes_add(block, (uint32_t[]){48 + record.size, record.kind | (record.sorted ? 0 : 1U << 31), record.sequence}, 12);
    bytes_add(block, (uint64_t[]){record.thread, record.writer, record.stack << 32, record.ticks}, 32);
    bytes_add(block, (uint32_t[]){record.labels, record.size}, 8);
}

static void add_compressed(struct bytes *block, struct record record, struct record last) {
    bool has_writer = record.writer != last.writer || record.sequence != last.sequence + 1;
    const bool has[] = {record.kind != last.kind,
                        has_writer,
                        record.thread != last.thread,
                        record.stack != last.stack,
                        record.labels != last.labels,
                        false,
                        record.sorted,
                        record.size != last.size};
    unsigned flags = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(has); i++)
        flags |= (unsigned)has[i] << i;
    bytes_add_int(block, flags, 1);
    const struct {
        bool is_there;
        uint64_t value;
    } fields[] = {{has[0], record.kind},
                  {has[1], (uint32_t)(record.sequence - last.sequence - 1)},
                  {has[1], record.writer},
                  {has[1], 1},
                  {has[2], record.thread},
                  {has[3], record.stack},
                  {true, record.ticks - last.ticks},
                  {has[4], record.labels},
                  {has[7], record.size}};
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        if (fields[i].is_there)
            add_varint(block, fields[i].value);
}

static void begin_events(struct bytes *block, bool compressed) {
    bytes_add(block, (uint16_t[]){22, compressed}, 4);
    bytes_add_int(block, 0, 18);
}

struct story {
    struct random random;
    struct bytes stream;
    uint64_t salt;
    uint64_t sequences[THREAD_COUNT];
    bool is_unknown[THREAD_COUNT]; /* its number, since the threads were forgotten */
    bool has_forgotten;
    struct replay expected;
};

static void skip_numbers(struct story *story, uint64_t thread, uint64_t count) {
    story->sequences[thread] += count;
    story->expected.lost += story->is_unknown[thread] ? 0 : count;
    story->is_unknown[thread] = false;
}

static void tell_events(struct story *story) {
    struct random *random = &story->random;
    struct bytes block = {0};
    bool compressed = random_below(random, 3) > 0;
    begin_events(&block, compressed);
    struct record last = {0};
    for (uint64_t count = 1 + random_below(random, 12); count > 0; count--) {
        uint64_t kind = random_below(random, KIND_COUNT), thread = random_below(random, THREAD_COUNT);
        uint64_t writer = random_below(random, 2) ? thread : 1;
        skip_numbers(story, writer, random_below(random, 8) == 0 ? random_below(random, 300) : 0);
        struct record record = {1000 * kind, ++story->sequences[writer], writer << 40, thread << 40, .ticks = 0};
        record.stack = random_below(random, STACK_COUNT + 1);
        record.ticks = random_below(random, UINT64_C(1) << 40);
        record.labels = random_below(random, LIST_COUNT + 1);
        record.sorted = random_below(random, 2);
        record.size = 4 * random_below(random, 3) + random_below(random, 2) * 131;
        compressed ? add_compressed(&block, record, last) : add_plain(&block, record);
        uint64_t payload = record.size > 0 ? random_next(random) >> (record.size == 4 ? 32 : 0) : 0;
        bytes_add_int(&block, payload, record.size);
        struct seen *seen = &story->expected.seen[story->expected.count++];
        *seen = (struct seen){10 + kind,
                              record.labels == 3 ? 4 : 1,
                              thread % 3 > 0 ? thread % 3 : HEADER_PID,
                              500 + thread,
                              500 + writer,
                              record.sorted,
                              story->expected.lost,
                              record.stack,
                              record.stack > 0 ? story->salt + record.stack : 0,
                              record.labels == 2 ? story->salt : 0,
                              record.size,
                              100 * record.ticks,
                              .thread_name = {'t', (char)('0' + thread)}};
        memcpy(seen->payload, &payload, sizeof payload);
        last = record;
    }
    add_block(&story->stream, EVENTS, &block);
}

static void tell_bound(struct story *story, struct bytes *block, uint64_t thread) {
    skip_numbers(story, thread, random_below(&story->random, 3));
    add_varint(block, thread << 40);
    add_varint(block, story->sequences[thread]);
}

static void tell_sequence_point(struct story *story, uint32_t flags) {
    struct bytes block = {0};
    bytes_add(&block, (uint32_t[]){0, 0, flags, 1}, 16);
    tell_bound(story, &block, random_below(&story->random, THREAD_COUNT));
    add_block(&story->stream, SEQUENCE_POINT, &block);
    story->has_forgotten |= flags & 1;
    for (uint64_t thread = 0; thread < THREAD_COUNT && (flags & 1); thread++) {
        story->is_unknown[thread] = true;
        add_thread(&story->stream, thread);
    }
    if (flags & 2)
        add_kinds(&story->stream);
    add_tables(&story->stream, ++story->salt);
}

static void tell_removal(struct story *story, uint64_t thread) {
    struct bytes block = {0};
    tell_bound(story, &block, thread);
    add_block(&story->stream, REMOVED, &block);
    story->sequences[thread] = 0;
    story->is_unknown[thread] = story->has_forgotten;
    add_thread(&story->stream, thread);
}

static void begin_story(struct story *story, uint64_t seed) {
    *story = (struct story){.random = {seed}, .stream = begin_stream(), .salt = 1};
    add_kinds(&story->stream);
    for (uint64_t thread = 0; thread < THREAD_COUNT; thread++)
        add_thread(&story->stream, thread);
    add_tables(&story->stream, story->salt);
}

static void tell_story(struct story *story, uint64_t seed, int steps) {
    begin_story(story, seed);
    for (int step = 0; step < steps; step++) {
        uint64_t choice = random_below(&story->random, 10);
        struct bytes future = {0};
        if (choice < 2) {
            tell_sequence_point(story, (uint32_t)random_below(&story->random, 4));
        } else if (choice == 2) {
            tell_removal(story, random_below(&story->random, THREAD_COUNT));
        } else if (choice == 3) {
            bytes_add_int(&future, 0, 1 + random_below(&story->random, 40));
            add_block(&story->stream, 9 + (unsigned)random_below(&story->random, 247), &future);
        } else {
            tell_events(story);
        }
    }
    bytes_add_int(&story->stream, END, 4);
}

static void assert_same_events(const struct replay *replay, const struct replay *expected) {
    ck_assert_uint_le(replay->count, expected->count);
    ck_assert_int_eq(memcmp(replay->seen, expected->seen, MIN(replay->count, MAX_SEEN) * sizeof *replay->seen), 0);
}

START_TEST(any_split_gives_the_events_that_were_written) {
    static const size_t longest[] = {1, 3, 50, 700, SIZE_MAX};
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct story story;
        tell_story(&story, seed, 40);
        for (size_t i = 0; i < ARRAY_LENGTH(longest); i++) {
            struct replay replay = {0};
            ck_assert_msg(run(&replay, story.stream.data, story.stream.size, longest[i], seed) == 0, "%s",
                          replay.err.text);
            ck_assert_uint_eq(replay.count, story.expected.count);
            ck_assert_uint_eq(replay.lost, story.expected.lost);
            assert_same_events(&replay, &story.expected);
        }
        bytes_free(&story.stream);
    }
}
END_TEST

START_TEST(the_header_is_read) {
    struct replay replay = {0};
    struct bytes stream = begin_stream();
    bytes_add(&stream, "\0\0\0\0junk", 8);
    ck_assert_int_eq(run_whole(&replay, &stream), 0);
    ck_assert_int_eq(replay.header.start_unix_ns, TRACE_WRITER_START_UNIX_NS);
    ck_assert_int_eq(replay.header.start_ns, 10000);
    ck_assert_uint_eq(replay.header.pid, HEADER_PID);
    ck_assert_uint_eq(replay.header.cpu_count, 3);
    ck_assert_int_eq(replay.header.sampler_period_ns, 250);
}
END_TEST

START_TEST(a_cut_anywhere_gives_the_whole_blocks_and_says_so) {
    struct story story;
    tell_story(&story, 5, 12);
    struct bytes header = begin_stream();
    size_t count = 0;
    for (size_t size = 1; size < story.stream.size; size++) {
        struct replay replay = {0};
        ck_assert_int_eq(run(&replay, story.stream.data, size, SIZE_MAX, 0), size < header.size ? -ENOEXEC : -ENODATA);
        ck_assert_ptr_nonnull(strstr(replay.err.text, "cut short"));
        ck_assert_uint_ge(replay.count, count);
        assert_same_events(&replay, &story.expected);
        count = replay.count;
    }
    ck_assert_uint_eq(count, story.expected.count);
    bytes_free(&header);
    bytes_free(&story.stream);
}
END_TEST

START_TEST(damage_has_the_same_effect_in_any_split) {
    size_t refused = 0;
    for (uint64_t seed = 1; seed <= 1500; seed++) {
        struct story story;
        tell_story(&story, seed, 6);
        story.stream.data[random_below(&story.random, story.stream.size)] ^= 1 + random_below(&story.random, 255);
        struct replay whole = {0}, split = {0};
        int result = run(&whole, story.stream.data, story.stream.size, SIZE_MAX, 0);
        ck_assert_int_eq(run(&split, story.stream.data, story.stream.size, 9, seed), result);
        ck_assert_str_eq(split.err.text, whole.err.text);
        ck_assert_uint_eq(split.count, whole.count);
        assert_same_events(&split, &whole);
        refused += result == -EPROTO && strstr(whole.err.text, "damaged at byte") != NULL;
        bytes_free(&story.stream);
    }
    ck_assert_uint_gt(refused, 100);
}
END_TEST

START_TEST(what_was_forgotten_cannot_be_used) {
    static const struct {
        struct record record;
        uint32_t flags;
        const char *text;
    } cases[] = {{{.stack = 1}, 0, "stack 1, which was never given"},
                 {{.labels = 1}, 0, "labels 1, which was never given"},
                 {{0}, 1, "thread 0, which was never given"},
                 {{0}, 2, "description 0, which was never given"}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct story story;
        struct bytes block = {0};
        begin_story(&story, 1);
        bytes_add(&block, (uint32_t[]){0, 0, cases[i].flags, 0}, 16);
        add_block(&story.stream, SEQUENCE_POINT, &block);
        begin_events(&block, false);
        add_plain(&block, cases[i].record);
        add_block(&story.stream, EVENTS, &block);
        struct replay replay = {0};
        ck_assert_int_eq(run_whole(&replay, &story.stream), -EPROTO);
        ck_assert_ptr_nonnull(strstr(replay.err.text, cases[i].text));
    }
}
END_TEST

START_TEST(tables_that_are_repeated_take_no_more_memory) {
    struct story story;
    begin_story(&story, 1);
    for (int i = 0; i < 2000; i++)
        tell_sequence_point(&story, 3);
    bytes_add_int(&story.stream, END, 4);
    struct replay replay = {.limits.metadata_bytes = 4 * KIB};
    ck_assert_int_eq(run_whole(&replay, &story.stream), 0);
    ck_assert_uint_lt(replay.memory_bytes, 64 * KIB);
}
END_TEST

START_TEST(tables_that_grow_are_refused_at_their_limits) {
    static const char *const texts[] = {"threads pass the limit", "labels pass the limit", "events pass the limit"};
    for (size_t table = 0; table < ARRAY_LENGTH(texts); table++) {
        struct bytes stream = begin_stream();
        for (uint32_t id = 1; id < 2000; id++) {
            struct bytes block = {0}, row = {0};
            add_varint(&row, id);
            bytes_add_int(&row, 0, table == 2 ? 7 : 0);
            bytes_add_int(&block, 0, table == 2 ? 2 : 0);
            bytes_add(&block, (uint32_t[]){id, 1, 0x187}, table == 1 ? 10 : 0);
            table == 1 ? bytes_free(&row) : add_sized(&block, &row);
            add_block(&stream, (unsigned[]){THREADS, LABELS, KINDS}[table], &block);
        }
        struct replay replay = {.limits = {.metadata_bytes = 8 * KIB, .stack_bytes = 8 * KIB}};
        ck_assert_int_eq(run_whole(&replay, &stream), -EMSGSIZE);
        ck_assert_ptr_nonnull(strstr(replay.err.text, texts[table]));
    }
}
END_TEST

START_TEST(a_newer_format_is_refused_by_its_number) {
    struct replay replay = {0};
    struct bytes stream = begin_stream();
    stream.data[12] = 7;
    ck_assert_int_eq(run_whole(&replay, &stream), -ENOTSUP);
    ck_assert_ptr_nonnull(strstr(replay.err.text, "format 7"));
}
END_TEST

TEST_MAIN(any_split_gives_the_events_that_were_written, the_header_is_read,
          a_cut_anywhere_gives_the_whole_blocks_and_says_so, damage_has_the_same_effect_in_any_split,
          what_was_forgotten_cannot_be_used, tables_that_are_repeated_take_no_more_memory,
          tables_that_grow_are_refused_at_their_limits, a_newer_format_is_refused_by_its_number)
