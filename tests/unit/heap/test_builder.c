#include "base/random.h"
#include "daemon/heap/builder.h"
#include "nettrace/parser.h"
#include "tests/unit/support/suite.h"
#include "tests/unit/support/trace_writer.h"

#include <stdlib.h>
#include <string.h>

enum { GC_END = 2, RESTARTED = 3, SUSPENDING = 9, TYPES = 15, ROOTS, DEPENDENCIES, OBJECTS, REFERENCES, STATICS = 38 };
enum { STACK, FINALIZER, HANDLE, OTHER };
enum { PINNING = 1, WEAK = 2, INTERIOR = 4 };
enum { ORDER = 0x100, OBJECT_ARRAY, RUNTIME_TYPE };

/* Writes dumps as the runtime does. Entries gather by kind until they are sent. */
struct stream {
    struct trace_writer *writer;
    size_t pointer_size;
    uint64_t thread;
    int64_t ticks;
    struct {
        uint32_t kind, index, count;
        struct bytes entries;
    } lists[STATICS + 1];
};

static struct stream stream_of(uint32_t pointer_size) {
    return (struct stream){trace_writer_new((struct trace_options){.pointer_size = pointer_size}), pointer_size, 1,
                           .ticks = TRACE_WRITER_START_TICKS};
}

static void emit(struct stream *stream, uint32_t id, struct bytes *payload) {
    uint32_t *kind = &stream->lists[id].kind;
    if (*kind == 0)
        *kind = trace_writer_describe(stream->writer, (struct trace_kind){NETTRACE_RUNTIME_PROVIDER, .id = id});
    trace_writer_event(stream->writer,
                       (struct trace_event){*kind, stream->ticks += 1000, stream->thread, .payload = payload->data,
                                            .payload_size = (uint32_t)payload->size});
    bytes_free(payload);
}

static void send_list(struct stream *stream, uint32_t id) {
    struct bytes payload = {0};
    if (stream->lists[id].count == 0)
        return;
    if (id != TYPES && id != STATICS)
        bytes_add_int(&payload, stream->lists[id].index++, 4);
    bytes_add_int(&payload, stream->lists[id].count, 4);
    bytes_add_int(&payload, 0, id == STATICS ? 10 : 2);
    bytes_add(&payload, stream->lists[id].entries.data, stream->lists[id].entries.size);
    bytes_free(&stream->lists[id].entries);
    stream->lists[id].count = 0;
    emit(stream, id, &payload);
}

/* The fields are pairs of a value and its width. */
#define ENTRY(stream, id, ...) entry(stream, id, (const uint64_t[]){__VA_ARGS__, 0, 0})
static struct bytes *entry(struct stream *stream, uint32_t id, const uint64_t *fields) {
    stream->lists[id].count++;
    for (; fields[1] != 0; fields += 2)
        bytes_add_int(&stream->lists[id].entries, fields[0], fields[1]);
    return &stream->lists[id].entries;
}

static void type(struct stream *stream, uint64_t id, const char *name) {
    struct bytes *entries = ENTRY(stream, TYPES, id, 8, 0, 17);
    bytes_add_text(entries, name);
    bytes_add_int(entries, 0, 4);
}

static void object(struct stream *stream, uint64_t address, uint64_t size, uint64_t type_id, uint64_t references) {
    ENTRY(stream, OBJECTS, address, stream->pointer_size, size, 8, type_id, 8, references, 8);
}

static void reference(struct stream *stream, uint64_t address) {
    ENTRY(stream, REFERENCES, address, stream->pointer_size, 0, 4);
}

static void root(struct stream *stream, uint64_t address, uint8_t kind, uint32_t flags) {
    ENTRY(stream, ROOTS, address, stream->pointer_size, kind, 1, flags, 4, 0, stream->pointer_size);
}

static void dependency(struct stream *stream, uint64_t key, uint64_t value) {
    ENTRY(stream, DEPENDENCIES, key, stream->pointer_size, value, stream->pointer_size, 0, stream->pointer_size);
}

static void static_field(struct stream *stream, uint64_t slot, uint64_t address, const char *name) {
    bytes_add_text(ENTRY(stream, STATICS, slot, 8, address, 8, 0, 12), name);
}

static void send_all(struct stream *stream) {
    const uint32_t ids[] = {STATICS, ROOTS, DEPENDENCIES, OBJECTS, REFERENCES, TYPES};
    for (size_t i = 0; i < ARRAY_LENGTH(ids); i++)
        send_list(stream, ids[i]);
}

