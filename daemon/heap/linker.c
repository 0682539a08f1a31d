#include "daemon/heap/linker.h"

#include "base/buffer.h"
#include "base/macros.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct linker {
    struct heap_graph *graph;
    const struct object_index *index;
    size_t root_capacity;
    uint32_t object_array; /* the name System.Object[], or 0 */
    struct map tables;     /* each array in which the runtime keeps static fields, to the kind of their roots */
    struct map named;      /* such an array and an object, to how many of its references to that have a named root */
    bool is_out_of_memory;
};

/* Gives back the room after `size` bytes, if it can. */
static void *shrunk(void *array, size_t size) {
    void *smaller = realloc(array, MAX(size, 1));
    return smaller != NULL ? smaller : array;
}

static void move_objects(struct heap_graph *graph, struct heap_listing *listing) {
    size_t count = graph->object_count = listing->index.count;
    listing->first_reference[count] = (uint32_t)listing->reference_count;
    graph->types = shrunk(listing->types, count * sizeof(uint32_t));
    graph->sizes = shrunk(listing->sizes, count * sizeof(uint32_t));
    graph->first_reference = shrunk(listing->first_reference, (count + 1) * sizeof(uint32_t));
    graph->huge = listing->huge;
    graph->huge_count = listing->huge_count;
    listing->types = listing->sizes = listing->first_reference = NULL;
    listing->huge = NULL;
}

/* The numbers take the place of the addresses, in the same memory. */
static void move_references(struct heap_graph *graph, struct heap_listing *listing) {
    uint8_t *memory = (uint8_t *)listing->references;
    for (size_t i = 0; i < listing->reference_count; i++) {
        uint32_t object = object_index_find(&listing->index, listing->references[i]);
        memcpy(memory + i * sizeof object, &object, sizeof object);
    }
    graph->references = shrunk(memory, listing->reference_count * sizeof(uint32_t));
    listing->references = NULL;
}

static uint32_t object_around(const struct linker *linker, uint64_t address) {
    uint64_t distance = 0;
    uint32_t object = object_index_find_before(linker->index, address, &distance);
    return object != HEAP_NO_OBJECT && distance < heap_graph_size(linker->graph, object) ? object : HEAP_NO_OBJECT;
}

static void add_root(struct linker *linker, struct heap_root root) {
    struct heap_graph *graph = linker->graph;
    if (ARRAY_RESERVE(graph->roots, linker->root_capacity, graph->root_count + 1))
        graph->roots[graph->root_count++] = root;
    else
        linker->is_out_of_memory = true;
}

static void add_table(struct linker *linker, uint32_t table, enum heap_root_kind kind) {
    linker->is_out_of_memory |= !map_put(&linker->tables, table, kind);
}

static uint64_t pair_of(uint32_t table, uint32_t object) {
    return (uint64_t)table << 32 | object;
}

static bool is_object_array(const struct linker *linker, uint32_t object) {
    return object != HEAP_NO_OBJECT && linker->graph->types[object] == linker->object_array;
}

static void note_static(struct linker *linker, const struct listed_root *field, uint32_t object) {
    uint32_t table = object_around(linker, field->slot);
    if (table == HEAP_NO_OBJECT)
        return;
    add_table(linker, table, field->kind);
    uint64_t *count = map_insert(&linker->named, pair_of(table, object));
    if (count != NULL)
        ++*count;
    else
        linker->is_out_of_memory = true;
}

/* From .NET 9 on, a thread's statics are reported as a part of its stack: an Object[] of ten elements or more, which
 * holds nothing but an Object[] of fields for each class. Earlier they are behind handles that look like any other. */
static bool is_list_of_thread_tables(const struct linker *linker, uint32_t object) {
    enum { SMALLEST_BYTES = 104 };
    const struct heap_graph *graph = linker->graph;
    uint32_t first = graph->first_reference[object], end = graph->first_reference[object + 1];
    bool is_list = is_object_array(linker, object) && graph->sizes[object] >= SMALLEST_BYTES && first < end;
    for (uint32_t i = first; is_list && i < end; i++)
        is_list = is_object_array(linker, graph->references[i]);
    return is_list;
}

static void note_thread_tables(struct linker *linker) {
    const struct heap_graph *graph = linker->graph;
    struct map seen = {0}; /* many frames may hold one large array */
    for (size_t i = 0; i < graph->root_count; i++) {
        uint32_t list = graph->roots[i].object;
        if (graph->roots[i].kind != HEAP_ROOT_STACK || !is_object_array(linker, list) || map_find(&seen, list) != NULL)
            continue;
        linker->is_out_of_memory |= !map_put(&seen, list, 0);
        if (!is_list_of_thread_tables(linker, list))
            continue;
        graph->roots[i].kind = HEAP_ROOT_RUNTIME;
        for (uint32_t at = graph->first_reference[list]; at < graph->first_reference[list + 1]; at++)
            add_table(linker, graph->references[at], HEAP_ROOT_THREAD_STATIC);
    }
    map_free(&seen);
}

