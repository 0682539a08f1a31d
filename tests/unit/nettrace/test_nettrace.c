#include "base/error.h"
#include "base/random.h"
#include "nettrace/loss_counter.h"
#include "nettrace/parser.h"
#include "tests/unit/support/suite.h"
#include "tests/unit/support/trace_writer.h"

#include <string.h>

enum { HEADER_END = 102, MAX_SEEN = 512, SEEN_DEPTH = 8, SEEN_PAYLOAD = 24 };

/* One event, in a form that compares with memcmp. */
struct seen {
    uint64_t id, thread, capture_thread, sorted, lost_before, depth, payload_size;
    int64_t time;
    uint64_t stack[SEEN_DEPTH];
    uint8_t activity[16], related_activity[16], payload[SEEN_PAYLOAD];
};

struct replay {
    struct nettrace_limits limits;
    size_t chunk; /* 0 feeds it whole */
    size_t refuse_after;

    struct nettrace_parser *parser;
    struct nettrace_header header;
    struct seen seen[MAX_SEEN];
    uint64_t keys[MAX_SEEN];
    const struct nettrace_metadata *metadata;
    size_t count, sequence_points;
    uint64_t lost;
    struct error err;
};

static int on_header(void *context, const struct nettrace_header *header, struct error *err) {
    (void)err;
    ((struct replay *)context)->header = *header;
    return 0;
}

static int on_event(void *context, const struct nettrace_event *event, struct error *err) {
    struct replay *replay = context;
    if (replay->refuse_after > 0 && replay->count == replay->refuse_after)
        return error_set(err, -ECANCELED, "enough");
    replay->keys[replay->count % MAX_SEEN] = event->stack_key;
    struct seen *seen = &replay->seen[replay->count++ % MAX_SEEN];
    *seen = (struct seen){.id = event->metadata->id,
                          .thread = event->thread_id,
                          .capture_thread = event->capture_thread_id,
                          .sorted = event->sorted,
                          .lost_before = replay->lost,
                          .depth = event->stack_depth,
                          .payload_size = event->payload_size,
                          .time = event->time_ns};
    for (size_t i = 0; i < MIN(event->stack_depth, SEEN_DEPTH); i++)
        seen->stack[i] = event->stack[i];
    memcpy(seen->activity, event->activity_id, 16);
    memcpy(seen->related_activity, event->related_activity_id, 16);
    memcpy(seen->payload, event->payload, MIN(event->payload_size, SEEN_PAYLOAD));
    replay->metadata = event->metadata;
    return 0;
}

static int on_sequence_point(void *context, int64_t time_ns, struct error *err) {
    (void)time_ns, (void)err;
    ((struct replay *)context)->sequence_points++;
    return 0;
}

static int on_lost(void *context, uint64_t count, struct error *err) {
    (void)err;
    ((struct replay *)context)->lost += count;
    return 0;
}

/* Leaves the parser in `replay`. */
static int start_replay(struct replay *replay, const void *data, size_t size) {
    struct nettrace_sink sink = {on_header, on_event, on_sequence_point, on_lost, replay, false};
    replay->parser = nettrace_parser_new(&sink, &replay->limits);
    if (replay->parser == NULL)
        return -ENOMEM;
    size_t chunk = replay->chunk > 0 ? replay->chunk : size;
    for (size_t at = 0; at < size; at += chunk)
        nettrace_parser_feed(replay->parser, (const uint8_t *)data + at, MIN(chunk, size - at), &replay->err);
    return nettrace_parser_finish(replay->parser, &replay->err);
}

static int run(struct replay *replay, const void *data, size_t size) {
    int result = start_replay(replay, data, size);
    nettrace_parser_free(replay->parser);
    return result;
}

/* Ends and frees the writer. */
static int run_writer(struct replay *replay, struct trace_writer *writer) {
    trace_writer_end(writer);
    int result = run(replay, trace_writer_stream(writer)->data, trace_writer_stream(writer)->size);
    trace_writer_free(writer);
    return result;
}

static struct trace_writer *writer_with_one_kind(struct trace_options options) {
    struct trace_writer *writer = trace_writer_new(options);
    trace_writer_describe(writer, (struct trace_kind){.provider = "Shop", .id = 7});
    return writer;
}

/* A random stream, and what reading it must give. */
struct model {
    struct trace_writer *writer;
    struct seen expected[MAX_SEEN];
    size_t block_end[MAX_SEEN]; /* where each event's block ends */
    size_t count, flushed;
    uint64_t lost;
};

