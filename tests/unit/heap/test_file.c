#include "base/random.h"
#include "daemon/heap/file.h"
#include "tests/unit/support/suite.h"
#include "tests/unit/support/trace_writer.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { HEADER_SIZE = 272, COUNTS_AT = 208 };

/* A file of version 1, put together from the format's description. Later releases must go on reading it. */
static const char fixture_path[] = "tests/unit/heap/version-1.dotheap";
static const char fixture_names[] = "Shop.Order\0System.Byte[]\0Shop.Prices.Caf\xc3\xa9";
enum {
    NAMES_AT = HEADER_SIZE,
    TYPES_AT = NAMES_AT + sizeof fixture_names,
    SIZES_AT = TYPES_AT + 3 * 4,
    HUGE_AT = SIZES_AT + 3 * 4,
    FIRST_REFERENCES_AT = HUGE_AT + 16,
    REFERENCES_AT = FIRST_REFERENCES_AT + 4 * 4,
    ROOTS_AT = REFERENCES_AT + 3 * 4,
    DEPENDENCIES_AT = ROOTS_AT + 7 * 12,
};

static struct bytes fixture(void) {
    uint8_t content[1024];
    FILE *in = fopen(fixture_path, "r");
    ck_assert_ptr_nonnull(in);
    struct bytes file = {0};
    bytes_add(&file, content, fread(content, 1, sizeof content, in));
    fclose(in);
    return file;
}

static int read_bytes(const struct bytes *file, size_t size, struct heap_graph **graph, struct error *err) {
    FILE *in = size > 0 ? fmemopen(file->data, size, "r") : fopen("/dev/null", "r");
    ck_assert_ptr_nonnull(in);
    int result = heap_file_read(in, graph, err);
    fclose(in);
    ck_assert((result == 0) == (*graph != NULL));
    return result;
}

static int result_of(const struct bytes *file, size_t size, struct error *err) {
    struct heap_graph *graph;
    int result = read_bytes(file, size, &graph, err);
    heap_graph_free(graph);
    return result;
}

static struct bytes written(const struct heap_graph *graph) {
    char *data;
    size_t size;
    FILE *out = open_memstream(&data, &size);
    ck_assert_int_eq(heap_file_write(out, graph, &(struct error){0}), 0);
    ck_assert_int_eq(fclose(out), 0);
    return (struct bytes){(uint8_t *)data, size, size};
}

static void mend_checksums(struct bytes *file) {
    memcpy(file->data + HEADER_SIZE - 8, &(uint64_t){XXH3_64bits(file->data, HEADER_SIZE - 8)}, 8);
    memcpy(file->data + file->size - 8, &(uint64_t){XXH3_64bits(file->data, file->size - 8)}, 8);
}

START_TEST(version_1_reads_as_it_was_written) {
    struct bytes file = fixture();
    struct heap_graph *graph;
    ck_assert_int_eq(read_bytes(&file, file.size, &graph, &(struct error){0}), 0);
    ck_assert_str_eq(graph->origin.service, "shop");
    ck_assert_str_eq(graph->origin.runtime, "10.0.0");
    ck_assert_int_eq(graph->origin.pid, 4242);
    ck_assert_int_eq(graph->origin.taken_ns, 1709210096789000000);
    ck_assert_int_eq(graph->origin.pause_ns, 170000000);
    ck_assert_uint_eq(graph->object_count, 3);
    ck_assert_str_eq(heap_graph_name(graph, graph->types[0]), "Shop.Order");
    ck_assert_str_eq(heap_graph_name(graph, graph->types[1]), "System.Byte[]");
    ck_assert_uint_eq(heap_graph_size(graph, 1), 5000000000);
    ck_assert_uint_eq(heap_graph_size(graph, 2), 40);
    ck_assert_mem_eq(graph->first_reference, ((uint32_t[]){0, 2, 2, 3}), 16);
    ck_assert_mem_eq(graph->references, ((uint32_t[]){1, 2, 0}), 12);
    const uint32_t kinds[] = {HEAP_ROOT_STATIC,        HEAP_ROOT_THREAD_STATIC,   HEAP_ROOT_STACK,  HEAP_ROOT_HANDLE,
                              HEAP_ROOT_PINNED_HANDLE, HEAP_ROOT_FINALIZER_QUEUE, HEAP_ROOT_RUNTIME};
    ck_assert_uint_eq(graph->root_count, ARRAY_LENGTH(kinds));
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        ck_assert(graph->roots[i].kind == kinds[i] && graph->roots[i].object == i % 3);
    ck_assert_str_eq(heap_graph_name(graph, graph->roots[0].name), "Shop.Prices.Caf\xc3\xa9");
    ck_assert_uint_eq(graph->roots[1].name, 0);
    ck_assert(graph->dependency_count == 1 && graph->dependencies[0].key == 2 && graph->dependencies[0].value == 1);
    ck_assert_uint_eq(graph->attachment_size, 3);
    ck_assert_mem_eq(graph->attachment, "a\0z", 3);

    struct bytes again = written(graph);
    ck_assert_uint_eq(again.size, file.size);
    ck_assert_mem_eq(again.data, file.data, file.size);
    heap_graph_free(graph);
    bytes_free(&again);
    bytes_free(&file);
}
END_TEST

