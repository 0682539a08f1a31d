#include "daemon/heap/static_names.h"

#include "base/macros.h"
#include "daemon/heap/field_catalog.h"
#include "daemon/symbols/loaded_assemblies.h"

#include <stdlib.h>

/* Once so many fields have been weighed, the remaining statics keep their bare names. */
enum { MAX_FIELDS_WEIGHED = 5000000 };

struct naming {
    struct heap_graph *graph;
    struct field_catalog catalog;
    struct map lists; /* a name and a type, to where their candidates begin and how many there are */
    struct buffer candidates;
    size_t fields_weighed;
    struct static_order order;
};

static bool is_listed_static(const struct heap_root *root) {
    return root->kind == HEAP_ROOT_STATIC && root->name != 0;
}

static uint64_t key_of(const struct heap_graph *graph, const struct heap_root *root) {
    return (uint64_t)root->name << 32 | graph->types[root->object];
}

static bool add_assembly(void *catalog, const struct assembly_metadata *metadata) {
    return field_catalog_add(catalog, metadata);
}

/* Hundreds of the compiler's own fields have one name and one type, and share a list. */
static bool find_candidates(struct naming *naming, const struct heap_root *root) {
    uint64_t key = key_of(naming->graph, root);
    if (map_find(&naming->lists, key) != NULL)
        return true;
    uint64_t first = naming->candidates.size / sizeof(uint32_t);
    if (naming->fields_weighed < MAX_FIELDS_WEIGHED)
        naming->fields_weighed +=
            field_catalog_find(&naming->catalog, root->name, naming->graph->types[root->object], &naming->candidates);
    uint64_t count = naming->candidates.size / sizeof(uint32_t) - first;
    return !naming->candidates.failed && map_put(&naming->lists, key, first << 32 | count);
}

static bool list_statics(struct naming *naming) {
    const struct heap_graph *graph = naming->graph;
    size_t count = 0;
    for (size_t i = 0; i < graph->root_count; i++) {
        if (is_listed_static(&graph->roots[i]) && !find_candidates(naming, &graph->roots[i]))
            return false;
        count += is_listed_static(&graph->roots[i]);
    }
    struct static_order *order = &naming->order;
    order->statics = calloc(MAX(count, 1), sizeof *order->statics);
    for (size_t i = 0; order->statics != NULL && i < graph->root_count; i++) {
        const uint64_t *list =
            is_listed_static(&graph->roots[i]) ? map_find(&naming->lists, key_of(graph, &graph->roots[i])) : NULL;
        if (list == NULL)
            continue;
        struct listed_static *listed = &order->statics[order->static_count++];
        listed->candidate_count = (uint32_t)*list;
        if (listed->candidate_count > 0)
            listed->candidates = (const uint32_t *)(const void *)naming->candidates.bytes + (*list >> 32);
    }
    return order->statics != NULL;
}

static bool rename_roots(struct naming *naming) {
    struct heap_graph *graph = naming->graph;
    const struct listed_static *listed = naming->order.statics;
    for (size_t i = 0; i < graph->root_count; i++) {
        struct heap_root *root = &graph->roots[i];
        if (!is_listed_static(root))
            continue;
        char bare[HEAP_NAME_SIZE];
        field_catalog_spell("", heap_graph_name(graph, root->name), bare);
        uint32_t full_name = (listed++)->full_name;
        uint32_t name =
            heap_graph_add_name(graph, full_name != 0 ? frame_table_get(&naming->catalog.texts, full_name).name : bare);
        if (name == 0)
            return false;
        root->name = name;
    }
    return true;
}

int heap_name_statics(struct heap_graph *graph, pid_t pid, struct error *err) {
    struct naming naming = {.graph = graph};
    field_catalog_open(&naming.catalog, graph);
    int unread = loaded_assemblies_visit(pid, (struct assembly_visitor){add_assembly, &naming.catalog});
    naming.order =
        (struct static_order){naming.catalog.fields, naming.catalog.assembly_count, .lacks_assemblies = unread > 0};
    bool has_memory =
        unread >= 0 && list_statics(&naming) && static_order_decide(&naming.order) && rename_roots(&naming);
    free(naming.order.statics);
    buffer_free(&naming.candidates);
    map_free(&naming.lists);
    field_catalog_close(&naming.catalog);
    return has_memory ? 0 : error_out_of_memory(err);
}