static void model_flush(struct model *model) {
    trace_writer_flush(model->writer);
    while (model->flushed < model->count)
        model->block_end[model->flushed++] = trace_writer_stream(model->writer)->size;
}

static void model_add_event(struct model *model, struct random *random, uint32_t kinds, uint64_t address_mask) {
    uint32_t lost = random_below(random, 10) == 0 ? (uint32_t)random_below(random, 1000) : 0;
    model->lost += lost;
    struct seen *seen = &model->expected[model->count++];
    seen->id = 1 + random_below(random, kinds);
    seen->thread = 1 + (random_below(random, 3) << 40);
    seen->capture_thread = 1 + random_below(random, 3);
    seen->sorted = random_below(random, 2);
    seen->lost_before = model->lost;
    seen->time = (int64_t)(random_next(random) >> (4 + random_below(random, 60)));
    seen->depth = random_below(random, SEEN_DEPTH);
    for (size_t i = 0; i < seen->depth; i++)
        seen->stack[i] = random_next(random) & address_mask;
    seen->payload_size = random_below(random, 2) * random_below(random, SEEN_PAYLOAD);
    for (size_t i = 0; i < seen->payload_size; i++)
        seen->payload[i] = (uint8_t)random_next(random);
    seen->activity[random_below(random, 2) * 15] = (uint8_t)random_below(random, 2);
    seen->related_activity[3] = (uint8_t)random_below(random, 2);

    bool has_stack = seen->depth > 0 || random_below(random, 2) == 0;
    struct trace_event event = {.kind = (uint32_t)seen->id,
                                .ticks = seen->time,
                                .thread = seen->thread,
                                .capture_thread = seen->capture_thread,
                                .stack = has_stack ? trace_writer_stack(model->writer, seen->stack, seen->depth) : 0,
                                .lost_before = lost,
                                .sorted = seen->sorted,
                                .payload = seen->payload,
                                .payload_size = (uint32_t)seen->payload_size};
    memcpy(event.activity, seen->activity, 16);
    memcpy(event.related_activity, seen->related_activity, 16);
    trace_writer_event(model->writer, event);
}

static const struct bytes *model_build(struct model *model, uint64_t seed, size_t events) {
    struct random random = {seed};
    bool narrow = seed & 1;
    *model = (struct model){
        .writer = trace_writer_new((struct trace_options){.pointer_size = narrow ? 4 : 8, .plain_headers = seed & 2})};
    for (uint32_t kinds = 0; model->count < events;) {
        if (kinds == 0 || random_below(&random, 8) == 0)
            kinds = trace_writer_describe(model->writer, (struct trace_kind){.provider = "Shop", .id = kinds + 1});
        model_add_event(model, &random, kinds, narrow ? UINT32_MAX : UINT64_MAX);
        uint64_t choice = random_below(&random, 20);
        if (choice < 3)
            model_flush(model);
        if (choice == 0)
            trace_writer_sequence_point(model->writer, 0);
    }
    model_flush(model);
    trace_writer_end(model->writer);
    return trace_writer_stream(model->writer);
}

START_TEST(random_streams_read_as_written_however_they_are_cut) {
    static const size_t chunks[] = {0, 1, 2, 3, 7, 31, 100, 1000};
    for (uint64_t seed = 0; seed < 24; seed++) {
        struct model model;
        const struct bytes *stream = model_build(&model, seed, 400);
        for (size_t i = 0; i < ARRAY_LENGTH(chunks); i++) {
            struct replay replay = {.chunk = chunks[i]};
            ck_assert_int_eq(run(&replay, stream->data, stream->size), 0);
            ck_assert_uint_eq(replay.count, model.count);
            ck_assert(memcmp(replay.seen, model.expected, sizeof model.expected) == 0);
            ck_assert_uint_eq(replay.lost, model.lost);
        }
        trace_writer_free(model.writer);
    }
}
END_TEST

START_TEST(a_cut_stream_gives_exactly_its_whole_blocks) {
    struct model model;
    const struct bytes *stream = model_build(&model, 4, 30);
    for (size_t cut = 0, whole = 0; cut < stream->size; cut++) {
        while (whole < model.count && model.block_end[whole] <= cut)
            whole++;
        struct replay replay = {0};
        ck_assert_int_eq(run(&replay, stream->data, cut), cut < HEADER_END ? -ENOEXEC : -ENODATA);
        ck_assert_uint_eq(replay.count, whole);
    }
    trace_writer_free(model.writer);
}
END_TEST