static void mark(struct stream *stream, uint32_t id, uint32_t depth) {
    struct bytes payload = {0};
    bytes_add_int(&payload, 1, 4);
    bytes_add_int(&payload, depth, 6);
    emit(stream, id, &payload);
}

static void end_dump(struct stream *stream, uint32_t depth) {
    send_all(stream);
    mark(stream, GC_END, depth);
    for (size_t id = 0; id <= STATICS; id++)
        stream->lists[id].index = 0;
}

static void name_types(struct stream *stream) {
    type(stream, ORDER, "Shop.Order");
    type(stream, OBJECT_ARRAY, "System.Object[]");
    type(stream, RUNTIME_TYPE, "System.RuntimeType");
}

/* At 0x1000, 0x1020 and so on. */
static void orders(struct stream *stream, uint32_t count) {
    for (uint64_t i = 0; i < count; i++)
        object(stream, 0x1000 + 32 * i, 32, ORDER, 0);
}

struct outcome {
    int result;
    struct error err;
    struct heap_progress progress;
    struct heap_graph *graph;
};

/* Frees the stream, as it stands. */
static struct outcome build_cut(struct stream *stream) {
    struct outcome outcome;
    struct heap_builder *builder = heap_builder_new();
    struct nettrace_sink sink = heap_builder_sink(builder);
    struct nettrace_parser *parser = nettrace_parser_new(&sink, NULL);
    trace_writer_flush(stream->writer);
    const struct bytes *bytes = trace_writer_stream(stream->writer);
    ck_assert_int_eq(nettrace_parser_feed(parser, bytes->data, bytes->size, &outcome.err), 0);
    outcome.progress = heap_builder_progress(builder);
    outcome.result = heap_builder_finish(builder, &outcome.graph, &outcome.err);
    ck_assert((outcome.result == 0) == (outcome.graph != NULL));
    nettrace_parser_free(parser);
    heap_builder_free(builder);
    trace_writer_free(stream->writer);
    return outcome;
}

static struct outcome build(struct stream *stream) {
    trace_writer_sequence_point(stream->writer, stream->ticks + 1);
    return build_cut(stream);
}

static struct heap_graph *graph_of(struct stream *stream) {
    struct outcome outcome = build(stream);
    ck_assert_msg(outcome.result == 0, "%s", outcome.err.text);
    ck_assert(outcome.progress.state == HEAP_DUMP_ENDED && outcome.progress.objects == outcome.graph->object_count);
    return outcome.graph;
}

static void expect_failure(struct outcome outcome, int code, const char *text) {
    ck_assert_int_eq(outcome.result, code);
    ck_assert_msg(strstr(outcome.err.text, text) != NULL, "%s", outcome.err.text);
}

static void expect_roots(const struct heap_graph *graph, const uint32_t expected[][2], size_t count) {
    ck_assert_uint_eq(graph->root_count, count);
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(graph->roots[i].object == expected[i][0] && graph->roots[i].kind == expected[i][1], "root %zu",
                      i);
}

enum { RANDOM_OBJECTS = 3000 };

struct random_heap {
    uint64_t addresses[RANDOM_OBJECTS];
    uint32_t sizes[RANDOM_OBJECTS], references[RANDOM_OBJECTS][3]; /* past the last object: to nothing that is listed */
};

/* Stretches in no order, some of them in one page, with objects from the smallest to several pages. */
static void fill_heap(struct random_heap *heap, struct random *random, uint64_t address) {
    enum { STRETCH = 100, STRETCHES = RANDOM_OBJECTS / STRETCH };
    for (size_t i = 0; i < RANDOM_OBJECTS; i++) {
        size_t at = i / STRETCH * 7 % STRETCHES * STRETCH + i % STRETCH;
        heap->addresses[at] = address;
        heap->sizes[at] = 24 + 4 * (uint32_t)random_below(random, random_below(random, 300) == 0 ? 50000 : 10);
        address += heap->sizes[at] + (random_below(random, 500) == 0 ? 1 << 22 : 0);
        for (size_t k = 0; k < 3; k++)
            heap->references[at][k] = (uint32_t)random_below(random, RANDOM_OBJECTS + 300);
    }
}

