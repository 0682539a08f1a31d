/* Everything that keeps an object alive, as one directed graph. Its vertices are the objects, and after them the
 * holders. Its edges are the references, and *links*: from a holder to its roots' objects, and from the key of a
 * conditional weak table's entry to its value. Every edge ends at an object. */
#ifndef DOTPROF_HEAP_LINKS_H
#define DOTPROF_HEAP_LINKS_H

#include "daemon/heap/root_names.h"

/* Of 64 vertices, few of which have links. */
struct heap_link_block {
    uint64_t has_links; /* a bit for each */
    uint32_t before;    /* how many earlier vertices have some */
};

struct heap_links {
    const struct heap_graph *graph; /* borrowed */
    struct heap_holders holders;
    uint32_t vertex_count;
    struct heap_link_block *blocks;
    uint32_t *first_link; /* by vertex that has links, and one more: where its part of `targets` begins */
    uint32_t *targets;
};

/* Returns 0, -ENOMEM, or -E2BIG if the edges cannot be numbered in 32 bits. Close it in any case. */
int heap_links_open(struct heap_links *links, const struct heap_graph *graph, struct error *err);
void heap_links_close(struct heap_links *links);

/* Of a vertex that has links: its place in `first_link`. */
uint32_t heap_links_place(const struct heap_links *links, uint32_t vertex);

/* Those that leave one vertex. */
struct heap_edges {
    uint32_t count;
    uint32_t reference_count;
    const uint32_t *references;
    const uint32_t *links;
};

static inline struct heap_edges heap_edges_from(const struct heap_links *links, uint32_t vertex) {
    const struct heap_graph *graph = links->graph;
    struct heap_edges edges = {.references = graph->references, .links = links->targets};
    if (vertex < graph->object_count && graph->references != NULL) {
        edges.references += graph->first_reference[vertex];
        edges.count = edges.reference_count = graph->first_reference[vertex + 1] - graph->first_reference[vertex];
    }
    if ((links->blocks[vertex / 64].has_links >> vertex % 64 & 1) != 0) {
        const uint32_t *first = &links->first_link[heap_links_place(links, vertex)];
        edges.links += first[0];
        edges.count += first[1] - first[0];
    }
    return edges;
}

static inline uint32_t heap_edge_target(const struct heap_edges *edges, uint32_t index) {
    return index < edges->reference_count ? edges->references[index] : edges->links[index - edges->reference_count];
}

/* Objects that are numbered close together are in the cache together, and need no prefetching. */
static inline bool heap_are_far_apart(uint32_t a, uint32_t b) {
    return (a > b ? a - b : b - a) > 1024;
}

#endif
