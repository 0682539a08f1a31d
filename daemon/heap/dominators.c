/* The Semi-NCA algorithm, in O(edges log vertices) and without recursion. Places are the order of a depth-first search.
 * Heaps are large, so each array is used again once its first use is over. */
#include "daemon/heap/dominators.h"

#include "base/macros.h"

#include <stdlib.h>

/* In `places`, of a vertex that the search has not come to. */
enum { UNSEEN = 0 };
#define UNSEEN_BUT_REFERRED_TO UINT32_MAX

#define NO_EDGE_LEFT UINT32_MAX
enum { LOOK_AHEAD = 8 };

struct search {
    const struct heap_links *links;
    uint32_t count;
    uint32_t first_unrooted; /* a place, once the roots are searched */
    uint32_t *places;        /* by vertex */
    /* By place: */
    uint32_t *vertices;
    uint32_t *parents;
    uint32_t *semis; /* semidominators; while a vertex is being searched, its next edge */
    /* An edge that comes from a later place is a *return*. Only those need to be listed by their target. */
    uint32_t *returns; /* first how many a place has, then where its part of `sources` begins */
    uint32_t *sources;
};

static bool is_seen(uint32_t place) {
    return place != UNSEEN && place != UNSEEN_BUT_REFERRED_TO;
}

static bool is_return(const struct search *search, uint32_t from, uint32_t to) {
    return to < from && (from < search->first_unrooted || to >= search->first_unrooted);
}

static uint32_t enter(struct search *search, uint32_t vertex, uint32_t parent) {
    uint32_t place = search->count++;
    search->places[vertex] = place;
    search->vertices[place] = vertex;
    search->parents[place] = parent;
    return place;
}

/* Returns the parent. */
static uint32_t leave(struct search *search, uint32_t place) {
    return search->semis[place] = search->parents[place];
}

/* Lets the cache misses of an object's next few references overlap. */
__attribute__((always_inline)) static inline void prefetch_targets(const struct search *search,
                                                                   const struct heap_edges *edges, uint32_t first) {
    for (uint32_t i = first; i < edges->reference_count && i - first < LOOK_AHEAD; i++) {
        __builtin_prefetch(&search->places[edges->references[i]]);
        __builtin_prefetch(&search->links->graph->first_reference[edges->references[i]]);
    }
}

/* Goes on with the edges of a place. Returns its next child, or its parent if there is none. */
static inline uint32_t step(struct search *search, uint32_t place) {
    uint32_t first = search->semis[place];
    if (first == NO_EDGE_LEFT)
        return leave(search, place);
    struct heap_edges edges = heap_edges_from(search->links, search->vertices[place]);
    if (first < edges.reference_count && heap_are_far_apart(search->vertices[place], edges.references[first]))
        prefetch_targets(search, &edges, first);
    for (uint32_t i = first; i < edges.count; i++) {
        uint32_t vertex = heap_edge_target(&edges, i);
        uint32_t target = search->places[vertex];
        if (!is_seen(target)) {
            search->semis[place] = i + 1 < edges.count ? i + 1 : NO_EDGE_LEFT;
            return enter(search, vertex, place);
        }
        if (target > place)
            search->semis[target] = MIN(search->semis[target], place);
        else if (is_return(search, place, target))
            search->returns[target]++;
    }
    return leave(search, place);
}

static void search_from(struct search *search, uint32_t vertex, uint32_t parent) {
    for (uint32_t place = enter(search, vertex, parent); place != parent;)
        place = step(search, place);
}

/* Begins with the objects that nothing refers to, so that they hold the others. What is left then hangs on cycles. */
static void search_unrooted(struct search *search) {
    const struct heap_links *links = search->links;
    uint32_t holder = search->first_unrooted = enter(search, links->vertex_count - 1, HEAP_TOP);
    if (search->count > links->vertex_count)
        return;
    for (uint32_t object = 0; object < links->graph->object_count; object++) {
        struct heap_edges edges = heap_edges_from(links, object);
        for (uint32_t i = 0; !is_seen(search->places[object]) && i < edges.count; i++)
            if (search->places[heap_edge_target(&edges, i)] == UNSEEN)
                search->places[heap_edge_target(&edges, i)] = UNSEEN_BUT_REFERRED_TO;
    }
    for (uint32_t object = 0; object < links->graph->object_count; object++)
        if (search->places[object] == UNSEEN)
            search_from(search, object, holder);
    for (uint32_t object = 0; object < links->graph->object_count; object++)
        if (!is_seen(search->places[object]))
            search_from(search, object, holder);
}

