#include "tests/unit/support/heap_sketch.h"

#include <check.h>
#include <stdlib.h>
#include <string.h>

struct heap_graph *sketch_new(size_t objects, size_t edges) {
    struct heap_graph *graph = heap_graph_new();
    graph->types = calloc(objects + 1, sizeof *graph->types);
    graph->sizes = calloc(objects + 1, sizeof *graph->sizes);
    graph->first_reference = calloc(objects + 1, sizeof *graph->first_reference);
    graph->references = calloc(edges + 1, sizeof *graph->references);
    graph->roots = calloc(edges + 1, sizeof *graph->roots);
    graph->dependencies = calloc(edges + 1, sizeof *graph->dependencies);
    return graph;
}

uint32_t sketch_object(struct heap_graph *graph, const char *type, uint32_t size) {
    uint32_t object = graph->object_count++;
    graph->types[object] = heap_graph_add_name(graph, type);
    graph->sizes[object] = size;
    graph->first_reference[object + 1] = graph->first_reference[object];
    return object;
}

void sketch_reference(struct heap_graph *graph, uint32_t to) {
    graph->references[graph->first_reference[graph->object_count]++] = to;
}

void sketch_root(struct heap_graph *graph, enum heap_root_kind kind, const char *field, uint32_t object) {
    graph->roots[graph->root_count++] =
        (struct heap_root){object, kind, field != NULL ? heap_graph_add_name(graph, field) : 0};
}

void sketch_dependency(struct heap_graph *graph, uint32_t key, uint32_t value) {
    graph->dependencies[graph->dependency_count++] = (struct heap_dependency){key, value};
}

struct heap_graph *sketch_of(const char *lines) {
    struct heap_graph *graph = sketch_new(strlen(lines), strlen(lines));
    char *copy = strdup(lines), *rest = copy;
    for (char *line; (line = strsep(&rest, "\n")) != NULL && *line != '\0';) {
        const char *type = strsep(&line, " ");
        sketch_object(graph, type, (uint32_t)strtoul(strsep(&line, " "), NULL, 10));
        while (line != NULL)
            sketch_reference(graph, (uint32_t)strtoul(strsep(&line, " "), NULL, 10));
    }
    free(copy);
    return graph;
}

struct heap_summary sketch_summary(struct heap_graph *graph, enum heap_view view) {
    struct heap_summary summary;
    struct error err = {0};
    ck_assert_msg(heap_summary_open(&summary, graph, view, &err) == 0, "%s", err.text);
    heap_graph_free(graph);
    return summary;
}