START_TEST(every_failed_allocation_is_an_error) {
    struct model model;
    const struct bytes *stream = model_build(&model, 0, 200);
    size_t nth = 1;
    for (;; nth++) {
        struct replay replay = {.chunk = 500};
        fail_allocation(nth);
        int result = run(&replay, stream->data, stream->size);
        fail_allocation(0);
        ck_assert_int_eq(result, allocation_failed() ? -ENOMEM : 0);
        if (result == 0)
            break;
    }
    ck_assert_uint_gt(nth, 20);
    trace_writer_free(model.writer);
}
END_TEST

START_TEST(damage_gives_one_result_however_the_stream_is_cut) {
    struct random random = {1};
    size_t refusals = 0;
    for (uint64_t seed = 0; seed < 600; seed++) {
        struct model model;
        const struct bytes *stream = model_build(&model, seed, 20);
        stream->data[random_below(&random, stream->size)] = (uint8_t)random_next(&random);
        struct replay whole = {0}, piecemeal = {.chunk = 1};
        int result = run(&whole, stream->data, stream->size);
        ck_assert_int_eq(run(&piecemeal, stream->data, stream->size), result);
        ck_assert_str_eq(piecemeal.err.text, whole.err.text);
        ck_assert(memcmp(piecemeal.seen, whole.seen, sizeof whole.seen) == 0);
        refusals += strstr(whole.err.text, "damaged at byte") != NULL;
        trace_writer_free(model.writer);
    }
    ck_assert_uint_gt(refusals, 50);
}
END_TEST

START_TEST(events_need_no_allocation) {
    struct trace_writer *writer = writer_with_one_kind((struct trace_options){0});
    struct trace_event event = {.kind = 1, .thread = 1, .stack = trace_writer_stack(writer, (uint64_t[]){1}, 1)};
    trace_writer_event(writer, event);
    trace_writer_flush(writer);
    struct bytes *stream = trace_writer_stream(writer);
    struct replay replay = {0};
    start_replay(&replay, stream->data, stream->size);

    size_t fed = stream->size;
    for (int i = 0; i < 10000; i++)
        trace_writer_event(writer, event);
    trace_writer_end(writer);
    fail_allocation(1);
    ck_assert_int_eq(nettrace_parser_feed(replay.parser, stream->data + fed, stream->size - fed, &replay.err), 0);
    fail_allocation(0);
    struct nettrace_totals totals = nettrace_parser_totals(replay.parser);
    ck_assert(totals.ended && totals.events == 10001 && totals.bytes == stream->size);
    nettrace_parser_free(replay.parser);
    trace_writer_free(writer);
}
END_TEST

START_TEST(times_are_nanoseconds_within_range) {
    struct trace_writer *writer = writer_with_one_kind((struct trace_options){.ticks_per_second = 3124099});
    trace_writer_event(writer, (struct trace_event){.kind = 1, .thread = 1, .ticks = INT64_C(3124099) * 86400 * 365});
    trace_writer_event(writer, (struct trace_event){.kind = 1, .thread = 1, .ticks = -1});
    struct replay replay = {0};
    ck_assert_int_eq(run_writer(&replay, writer), 0);
    ck_assert_uint_eq(replay.header.pid, TRACE_WRITER_PID);
    ck_assert_int_eq(replay.header.start_ns, 320092289);
    ck_assert_int_eq(replay.header.start_unix_ns, TRACE_WRITER_START_UNIX_NS);
    ck_assert_int_eq(replay.header.sampler_period_ns, 1000000);
    ck_assert_int_eq(replay.seen[0].time, INT64_C(1000000000) * 86400 * 365);
    ck_assert_int_eq(replay.seen[1].time, NETTRACE_TIME_MAX);
}
END_TEST

