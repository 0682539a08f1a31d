/* By its first byte, an input is a .dotheap file, an assembly whose static fields and nested types are wanted, or the
 * events of a heap dump. Whatever graph comes of it passes the file's checks, and can be analysed. */
#include "base/macros.h"
#include "daemon/heap/builder.h"
#include "daemon/heap/field_catalog.h"
#include "daemon/heap/file.h"
#include "daemon/heap/nested_names.h"
#include "daemon/heap/summary.h"
#include "daemon/symbols/loaded_assemblies.h"
#include "static/stand_ins.h"
#include "tests/fuzz/fuzz.h"

#include <xxhash.h>

enum { FILE_HEADER_SIZE = 272, CHECKSUM_SIZE = 8, MOST_TYPES = 32 };

static struct heap_graph *read_file(void *bytes, size_t size) {
    FILE *in = fmemopen(bytes, size, "r");
    assert(in != NULL);
    struct heap_graph *graph;
    (void)heap_file_read(in, &graph, &(struct error){0});
    fclose(in);
    return graph;
}

/* Frees it. */
static void check_graph(struct heap_graph *graph) {
    struct error err;
    char *bytes;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    assert(out != NULL && heap_file_write(out, graph, &err) == 0 && fclose(out) == 0);
    struct heap_graph *reread = read_file(bytes, size);
    assert(reread != NULL && reread->object_count == graph->object_count && reread->root_count == graph->root_count);
    for (enum heap_view view = HEAP_VIEW_HOLDERS; view <= HEAP_VIEW_AWAITS; view++) {
        struct heap_summary summary;
        assert(heap_summary_open(&summary, reread, view, &err) == 0);
        heap_summary_close(&summary);
    }
    heap_graph_free(reread);
    heap_graph_free(graph);
    free(bytes);
}

static void mend_checksum(uint8_t *bytes, size_t end) {
    memcpy(bytes + end - CHECKSUM_SIZE, &(uint64_t){XXH3_64bits(bytes, end - CHECKSUM_SIZE)}, CHECKSUM_SIZE);
}

static void check_file(const uint8_t *data, size_t size) {
    uint8_t *bytes = malloc(size);
    assert(bytes != NULL);
    memcpy(bytes, data, size);
    if (size >= FILE_HEADER_SIZE + CHECKSUM_SIZE) {
        mend_checksum(bytes, FILE_HEADER_SIZE);
        mend_checksum(bytes, size);
    }
    struct heap_graph *graph = read_file(bytes, size);
    if (graph != NULL)
        check_graph(graph);
    free(bytes);
}

/* The "pid" is the descriptor of the one assembly. */
int visit_one_assembly(pid_t pid, struct assembly_visitor visitor) IN_PLACE_OF(loaded_assemblies_visit);
int visit_one_assembly(pid_t pid, struct assembly_visitor visitor) {
    struct pe_file file;
    struct assembly_metadata metadata;
    bool is_open = pe_file_open(&file, pid, 0) && assembly_metadata_open(&metadata, &file);
    assert(is_open && visitor.visit(visitor.context, &metadata));
    return 0;
}

/* Of a dump that has each of the assembly's first types. */
static void check_nested_names(const struct assembly_metadata *metadata, const uint8_t *data, size_t size) {
    struct error err;
    struct heap_graph *graph = heap_graph_new();
    struct heap_type_table table;
    assert(heap_type_table_open(&table, graph, &err) == 0);
    struct metadata_type declared;
    for (uint32_t row = 1, number; row < MOST_TYPES && assembly_metadata_type(metadata, row, &declared); row++) {
        char name[HEAP_NAME_SIZE];
        text_copy(name, sizeof name, declared.name);
        text_clean(name);
        assert(heap_type_table_add(&table, row, &number, &err) == 0);
        table.types[number] = (struct heap_type){1, data[size - row] % 4, row, heap_graph_add_name(graph, name)};
    }
    int fd = fuzz_file(data, size);
    assert(heap_name_nested_types(&table, fd, &err) == 0);
    for (uint32_t name = 1; name < graph->names.count; name++)
        assert(fuzz_is_clean(heap_graph_name(graph, name)));
    close(fd);
    heap_type_table_close(&table);
    heap_graph_free(graph);
}

static void check_assembly(const uint8_t *data, size_t size) {
    static const char *const names[] = {"A", "B", "C", "Node", "System.Int32[]", "Node[System.String][]"};
    struct pe_file file;
    struct assembly_metadata metadata;
    if (!pe_file_open_bytes(&file, data, size) || !assembly_metadata_open(&metadata, &file))
        return;
    struct heap_graph *graph = heap_graph_new();
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        heap_graph_add_name(graph, names[i]);
    struct field_catalog catalog;
    struct buffer numbers = {0};
    field_catalog_open(&catalog, graph);
    assert(field_catalog_add(&catalog, &metadata));
    for (size_t i = 0; i < catalog.field_count; i++)
        assert(fuzz_is_clean(frame_table_get(&catalog.texts, catalog.fields[i].full_name).name));
    for (uint32_t name = 1; name < graph->names.count; name++)
        for (uint32_t type = 1; type < graph->names.count; type++)
            assert(field_catalog_find(&catalog, name, type, &numbers) <= catalog.field_count);
    buffer_free(&numbers);
    field_catalog_close(&catalog);
    heap_graph_free(graph);
    check_nested_names(&metadata, data, size);
}

/* After a byte for the width of pointers, each event has an id, a thread and a size of two bytes. Id 0 is a loss. */
static void check_events(struct cursor input) {
    struct error err;
    struct heap_builder *builder = heap_builder_new();
    assert(builder != NULL);
    struct nettrace_sink sink = heap_builder_sink(builder);
    sink.on_header(sink.context, &(struct nettrace_header){.pointer_size = cursor_u8(&input) == 4 ? 4 : 8}, &err);
    bool has_loss = false;
    for (int64_t time_ns = 0; !input.failed; time_ns++) {
        struct nettrace_metadata metadata = {NETTRACE_PROVIDER_RUNTIME, .id = cursor_u8(&input)};
        struct nettrace_event event = {&metadata, time_ns, .capture_thread_id = cursor_u8(&input)};
        event.payload_size = cursor_u16(&input);
        event.payload = cursor_take(&input, event.payload_size);
        if (input.failed)
            break;
        has_loss |= metadata.id == 0;
        assert((metadata.id == 0 ? sink.on_lost(sink.context, 1, &err) : sink.on_event(sink.context, &event, &err)) ==
               0);
    }
    sink.on_sequence_point(sink.context, NETTRACE_TIME_MAX, &err);
    struct heap_graph *graph;
    if (heap_builder_finish(builder, &graph, &err) == 0) {
        assert(!has_loss);
        check_graph(graph);
    }
    heap_builder_free(builder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size > 0 && data[0] == 0x89)
        check_file(data, size);
    else if (size > 0 && data[0] == 'M')
        check_assembly(data, size);
    else
        check_events(cursor_over(data, size));
    return 0;
}
