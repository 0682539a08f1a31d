#include "daemon/heap/retention.h"

#include "daemon/heap/chains.h"
#include "daemon/heap/dominators.h"
#include "daemon/heap/sharing.h"

#include <stdlib.h>
#include <string.h>

/* A tree of many types, such as a syntax tree, has more chains than there is room for. It must not starve what comes
 * after it, so half of the room is open to all, a quarter is opened as the heap is worked through, and the last quarter
 * is kept for objects that hold much. */
enum { OPEN_ROOM = HEAP_CHAINS_MAX_COST / 2, EARNED_ROOM = HEAP_CHAINS_MAX_COST / 4 };
static const float LARGE_SHARE = 1.0F / 4096;

struct retention {
    const struct heap_graph *graph;
    const uint32_t *frames;
    struct heap_links links;
    struct heap_dominators tree;
    struct heap_sharing sharing;
    struct heap_chains chains;
    uint32_t *chain_at;    /* by place. To spare memory it overwrites the tree's dominators, place by place. */
    uint32_t *set_chains;  /* by set of sharers; 0 until it is needed */
    float *retained_share; /* by place: of the bytes plus that of the objects. NULL until the open room is used up. */
};

static bool weigh_from(struct retention *work, uint32_t first) {
    const struct heap_graph *graph = work->graph;
    work->retained_share = calloc(work->tree.count, sizeof *work->retained_share);
    if (work->retained_share == NULL)
        return false;
    uint64_t bytes = 1;
    for (uint32_t object = 0; object < graph->object_count; object++)
        bytes += heap_graph_size(graph, object);
    for (uint32_t place = work->tree.count - 1; place >= first; place--) {
        uint32_t vertex = work->tree.vertices[place];
        if (vertex < graph->object_count)
            work->retained_share[place] +=
                (float)heap_graph_size(graph, vertex) / (float)bytes + 1 / (float)graph->object_count;
        work->retained_share[work->tree.dominators[place]] += work->retained_share[place];
    }
    return true;
}

static size_t allowance_at(struct retention *work, uint32_t place) {
    if (work->chains.cost < OPEN_ROOM || work->chains.failed)
        return OPEN_ROOM;
    if (work->retained_share == NULL && !weigh_from(work, place)) {
        work->chains.failed = true;
        return OPEN_ROOM;
    }
    if (work->retained_share[place] >= LARGE_SHARE)
        return HEAP_CHAINS_MAX_COST;
    return OPEN_ROOM + (uint64_t)EARNED_ROOM * place / work->tree.count;
}

static uint32_t start_chain(struct retention *work, const char *root, size_t allowance) {
    return heap_chains_extend(&work->chains, HEAP_EMPTY_CHAIN, profile_frame(work->chains.profile, root, NULL),
                              allowance);
}

static uint32_t chain_of_sharers(struct retention *work, uint32_t object, size_t allowance) {
    uint32_t set = work->sharing.set_of[object];
    if (work->set_chains[set] != 0)
        return work->set_chains[set];
    if (work->chains.cost >= allowance)
        return start_chain(work, HEAP_SHARED_BY_SEVERAL, SIZE_MAX);
    struct frame_name name = heap_sharers_name(&work->sharing, &work->links.holders, set);
    work->chains.cost += strlen(name.text);
    return work->set_chains[set] = start_chain(work, name.text, SIZE_MAX);
}

static void add_place(struct retention *work, uint32_t place) {
    const struct heap_graph *graph = work->graph;
    uint32_t vertex = work->tree.vertices[place], above = work->tree.dominators[place];
    if (vertex >= graph->object_count) {
        work->chain_at[place] = HEAP_EMPTY_CHAIN;
        return;
    }
    size_t allowance = allowance_at(work, place);
    /* A holder that holds nothing by itself gets no chain. */
    if (above != HEAP_TOP && work->chain_at[above] == HEAP_EMPTY_CHAIN && !work->chains.failed)
        work->chain_at[above] =
            start_chain(work, work->links.holders.names[work->tree.vertices[above] - graph->object_count], SIZE_MAX);
    uint32_t chain = above != HEAP_TOP ? work->chain_at[above] : chain_of_sharers(work, vertex, allowance);
    chain = heap_chains_extend(&work->chains, chain, work->frames[graph->types[vertex]], allowance);
    heap_chains_add(&work->chains, chain, 1, (int64_t)heap_graph_size(graph, vertex));
    work->chain_at[place] = chain;
}

static bool sum_by_chain(struct retention *work, struct profile *profile) {
    if (!heap_dominators_open(&work->tree, &work->links) || !heap_sharing_open(&work->sharing, &work->links))
        return false;
    work->chain_at = work->tree.dominators;
    work->set_chains = calloc(work->sharing.set_count, sizeof *work->set_chains);
    if (work->set_chains == NULL || !heap_chains_open(&work->chains, profile))
        return false;
    for (uint32_t place = HEAP_TOP + 1; place < work->tree.count; place++)
        add_place(work, place);
    return true;
}

int heap_add_retention(struct profile *profile, const struct heap_graph *graph, const uint32_t *frames,
                       struct error *err) {
    struct retention work = {.graph = graph, .frames = frames};
    int rc = heap_links_open(&work.links, graph, err);
    if (rc == 0 && !sum_by_chain(&work, profile))
        rc = error_out_of_memory(err);
    free(work.set_chains);
    free(work.retained_share);
    heap_sharing_close(&work.sharing);
    heap_dominators_close(&work.tree);
    heap_links_close(&work.links);
    if (rc == 0)
        rc = heap_chains_finish(&work.chains, err);
    heap_chains_close(&work.chains);
    return rc;
}