START_TEST(stack_keys_outlive_the_ids_that_restart) {
    static const uint64_t deep[NETTRACE_STACK_DEPTH_MAX + 5] = {9};
    struct trace_writer *writer = writer_with_one_kind((struct trace_options){0});
    struct trace_event event = {.kind = 1, .thread = 1, .stack = trace_writer_stack(writer, (uint64_t[]){1}, 1)};
    trace_writer_event(writer, event);
    trace_writer_event(writer, event);
    trace_writer_sequence_point(writer, 0);
    ck_assert_uint_eq(trace_writer_stack(writer, deep, ARRAY_LENGTH(deep)), event.stack);
    trace_writer_event(writer, event);
    trace_writer_event(writer,
                       (struct trace_event){.kind = 1, .thread = 1, .stack = trace_writer_stack(writer, NULL, 0)});
    struct replay replay = {0};
    ck_assert_int_eq(run_writer(&replay, writer), 0);
    ck_assert_uint_eq(replay.sequence_points, 1);
    ck_assert(replay.keys[0] != 0 && replay.keys[1] == replay.keys[0] && replay.keys[2] > replay.keys[0]);
    ck_assert_uint_eq(replay.keys[3], 0);
    ck_assert(replay.seen[2].stack[0] == 9 && replay.seen[2].depth == NETTRACE_STACK_DEPTH_MAX);
}
END_TEST

START_TEST(losses_count_once_and_a_reused_thread_id_is_none) {
    struct trace_writer *writer = writer_with_one_kind((struct trace_options){0});
    struct trace_event event = {.kind = 1, .thread = 1};
    trace_writer_event(writer, event);
    trace_writer_drop(writer, 1, 10);
    trace_writer_drop(writer, 2, 200); /* a thread that never got an event through */
    trace_writer_sequence_point(writer, 0);
    trace_writer_sequence_point(writer, 0);
    trace_writer_event(writer, event);
    trace_writer_end_thread(writer, 1);
    trace_writer_event(writer, event);
    event.lost_before = 2000000000;
    for (int i = 0; i < 3; i++) /* the number wraps */
        trace_writer_event(writer, event);
    struct replay replay = {0};
    ck_assert_int_eq(run_writer(&replay, writer), 0);
    ck_assert_uint_eq(replay.seen[2].lost_before, 210);
    ck_assert_uint_eq(replay.lost, 6000000210);
}
END_TEST

static size_t memory_after(struct trace_writer *writer, uint64_t expected_lost) {
    struct replay replay = {0};
    trace_writer_flush(writer);
    ck_assert_int_eq(start_replay(&replay, trace_writer_stream(writer)->data, trace_writer_stream(writer)->size),
                     -ENODATA);
    ck_assert_uint_eq(replay.lost, expected_lost);
    size_t bytes = nettrace_parser_totals(replay.parser).memory_bytes;
    nettrace_parser_free(replay.parser);
    return bytes;
}

START_TEST(endless_threads_take_bounded_memory_and_are_forgotten) {
    struct trace_writer *writer = writer_with_one_kind((struct trace_options){0});
    for (uint64_t thread = 1; thread <= 4 * LOSS_COUNTER_THREADS_MAX; thread++) {
        uint32_t unknowable = thread > LOSS_COUNTER_THREADS_MAX ? 5 : 0;
        trace_writer_event(writer, (struct trace_event){.kind = 1, .thread = thread, .lost_before = unknowable});
        trace_writer_end_thread(writer, thread);
    }
    ck_assert_uint_lt(memory_after(writer, 0), 3 * MIB);
    trace_writer_sequence_point(writer, 0);
    trace_writer_event(writer, (struct trace_event){.kind = 1, .thread = 1, .lost_before = 3});
    ck_assert_uint_lt(memory_after(writer, 3), 8 * KIB);
    trace_writer_free(writer);
}
END_TEST

START_TEST(room_for_stacks_is_given_back_when_the_stream_calms_down) {
    static const uint64_t frames[100];
    struct trace_writer *writer = trace_writer_new((struct trace_options){0});
    for (int i = 0; i < 2000; i++)
        trace_writer_stack(writer, frames, ARRAY_LENGTH(frames));
    ck_assert_uint_gt(memory_after(writer, 0), MIB);
    trace_writer_sequence_point(writer, 0);
    trace_writer_sequence_point(writer, 0);
    ck_assert_uint_lt(memory_after(writer, 0), 8 * KIB);
    trace_writer_free(writer);
}
END_TEST

static void expect_refusal(struct trace_writer *writer, struct nettrace_limits limits, int code, const char *text) {
    struct replay replay = {.limits = limits};
    ck_assert_int_eq(run_writer(&replay, writer), code);
    ck_assert_msg(strstr(replay.err.text, text) != NULL, "%s", replay.err.text);
}