static void link_roots(struct linker *linker, const struct heap_listing *listing) {
    for (size_t i = 0; i < listing->root_count; i++) {
        const struct listed_root *root = &listing->roots[i];
        uint32_t object =
            root->is_interior ? object_around(linker, root->address) : object_index_find(linker->index, root->address);
        if (object == HEAP_NO_OBJECT)
            continue;
        add_root(linker, (struct heap_root){object, root->kind, root->name});
        if (root->slot != 0)
            note_static(linker, root, object);
    }
}

/* The runtime keeps these in the same tables as the static fields. */
static bool is_kept_by_runtime(const struct heap_graph *graph, uint32_t object) {
    const char *type = heap_graph_name(graph, graph->types[object]);
    return strcmp(type, "System.RuntimeType") == 0 || strcmp(type, "System.Reflection.RuntimeAssembly") == 0 ||
           strcmp(type, "System.Reflection.RuntimeModule") == 0;
}

/* A field, not its table, holds an object. The fields that the dump does not list get roots with no name. */
static void dissolve_table(struct linker *linker, uint32_t table, enum heap_root_kind kind) {
    struct heap_graph *graph = linker->graph;
    for (uint32_t i = graph->first_reference[table]; i < graph->first_reference[table + 1]; i++) {
        uint32_t object = graph->references[i];
        uint64_t *named = map_find(&linker->named, pair_of(table, object));
        if (named != NULL && *named > 0)
            --*named;
        else if (object != HEAP_NO_OBJECT)
            add_root(linker,
                     (struct heap_root){object, is_kept_by_runtime(graph, object) ? HEAP_ROOT_RUNTIME : kind, 0});
        graph->references[i] = HEAP_NO_OBJECT;
    }
}

static void dissolve_tables(struct linker *linker) {
    struct heap_graph *graph = linker->graph;
    for (size_t i = 0; i < graph->root_count; i++)
        if (graph->roots[i].name == 0 && map_find(&linker->tables, graph->roots[i].object) != NULL)
            graph->roots[i].kind = HEAP_ROOT_RUNTIME;
    for (const struct map_entry *table = NULL; (table = map_next(&linker->tables, table)) != NULL;)
        dissolve_table(linker, (uint32_t)table->key, (enum heap_root_kind)table->value);
}

/* A key that the dump does not list is outside the collected heap, and never dies. */
static void link_dependencies(struct linker *linker, const struct heap_listing *listing) {
    struct heap_graph *graph = linker->graph;
    graph->dependencies = malloc(MAX(listing->dependency_count, 1) * sizeof *graph->dependencies);
    linker->is_out_of_memory |= graph->dependencies == NULL;
    for (size_t i = 0; graph->dependencies != NULL && i < listing->dependency_count; i++) {
        struct heap_dependency dependency = {object_index_find(linker->index, listing->dependencies[i].key),
                                             object_index_find(linker->index, listing->dependencies[i].value)};
        if (dependency.value != HEAP_NO_OBJECT && dependency.key != HEAP_NO_OBJECT)
            graph->dependencies[graph->dependency_count++] = dependency;
        else if (dependency.value != HEAP_NO_OBJECT)
            add_root(linker, (struct heap_root){dependency.value, HEAP_ROOT_RUNTIME, 0});
    }
}

/* Drops the references that were cut, and those to objects outside the collected heap that the dump does not list. */
static void close_gaps(struct heap_graph *graph) {
    uint32_t kept = 0, at = 0;
    for (uint32_t object = 0; object < graph->object_count; object++) {
        for (uint32_t end = graph->first_reference[object + 1]; at < end; at++) {
            uint32_t target = graph->references[at];
            graph->references[kept] = target;
            kept += target != HEAP_NO_OBJECT;
        }
        graph->first_reference[object + 1] = kept;
    }
}

static int check(struct heap_listing *listing, struct error *err) {
    if (listing->references_owned != listing->reference_count)
        return error_set(err, -EPROTO, "the heap dump's objects claim %" PRIu64 " references, but it lists %zu",
                         listing->references_owned, listing->reference_count);
    if (listing->index.count == 0)
        return error_set(err, -EPROTO, "the heap dump lists no object");
    int result = object_index_seal(&listing->index);
    if (result == -EPROTO)
        return error_set(err, result, "the heap dump lists a stretch of memory twice");
    return result < 0 ? error_out_of_memory(err) : 0;
}

int heap_link(struct heap_listing *listing, struct heap_type_table *types, struct error *err) {
    struct heap_graph *graph = types->graph;
    int result = check(listing, err);
    if (result < 0 || (result = heap_type_table_name_all(types, listing->types, listing->index.count, err)) < 0)
        return result;
    move_objects(graph, listing);
    move_references(graph, listing);

    struct linker linker = {graph, &listing->index,
                            .object_array = frame_table_find(&graph->names, "System.Object[]", "")};
    link_roots(&linker, listing);
    note_thread_tables(&linker);
    dissolve_tables(&linker);
    link_dependencies(&linker, listing);
    close_gaps(graph);
    map_free(&linker.tables);
    map_free(&linker.named);
    return linker.is_out_of_memory ? error_out_of_memory(err) : 0;
}