static void write_heap(struct stream *stream, const struct random_heap *heap, struct random *random) {
    for (size_t i = 0; i < RANDOM_OBJECTS; i++) {
        object(stream, heap->addresses[i], heap->sizes[i], ORDER + i % 2 * 2, i % 4);
        root(stream, heap->addresses[i] + random_below(random, heap->sizes[i]), STACK, INTERIOR);
        for (size_t k = 0; k < i % 4; k++) {
            uint32_t target = heap->references[i][k];
            reference(stream, target < RANDOM_OBJECTS ? heap->addresses[target]
                              : target % 2            ? heap->addresses[i] + 8
                                                      : target);
            if (random_below(random, 100) == 0)
                send_list(stream, TYPES + (uint32_t)random_below(random, 5));
        }
    }
}

static bool has_object(const struct heap_graph *graph, const struct random_heap *heap, uint32_t i) {
    uint32_t at = graph->first_reference[i];
    for (size_t k = 0; k < i % 4; k++)
        if (heap->references[i][k] < RANDOM_OBJECTS && graph->references[at++] != heap->references[i][k])
            return false;
    return at == graph->first_reference[i + 1] && heap_graph_size(graph, i) == heap->sizes[i] &&
           graph->roots[i].object == i &&
           strcmp(heap_graph_name(graph, graph->types[i]), i % 2 ? "System.RuntimeType" : "Shop.Order") == 0;
}

START_TEST(random_heaps_come_out_as_they_are) {
    struct random_heap *heap = malloc(sizeof *heap);
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct random random = {seed};
        struct stream stream = stream_of(seed % 2 ? 4 : 8);
        fill_heap(heap, &random, seed % 2 ? 0x80000000 : 0x7f0000000000);
        name_types(&stream);
        write_heap(&stream, heap, &random);
        end_dump(&stream, 2);
        struct heap_graph *graph = graph_of(&stream);
        ck_assert(graph->object_count == RANDOM_OBJECTS && graph->root_count == RANDOM_OBJECTS);
        for (uint32_t i = 0; i < RANDOM_OBJECTS; i++)
            if (!has_object(graph, heap, i))
                ck_abort_msg("object %u of seed %d", i, (int)seed);
        heap_graph_free(graph);
    }
    free(heap);
}
END_TEST

START_TEST(only_what_holds_an_object_is_a_root) {
    struct stream stream = stream_of(8);
    orders(&stream, 6);
    root(&stream, 0x1000, STACK, PINNING);
    root(&stream, 0x1020, FINALIZER, 0);
    root(&stream, 0x1040, HANDLE, 0);
    root(&stream, 0x1060, HANDLE, PINNING);
    root(&stream, 0x1080, OTHER, 0);
    root(&stream, 0x10a0, HANDLE, WEAK);
    root(&stream, 0, STACK, 0);
    root(&stream, 0x1008, STACK, 0);
    root(&stream, 0x10c0, STACK, INTERIOR);
    dependency(&stream, 0x1000, 0x1020);
    dependency(&stream, 0, 0x1020);
    dependency(&stream, 0x1000, 0x9000);
    dependency(&stream, 0x9000, 0x10a0);
    end_dump(&stream, 2);
    struct heap_graph *graph = graph_of(&stream);
    const uint32_t roots[][2] = {{0, HEAP_ROOT_STACK},         {1, HEAP_ROOT_FINALIZER_QUEUE}, {2, HEAP_ROOT_HANDLE},
                                 {3, HEAP_ROOT_PINNED_HANDLE}, {4, HEAP_ROOT_RUNTIME},         {5, HEAP_ROOT_RUNTIME}};
    expect_roots(graph, roots, ARRAY_LENGTH(roots));
    ck_assert(graph->dependency_count == 1 && graph->dependencies[0].key == 0 && graph->dependencies[0].value == 1);
    heap_graph_free(graph);
}
END_TEST

static void write_statics(struct stream *stream) {
    name_types(stream);
    orders(stream, 2);
    object(stream, 0x2000, 40, RUNTIME_TYPE, 0);
    object(stream, 0x3000, 8184, OBJECT_ARRAY, 4);
    object(stream, 0x5000, 32, OBJECT_ARRAY, 1);
    const uint64_t targets[] = {0x1000, 0x1020, 0x1020, 0x2000, 0x1000};
    for (size_t i = 0; i < ARRAY_LENGTH(targets); i++)
        reference(stream, targets[i]);
    static_field(stream, 0x3010, 0x1000, "first");
    static_field(stream, 0x3018, 0x1020, "last");
    root(stream, 0x3000, HANDLE, PINNING);
    root(stream, 0x5000, HANDLE, PINNING);
}