static bool list_returns(struct search *search) {
    for (uint32_t place = 1; place <= search->count; place++)
        search->returns[place] += search->returns[place - 1];
    search->sources = calloc((size_t)search->returns[search->count] + 1, sizeof *search->sources);
    if (search->sources == NULL)
        return false;
    for (uint32_t vertex = 0; vertex < search->links->vertex_count; vertex++) {
        struct heap_edges edges = heap_edges_from(search->links, vertex);
        uint32_t place = search->places[vertex];
        for (uint32_t i = 0; i < edges.count; i++) {
            uint32_t target = search->places[heap_edge_target(&edges, i)];
            if (is_return(search, place, target))
                search->sources[--search->returns[target]] = place;
        }
    }
    return true;
}

/* The least semidominator on the way up from `from`, among the places after `done`. It halves the way as it goes. */
static uint32_t least_on_way(uint32_t *ancestors, uint32_t *least, uint32_t from, uint32_t done) {
    uint32_t result = from;
    for (uint32_t place = from; place > done; place = ancestors[place]) {
        uint32_t above = ancestors[place];
        if (above > done) {
            least[place] = MIN(least[place], least[above]);
            ancestors[place] = ancestors[above];
        }
        result = MIN(result, least[place]);
    }
    return result;
}

static void find_semidominators(struct search *search) {
    uint32_t *ancestors = search->places, *least = search->returns;
    uint32_t end = search->returns[search->count];
    for (uint32_t place = search->count - 1; place > HEAP_TOP; place--) {
        uint32_t semi = search->semis[place], start = search->returns[place];
        for (uint32_t i = end; i-- > start && semi > HEAP_TOP;) {
            uint32_t coming = search->sources[i - MIN(i, LOOK_AHEAD)];
            __builtin_prefetch(&ancestors[coming]);
            __builtin_prefetch(&least[coming]);
            uint32_t candidate = least_on_way(ancestors, least, search->sources[i], place);
            semi = MIN(semi, candidate);
        }
        end = start;
        search->semis[place] = least[place] = semi;
        ancestors[place] = search->parents[place];
    }
}

/* A dominator is the first of the parent's dominators that is not past the semidominator. To climb there step by step
 * would take quadratic time on a long list whose items a table holds too. So each place also has a jump, of a length
 * that follows from its depth as the digits of a skew binary number do. */
static void find_dominators(struct search *search) {
    uint32_t *dominators = search->parents, *jumps = search->places, *depths = search->returns;
    jumps[HEAP_TOP] = HEAP_TOP;
    depths[HEAP_TOP] = 0;
    for (uint32_t place = 1; place < search->count; place++) {
        uint32_t above = dominators[place], semi = search->semis[place];
        while (above > semi)
            above = jumps[above] >= semi ? jumps[above] : dominators[above];
        uint32_t jump = jumps[above];
        dominators[place] = above;
        depths[place] = depths[above] + 1;
        jumps[place] = depths[above] - depths[jump] == depths[jump] - depths[jumps[jump]] ? jumps[jump] : above;
    }
}

static bool run(struct search *search) {
    for (uint32_t holder = search->links->graph->object_count; holder + 1 < search->links->vertex_count; holder++)
        search_from(search, holder, HEAP_TOP);
    search_unrooted(search);
    if (!list_returns(search))
        return false;
    find_semidominators(search);
    find_dominators(search);
    return true;
}

bool heap_dominators_open(struct heap_dominators *tree, const struct heap_links *links) {
    struct search search = {.links = links, .count = 1, .first_unrooted = UINT32_MAX};
    uint32_t **arrays[] = {&search.places, &search.vertices, &search.parents, &search.semis, &search.returns};
    bool has_memory = true;
    for (size_t i = 0; has_memory && i < ARRAY_LENGTH(arrays); i++) {
        *arrays[i] = calloc((size_t)links->vertex_count + 2, sizeof(uint32_t));
        has_memory = *arrays[i] != NULL;
    }
    bool is_found = has_memory && run(&search);
    *tree = (struct heap_dominators){search.count, search.vertices, search.parents};
    free(search.places);
    free(search.semis);
    free(search.returns);
    free(search.sources);
    return is_found;
}

void heap_dominators_close(struct heap_dominators *tree) {
    free(tree->vertices);
    free(tree->dominators);
    *tree = (struct heap_dominators){0};
}