START_TEST(each_limit_refuses_the_stream) {
    struct trace_writer *writer = trace_writer_new((struct trace_options){0});
    for (int i = 0; i < 1000; i++)
        trace_writer_describe(writer, (struct trace_kind){.provider = "Endless"});
    expect_refusal(writer, (struct nettrace_limits){.metadata_bytes = 64 * KIB}, -EMSGSIZE, "descriptions of events");

    writer = trace_writer_new((struct trace_options){0});
    for (int i = 0; i < 5000; i++)
        trace_writer_stack(writer, NULL, 0);
    expect_refusal(writer, (struct nettrace_limits){.stack_bytes = 64 * KIB}, -EMSGSIZE, "its stacks pass the limit");

    writer = trace_writer_new((struct trace_options){0});
    bytes_add(trace_writer_stream(writer), "\5\5\1\2\0\0\0\2\0\0\0\7\0\0\0SPBlock\6\377\377\377\377", 27);
    expect_refusal(writer, (struct nettrace_limits){0}, -EMSGSIZE, "at byte 102: a block claims 4294967295 bytes");
}
END_TEST

START_TEST(a_claimed_size_takes_no_memory_until_its_bytes_come) {
    struct trace_writer *writer = trace_writer_new((struct trace_options){0});
    bytes_add(trace_writer_stream(writer), "\5\5\1\2\0\0\0\2\0\0\0\7\0\0\0SPBlock\6\0\0\377\0", 27);
    ck_assert_uint_lt(memory_after(writer, 0), 8 * KIB);
    trace_writer_free(writer);
}
END_TEST

START_TEST(references_to_nothing_are_damage) {
    struct trace_writer *writer = writer_with_one_kind((struct trace_options){0});
    trace_writer_event(writer, (struct trace_event){.kind = 2, .thread = 1});
    expect_refusal(writer, (struct nettrace_limits){0}, -EPROTO, "kind 2, which was never described");

    writer = writer_with_one_kind((struct trace_options){0});
    uint32_t stack = trace_writer_stack(writer, (uint64_t[]){1}, 1);
    trace_writer_sequence_point(writer, 0);
    trace_writer_event(writer, (struct trace_event){.kind = 1, .thread = 1, .stack = stack});
    expect_refusal(writer, (struct nettrace_limits){0}, -EPROTO, "stack 1, which was never given");

    writer = trace_writer_new((struct trace_options){.pointer_size = 2});
    expect_refusal(writer, (struct nettrace_limits){0}, -EPROTO, "pointers of 2 bytes");
}
END_TEST

START_TEST(other_files_are_refused_by_name) {
    static const struct {
        const char *start;
        size_t size;
        int code;
        const char *text;
    } files[] = {
        {"", 0, -ENOEXEC, "is empty"},
        {"#", 1, -ENOEXEC, "not a nettrace trace"},
        {"Nettrace", 8, -ENOEXEC, "cut short within its header"},
        {"\24\0\0\0!FastSerialization.1\5\5\1", 27, -ENOTSUP, ".netperf"},
        {"Nettrace\0\0\0\0\6\0\0\0\0\0\0\0", 20, -ENOTSUP, "format 6"},
    };
    for (size_t i = 0; i < 2 * ARRAY_LENGTH(files); i++) {
        struct replay replay = {.chunk = i % 2};
        ck_assert_int_eq(run(&replay, files[i / 2].start, files[i / 2].size), files[i / 2].code);
        ck_assert_ptr_nonnull(strstr(replay.err.text, files[i / 2].text));
    }
}
END_TEST

START_TEST(unknown_blocks_and_bytes_after_the_end_pass) {
    struct trace_writer *writer = writer_with_one_kind((struct trace_options){0});
    trace_writer_block(writer, "FutureBlock", &(struct bytes){.data = (uint8_t[]){1, 2, 3}, .size = 3});
    trace_writer_event(writer, (struct trace_event){.kind = 1, .thread = 1});
    trace_writer_end(writer);
    bytes_add(trace_writer_stream(writer), "junk", 4);
    struct replay replay = {0};
    ck_assert_int_eq(run_writer(&replay, writer), 0);
    ck_assert_uint_eq(replay.count, 1);
}
END_TEST

START_TEST(an_error_of_the_sink_is_final_and_unchanged) {
    struct model model;
    const struct bytes *stream = model_build(&model, 0, 100);
    struct replay replay = {.refuse_after = 3, .chunk = 64};
    ck_assert_int_eq(run(&replay, stream->data, stream->size), -ECANCELED);
    ck_assert_str_eq(replay.err.text, "enough");
    ck_assert_uint_eq(replay.count, 3);
    trace_writer_free(model.writer);
}
END_TEST