START_TEST(a_static_field_and_not_its_table_holds_the_object) {
    struct stream stream = stream_of(8);
    write_statics(&stream);
    end_dump(&stream, 2);
    struct heap_graph *graph = graph_of(&stream);
    const uint32_t roots[][2] = {{0, HEAP_ROOT_STATIC},        {1, HEAP_ROOT_STATIC}, {3, HEAP_ROOT_RUNTIME},
                                 {4, HEAP_ROOT_PINNED_HANDLE}, {1, HEAP_ROOT_STATIC}, {2, HEAP_ROOT_RUNTIME}};
    expect_roots(graph, roots, ARRAY_LENGTH(roots));
    ck_assert_str_eq(heap_graph_name(graph, graph->roots[1].name), "last");
    ck_assert_uint_eq(graph->roots[4].name, 0);
    ck_assert_mem_eq(graph->first_reference, ((uint32_t[]){0, 0, 0, 0, 0, 1}), 24);
    ck_assert_uint_eq(graph->references[0], 0);
    heap_graph_free(graph);
}
END_TEST

START_TEST(a_threads_statics_are_told_from_arrays_on_its_stack) {
    struct stream stream = stream_of(8);
    name_types(&stream);
    orders(&stream, 1);
    const uint64_t arrays[][3] = {
        {0x2000, 32, 0x1000}, {0x3000, 104, 0x2000}, {0x4000, 104, 0x1000}, {0x5000, 32, 0x4000}};
    for (size_t i = 0; i < ARRAY_LENGTH(arrays); i++) {
        object(&stream, arrays[i][0], arrays[i][1], OBJECT_ARRAY, 1);
        reference(&stream, arrays[i][2]);
        root(&stream, i > 0 ? arrays[i][0] : 0, STACK, 0);
    }
    end_dump(&stream, 2);
    struct heap_graph *graph = graph_of(&stream);
    const uint32_t roots[][2] = {
        {2, HEAP_ROOT_RUNTIME}, {3, HEAP_ROOT_STACK}, {4, HEAP_ROOT_STACK}, {0, HEAP_ROOT_THREAD_STATIC}};
    expect_roots(graph, roots, ARRAY_LENGTH(roots));
    ck_assert_mem_eq(graph->first_reference, ((uint32_t[]){0, 0, 0, 1, 2, 3}), 24);
    heap_graph_free(graph);
}
END_TEST

START_TEST(an_object_may_pass_four_gibibytes) {
    const uint64_t sizes[] = {UINT32_MAX - 1, UINT32_MAX, 24, UINT64_C(17) << 30};
    struct stream stream = stream_of(8);
    for (uint64_t i = 0; i < ARRAY_LENGTH(sizes); i++)
        object(&stream, (i + 1) << 36, sizes[i], ORDER, 0);
    root(&stream, (UINT64_C(4) << 36) + sizes[3] - 8, STACK, INTERIOR);
    end_dump(&stream, 2);
    struct heap_graph *graph = graph_of(&stream);
    for (uint32_t i = 0; i < ARRAY_LENGTH(sizes); i++)
        ck_assert_uint_eq(heap_graph_size(graph, i), sizes[i]);
    expect_roots(graph, (const uint32_t[][2]){{3, HEAP_ROOT_STACK}}, 1);
    heap_graph_free(graph);
}
END_TEST

START_TEST(names_are_clean_and_may_come_with_a_later_dump) {
    char long_name[2 * HEAP_NAME_SIZE] = "";
    memset(long_name, 'a', sizeof long_name - 1);
    struct stream stream = stream_of(8);
    type(&stream, 0, "Red\033[31m\n");
    type(&stream, 1, "[overflow]");
    type(&stream, 2, long_name);
    long_name[sizeof long_name - 2] = 'b';
    type(&stream, 3, long_name);
    for (uint64_t i = 0; i < 6; i++)
        object(&stream, 0x1000 + 32 * i, 32, i, 0);
    end_dump(&stream, 2);
    type(&stream, 0, "Reused");
    type(&stream, 4, "Late");
    orders(&stream, 1);
    end_dump(&stream, 2);
    struct heap_graph *graph = graph_of(&stream);
    ck_assert_str_eq(heap_graph_name(graph, graph->types[0]), "Red?[31m?");
    ck_assert_str_eq(heap_graph_name(graph, graph->types[1]), "[unknown type]");
    ck_assert(graph->types[2] != graph->types[3] && strlen(heap_graph_name(graph, graph->types[2])) < HEAP_NAME_SIZE);
    ck_assert_str_eq(heap_graph_name(graph, graph->types[4]), "Late");
    ck_assert_str_eq(heap_graph_name(graph, graph->types[5]), "[unknown type]");
    ck_assert_uint_eq(heap_graph_count_unnamed(graph), 2);
    heap_graph_free(graph);
}
END_TEST

