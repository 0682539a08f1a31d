#include "daemon/heap/links.h"

#include <stdlib.h>

struct link {
    uint32_t from;
    uint32_t to;
};

static size_t link_count(const struct heap_graph *graph) {
    return graph->root_count + graph->dependency_count;
}

static struct link link_at(const struct heap_links *links, size_t index) {
    const struct heap_graph *graph = links->graph;
    if (index < graph->dependency_count)
        return (struct link){graph->dependencies[index].key, graph->dependencies[index].value};
    const struct heap_root *root = &graph->roots[index - graph->dependency_count];
    return (struct link){graph->object_count + heap_holder_of(&links->holders, root), root->object};
}

uint32_t heap_links_place(const struct heap_links *links, uint32_t vertex) {
    const struct heap_link_block *block = &links->blocks[vertex / 64];
    return block->before + (uint32_t)__builtin_popcountll(block->has_links & ((UINT64_C(1) << vertex % 64) - 1));
}

/* Returns how many vertices have links. */
static uint32_t mark_sources(struct heap_links *links) {
    for (size_t i = 0; i < link_count(links->graph); i++) {
        uint32_t from = link_at(links, i).from;
        links->blocks[from / 64].has_links |= UINT64_C(1) << from % 64;
    }
    uint32_t count = 0;
    for (size_t i = 0; i <= links->vertex_count / 64; i++) {
        links->blocks[i].before = count;
        count += (uint32_t)__builtin_popcountll(links->blocks[i].has_links);
    }
    return count;
}

static void sort_by_source(struct heap_links *links, uint32_t source_count) {
    for (size_t i = 0; i < link_count(links->graph); i++)
        links->first_link[heap_links_place(links, link_at(links, i).from)]++;
    for (uint32_t place = 1; place <= source_count; place++)
        links->first_link[place] += links->first_link[place - 1];
    for (size_t i = link_count(links->graph); i-- > 0;) {
        struct link link = link_at(links, i);
        links->targets[--links->first_link[heap_links_place(links, link.from)]] = link.to;
    }
}

int heap_links_open(struct heap_links *links, const struct heap_graph *graph, struct error *err) {
    *links = (struct heap_links){.graph = graph};
    uint64_t references = graph->object_count > 0 ? graph->first_reference[graph->object_count] : 0;
    if (references + link_count(graph) >= UINT32_MAX)
        return error_set(err, -E2BIG, "the heap has more than 4 billion references and roots");
    if (!heap_holders_open(&links->holders, graph))
        return error_out_of_memory(err);
    links->vertex_count = graph->object_count + links->holders.count;
    links->blocks = calloc(links->vertex_count / 64 + 1, sizeof *links->blocks);
    if (links->blocks == NULL)
        return error_out_of_memory(err);
    uint32_t source_count = mark_sources(links);
    links->first_link = calloc((size_t)source_count + 1, sizeof *links->first_link);
    links->targets = calloc(link_count(graph) + 1, sizeof *links->targets);
    if (links->first_link == NULL || links->targets == NULL)
        return error_out_of_memory(err);
    sort_by_source(links, source_count);
    return 0;
}

void heap_links_close(struct heap_links *links) {
    heap_holders_close(&links->holders);
    free(links->blocks);
    free(links->first_link);
    free(links->targets);
    *links = (struct heap_links){0};
}