static uint32_t *random_numbers(struct random *random, size_t count, uint32_t low, uint32_t bound) {
    uint32_t *numbers = malloc((count + 1) * sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = low + (uint32_t)random_below(random, bound - low);
    return numbers;
}

static struct heap_graph *random_graph(struct random *random, uint32_t count) {
    struct heap_graph *graph = heap_graph_new();
    char name[32];
    for (int i = 0; i < 50; i++) {
        snprintf(name, sizeof name, "Type%d", i);
        heap_graph_add_name(graph, name);
    }
    graph->object_count = count;
    graph->types = random_numbers(random, count, 1, 51);
    graph->sizes = random_numbers(random, count, 24, 1000);
    graph->first_reference = random_numbers(random, count + 1, 0, 4);
    graph->first_reference[0] = 0;
    for (uint32_t i = 1; i <= count; i++)
        graph->first_reference[i] += graph->first_reference[i - 1];
    graph->references = random_numbers(random, graph->first_reference[count], 0, count);
    return graph;
}

START_TEST(graphs_of_any_size_survive) {
    struct random random = {1};
    for (uint32_t count = 1; count < 200000; count = 3 * count + 1) {
        struct heap_graph *graph = random_graph(&random, count), *read;
        struct bytes file = written(graph);
        ck_assert_int_eq(read_bytes(&file, file.size, &read, &(struct error){0}), 0);
        ck_assert(read->object_count == count && read->attachment == NULL && read->attachment_size == 0);
        ck_assert(memcmp(read->types, graph->types, 4 * count) == 0 &&
                  memcmp(read->sizes, graph->sizes, 4 * count) == 0);
        ck_assert(memcmp(read->first_reference, graph->first_reference, 4 * (count + 1)) == 0);
        for (uint32_t i = 0; i < graph->first_reference[count]; i++)
            if (read->references[i] != graph->references[i])
                ck_abort_msg("reference %u differs", i);
        heap_graph_free(graph);
        heap_graph_free(read);
        bytes_free(&file);
    }
}
END_TEST

START_TEST(an_empty_graph_survives_without_what_was_left_behind_its_text) {
    struct heap_graph *graph = heap_graph_new();
    memcpy(graph->origin.service, "a\0secret", 9);
    struct bytes file = written(graph);
    ck_assert_ptr_null(memmem(file.data, file.size, "secret", 6));
    ck_assert_int_eq(result_of(&file, file.size, &(struct error){0}), 0);
    heap_graph_free(graph);
    bytes_free(&file);
}
END_TEST

START_TEST(every_cut_and_every_flipped_bit_is_told_apart) {
    struct bytes file = fixture();
    struct error err;
    for (size_t size = 0; size < file.size; size++)
        ck_assert_int_eq(result_of(&file, size, &err), size == 0 ? -ENOEXEC : -ENODATA);
    for (size_t bit = 0; bit < 8 * file.size; bit++) {
        file.data[bit / 8] ^= 1 << bit % 8;
        ck_assert_int_eq(result_of(&file, file.size, &err), bit < 64               ? -ENOEXEC
                                                            : bit > 64 && bit < 96 ? -ENOTSUP
                                                                                   : -EPROTO);
        file.data[bit / 8] ^= 1 << bit % 8;
    }
    bytes_add(&file, "", 1);
    ck_assert_int_eq(result_of(&file, file.size, &err), -EPROTO);
    ck_assert_str_eq(err.text, "the snapshot is damaged: something follows its end");
    bytes_free(&file);
}
END_TEST

START_TEST(nonsense_with_a_right_checksum_is_refused) {
    static const struct {
        size_t at, size;
        uint64_t value;
        const char *complaint;
    } cases[] = {
        {12, 4, UINT32_MAX, "where it comes from"},
        {16, 8, UINT64_MAX, "where it comes from"},
        {24, 8, UINT64_MAX, "where it comes from"},
        {32, 1, '\033', "where it comes from"},
        {160, 1, 0xff, "where it comes from"},
        {COUNTS_AT + 8, 8, HEAP_MAX_OBJECTS + 1, "more objects"},
        {COUNTS_AT + 24, 8, HEAP_MAX_REFERENCES + 1, "more objects or references"},
        {NAMES_AT, 1, '\n', "a name is not valid"},
        {NAMES_AT, 1, 0, "a name is not valid"},
        {TYPES_AT - 1, 1, 'x', "a name is not valid"},
        {NAMES_AT, 4, 0x00610061, "twice"},
        {TYPES_AT, 4, 0, "type"},
        {TYPES_AT + 8, 4, 4, "type"},
        {SIZES_AT + 4, 4, 8, "size"},
        {SIZES_AT + 8, 4, UINT32_MAX, "size"},
        {HUGE_AT, 8, 2, "size"},
        {HUGE_AT + 8, 8, 24, "size"},
        {HUGE_AT + 8, 8, HEAP_MAX_OBJECT_BYTES + 1, "size"},
        {FIRST_REFERENCES_AT, 4, 1, "reference"},
        {FIRST_REFERENCES_AT + 4, 4, 3, "reference"},
        {FIRST_REFERENCES_AT + 12, 4, 4, "reference"},
        {REFERENCES_AT + 8, 4, 3, "reference"},
        {ROOTS_AT, 4, 3, "root"},
        {ROOTS_AT + 4, 4, HEAP_ROOT_KIND_COUNT, "root"},
        {ROOTS_AT + 8, 4, 4, "root"},
        {DEPENDENCIES_AT, 4, 3, "reference"},
        {DEPENDENCIES_AT + 4, 4, 3, "reference"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct bytes file = fixture();
        struct error err;
        memcpy(file.data + cases[i].at, &cases[i].value, cases[i].size);
        mend_checksums(&file);
        ck_assert_msg(result_of(&file, file.size, &err) == -EPROTO && strstr(err.text, cases[i].complaint) != NULL,
                      "case %zu", i);
        bytes_free(&file);
    }
}
END_TEST

/* Asking for what these claim would fail, or stop a sanitizer. */
START_TEST(a_count_that_the_file_cannot_back_takes_no_memory) {
    const uint64_t claims[] = {UINT64_MAX,        HEAP_MAX_OBJECTS,  UINT64_C(1) << 60, HEAP_MAX_REFERENCES,
                               UINT64_C(1) << 62, UINT64_C(1) << 61, UINT64_C(1) << 50};
    for (size_t i = 0; i < ARRAY_LENGTH(claims); i++) {
        struct bytes file = fixture();
        memcpy(file.data + COUNTS_AT + 8 * i, &claims[i], 8);
        mend_checksums(&file);
        ck_assert_int_eq(result_of(&file, file.size, &(struct error){0}), -ENODATA);
        bytes_free(&file);
    }
}
END_TEST

START_TEST(a_failed_read_gives_its_cause) {
    FILE *in = fopen("/", "r");
    struct heap_graph *graph;
    ck_assert_int_eq(heap_file_read(in, &graph, &(struct error){0}), -EISDIR);
    fclose(in);
}
END_TEST

START_TEST(any_allocation_may_fail) {
    struct bytes file = fixture();
    for (size_t nth = 1;; nth++) {
        FILE *in = fmemopen(file.data, file.size, "r");
        struct heap_graph *graph;
        fail_allocation(nth);
        int result = heap_file_read(in, &graph, &(struct error){0});
        bool failed = allocation_failed();
        fail_allocation(0);
        heap_graph_free(graph);
        fclose(in);
        ck_assert_int_eq(result, failed ? -ENOMEM : 0);
        if (!failed)
            break;
    }
    bytes_free(&file);
}
END_TEST

TEST_MAIN(version_1_reads_as_it_was_written, graphs_of_any_size_survive,
          an_empty_graph_survives_without_what_was_left_behind_its_text, every_cut_and_every_flipped_bit_is_told_apart,
          nonsense_with_a_right_checksum_is_refused, a_count_that_the_file_cannot_back_takes_no_memory,
          a_failed_read_gives_its_cause, any_allocation_may_fail)
