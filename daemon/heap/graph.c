#include "daemon/heap/graph.h"

#include "base/macros.h"

#include <stdlib.h>

struct heap_graph *heap_graph_new(void) {
    struct heap_graph *graph = calloc(1, sizeof *graph);
    if (graph != NULL)
        frame_table_init(&graph->names, 512 * MIB);
    return graph;
}

void heap_graph_free(struct heap_graph *graph) {
    if (graph == NULL)
        return;
    frame_table_reset(&graph->names);
    free(graph->types);
    free(graph->sizes);
    free(graph->huge);
    free(graph->first_reference);
    free(graph->references);
    free(graph->roots);
    free(graph->dependencies);
    free(graph->attachment);
    free(graph);
}

uint32_t heap_graph_add_name(struct heap_graph *graph, const char *name) {
    return frame_table_intern(&graph->names, name, NULL);
}

uint32_t heap_graph_count_unnamed(const struct heap_graph *graph) {
    uint32_t unknown = frame_table_find(&graph->names, HEAP_UNKNOWN_TYPE, ""), count = 0;
    for (uint32_t object = 0; unknown != 0 && object < graph->object_count; object++)
        count += graph->types[object] == unknown;
    return count;
}

static int compare_to_huge(const void *key, const void *item) {
    uint64_t object = *(const uint32_t *)key;
    const struct heap_huge_object *huge = item;
    return object < huge->object ? -1 : object > huge->object;
}

uint64_t heap_graph_huge_size(const struct heap_graph *graph, uint32_t object) {
    const struct heap_huge_object *huge =
        bsearch(&object, graph->huge, graph->huge_count, sizeof *huge, compare_to_huge);
    return huge != NULL ? huge->bytes : HEAP_SIZE_IS_HUGE;
}