START_TEST(the_first_dump_of_a_full_collection_is_taken_with_its_pause) {
    struct stream stream = stream_of(8);
    name_types(&stream);
    int64_t end_ticks = 0;
    for (uint32_t depth = 1, count = 9; count > 6; depth = 2, count--) {
        mark(&stream, SUSPENDING, 0);
        orders(&stream, count);
        stream.ticks += count * 100000;
        end_dump(&stream, depth);
        end_ticks = count == 8 ? stream.ticks : end_ticks;
        mark(&stream, RESTARTED, 0);
    }
    struct heap_graph *graph = graph_of(&stream);
    ck_assert_uint_eq(graph->object_count, 8);
    ck_assert_str_eq(heap_graph_name(graph, graph->types[0]), "Shop.Order");
    ck_assert_int_eq(graph->origin.pause_ns, 803000);
    ck_assert_int_eq(graph->origin.taken_ns, TRACE_WRITER_START_UNIX_NS + end_ticks - TRACE_WRITER_START_TICKS);
    heap_graph_free(graph);
}
END_TEST

/* Thread 2 begins a dump within thread 1's, which is of no use, and ends it afterwards. */
START_TEST(dumps_of_two_threads_do_not_mix) {
    struct stream stream = stream_of(8);
    orders(&stream, 1);
    send_all(&stream);
    stream.thread = 2;
    mark(&stream, GC_END, 2);
    static_field(&stream, 0, 0x1000, "missed");
    send_all(&stream);
    stream.thread = 1;
    end_dump(&stream, 0);
    stream.thread = 2;
    orders(&stream, 2);
    end_dump(&stream, 2);
    orders(&stream, 3);
    end_dump(&stream, 2);
    struct heap_graph *graph = graph_of(&stream);
    ck_assert_uint_eq(graph->object_count, 3);
    heap_graph_free(graph);
}
END_TEST

static struct stream stream_with_dump(void) {
    struct stream stream = stream_of(8);
    orders(&stream, 2);
    end_dump(&stream, 2);
    return stream;
}

START_TEST(a_dump_with_lost_events_is_never_whole) {
    struct stream stream = stream_of(8);
    trace_writer_drop(stream.writer, 1, 2);
    orders(&stream, 2);
    end_dump(&stream, 2);
    expect_failure(build(&stream), -ENOBUFS, "dropped 2 ");

    stream = stream_with_dump();
    trace_writer_sequence_point(stream.writer, stream.ticks - 1);
    trace_writer_drop(stream.writer, 1, 3);
    struct outcome outcome = build(&stream);
    expect_failure(outcome, -ENOBUFS, "dropped 3 ");
    ck_assert(outcome.progress.state == HEAP_DUMP_SPOILED && outcome.progress.events_lost == 3);

    stream = stream_of(8);
    stream.lists[OBJECTS].index = 1;
    orders(&stream, 2);
    end_dump(&stream, 2);
    expect_failure(build(&stream), -ENOBUFS, "missing");
}
END_TEST

START_TEST(a_loss_after_the_proof_of_wholeness_does_no_harm) {
    struct stream stream = stream_with_dump();
    trace_writer_sequence_point(stream.writer, stream.ticks);
    trace_writer_drop(stream.writer, 1, 3);
    heap_graph_free(graph_of(&stream));
}
END_TEST