/* Frees the fields. The caller frees replay->parser, which owns the result. */
static const struct nettrace_metadata *describe(struct replay *replay, struct bytes *fields) {
    struct trace_writer *writer = trace_writer_new((struct trace_options){0});
    trace_writer_describe(writer, (struct trace_kind){NETTRACE_RUNDOWN_PROVIDER, 9, 3, "Caf\xe9\n", fields});
    trace_writer_event(writer, (struct trace_event){.kind = 1, .thread = 1});
    trace_writer_end(writer);
    ck_assert_int_eq(start_replay(replay, trace_writer_stream(writer)->data, trace_writer_stream(writer)->size), 0);
    trace_writer_free(writer);
    bytes_free(fields);
    return replay->metadata;
}

static struct bytes nested_objects(int depth) {
    struct bytes fields = {0};
    for (int i = 0; i < depth; i++) {
        bytes_add_int(&fields, 1, 4);
        bytes_add_int(&fields, NETTRACE_TYPE_OBJECT, 4);
    }
    bytes_add_int(&fields, 1, 4);
    bytes_add_int(&fields, NETTRACE_TYPE_INT32, 4);
    bytes_add_text(&fields, "leaf");
    for (int i = 0; i < depth; i++)
        bytes_add_text(&fields, "outer");
    return fields;
}

START_TEST(descriptions_hold_names_and_nested_fields) {
    struct replay replay = {0};
    struct bytes fields = nested_objects(1);
    const struct nettrace_metadata *metadata = describe(&replay, &fields);
    ck_assert(metadata->provider == NETTRACE_PROVIDER_RUNDOWN && metadata->id == 9 && metadata->version == 3);
    ck_assert(metadata->keywords == 0x10 && metadata->level == 4 && metadata->field_count == 1);
    ck_assert_str_eq(metadata->name, "Café?");
    ck_assert_str_eq(metadata->fields[0].name, "outer");
    ck_assert_str_eq(metadata->fields[0].members[0].name, "leaf");
    nettrace_parser_free(replay.parser);

    fields = nested_objects(100000);
    ck_assert_uint_eq(describe(&replay, &fields)->field_count, 0);
    nettrace_parser_free(replay.parser);
}
END_TEST

START_TEST(tags_give_the_opcode_and_arrays) {
    struct bytes fields = {0};
    bytes_add_int(&fields, 0, 4);
    bytes_add(&fields, "\2\0\0\0\77??", 7); /* a tag from the future */
    bytes_add(&fields, "\1\0\0\0\1\2", 6);
    bytes_add(&fields, "\32\0\0\0\2\1\0\0\0\26\0\0\0", 13);
    bytes_add_text(&fields, "ids");
    bytes_add_int(&fields, NETTRACE_TYPE_ARRAY, 4);
    bytes_add_int(&fields, NETTRACE_TYPE_INT16, 6); /* and padding */
    struct replay replay = {0};
    const struct nettrace_metadata *metadata = describe(&replay, &fields);
    ck_assert(metadata->opcode == NETTRACE_OPCODE_STOP && metadata->field_count == 1);
    ck_assert_str_eq(metadata->fields[0].name, "ids");
    ck_assert_uint_eq(metadata->fields[0].members[0].type, NETTRACE_TYPE_INT16);
    nettrace_parser_free(replay.parser);
}
END_TEST

TEST_MAIN(random_streams_read_as_written_however_they_are_cut, a_cut_stream_gives_exactly_its_whole_blocks,
          every_failed_allocation_is_an_error, damage_gives_one_result_however_the_stream_is_cut,
          events_need_no_allocation, times_are_nanoseconds_within_range, stack_keys_outlive_the_ids_that_restart,
          losses_count_once_and_a_reused_thread_id_is_none, endless_threads_take_bounded_memory_and_are_forgotten,
          room_for_stacks_is_given_back_when_the_stream_calms_down, each_limit_refuses_the_stream,
          a_claimed_size_takes_no_memory_until_its_bytes_come, references_to_nothing_are_damage,
          other_files_are_refused_by_name, unknown_blocks_and_bytes_after_the_end_pass,
          an_error_of_the_sink_is_final_and_unchanged, descriptions_hold_names_and_nested_fields,
          tags_give_the_opcode_and_arrays)