START_TEST(a_stream_that_ends_too_soon_has_no_dump) {
    struct stream stream = stream_of(8);
    mark(&stream, GC_END, 2);
    expect_failure(build(&stream), -ENODATA, "no heap dump");

    stream = stream_of(8);
    orders(&stream, 2);
    send_all(&stream);
    struct outcome outcome = build(&stream);
    expect_failure(outcome, -ENODATA, "ends before");
    ck_assert(outcome.progress.state == HEAP_DUMP_ARRIVING && outcome.progress.objects == 2);

    stream = stream_with_dump();
    expect_failure(build_cut(&stream), -ENODATA, "ends before");
}
END_TEST

static const char *spoil(struct stream *stream, int way) {
    switch (way) {
    case 0:
        object(stream, 0x2000, 24, ORDER, 1);
        return "claim 1 references, but it lists 0";
    case 1:
        reference(stream, 0x1000);
        return "claim 0 references, but it lists 1";
    case 2:
        orders(stream, 1);
        return "memory twice";
    case 3:
        send_all(stream);
        stream->lists[OBJECTS].index = 0;
        object(stream, 0x2000, 24, ORDER, 0);
        return "came twice";
    case 4:
        stream->lists[OBJECTS].count = UINT32_MAX;
        return "cut short";
    case 5:
        ENTRY(stream, STATICS, 0, 28, 'a', 2);
        return "cut short";
    case 6:
        ENTRY(stream, TYPES, ORDER, 8);
        return "cut short";
    case 7:
        object(stream, 0x2000, 24, UINT64_MAX, 0);
        return "impossible id";
    case 8:
        object(stream, 0x2000, UINT64_MAX, ORDER, 0);
        return "more than a heap can hold";
    default:
        object(stream, 0x2000, 24, ORDER, UINT64_MAX);
        return "more than 4000000000 references";
    }
}

START_TEST(contradictions_and_impossible_numbers_are_refused) {
    for (int way = 0; way < 10; way++) {
        struct stream stream = stream_of(8);
        orders(&stream, 2);
        const char *complaint = spoil(&stream, way);
        end_dump(&stream, 2);
        expect_failure(build(&stream), way < 8 ? -EPROTO : -E2BIG, complaint);
    }
}
END_TEST

/* Returns the first failure. */
static int build_bytes(const struct bytes *bytes, struct heap_graph **graph) {
    struct error err;
    struct heap_builder *builder = heap_builder_new();
    struct nettrace_sink sink = heap_builder_sink(builder);
    struct nettrace_parser *parser = builder != NULL ? nettrace_parser_new(&sink, NULL) : NULL;
    int result = parser != NULL ? nettrace_parser_feed(parser, bytes->data, bytes->size, &err) : -ENOMEM;
    if (result == 0)
        result = heap_builder_finish(builder, graph, &err);
    nettrace_parser_free(parser);
    heap_builder_free(builder);
    return result;
}

START_TEST(any_allocation_may_fail) {
    struct stream stream = stream_of(8);
    mark(&stream, SUSPENDING, 0);
    write_statics(&stream);
    object(&stream, 0x10000, UINT64_C(5) << 30, 77, 0);
    dependency(&stream, 0x1000, 0x1020);
    root(&stream, 0x5000, STACK, 0);
    end_dump(&stream, 2);
    mark(&stream, RESTARTED, 0);
    trace_writer_sequence_point(stream.writer, stream.ticks);
    for (size_t nth = 1, failed = true; failed; nth++) {
        struct heap_graph *graph = NULL;
        fail_allocation(nth);
        int result = build_bytes(trace_writer_stream(stream.writer), &graph);
        failed = allocation_failed();
        fail_allocation(0);
        if (graph != NULL)
            ck_assert(graph->object_count == 6 && graph->root_count == 7 && graph->dependency_count == 1);
        else
            ck_assert(failed && result == -ENOMEM);
        heap_graph_free(graph);
    }
    trace_writer_free(stream.writer);
}
END_TEST

TEST_MAIN(random_heaps_come_out_as_they_are, only_what_holds_an_object_is_a_root,
          a_static_field_and_not_its_table_holds_the_object, a_threads_statics_are_told_from_arrays_on_its_stack,
          an_object_may_pass_four_gibibytes, names_are_clean_and_may_come_with_a_later_dump,
          the_first_dump_of_a_full_collection_is_taken_with_its_pause, dumps_of_two_threads_do_not_mix,
          a_dump_with_lost_events_is_never_whole, a_loss_after_the_proof_of_wholeness_does_no_harm,
          a_stream_that_ends_too_soon_has_no_dump, contradictions_and_impossible_numbers_are_refused,
          any_allocation_may_fail)
