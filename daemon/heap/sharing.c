/* One search from each holder. An object whose set is full ends a search, since all that it reaches has a full set too.
 * So no object is visited more than four times. */
#include "daemon/heap/sharing.h"

#include "base/buffer.h"
#include "base/macros.h"

#include <stdlib.h>
#include <string.h>

static const size_t LOOK_AHEAD = 12;

/* Makes `sets[set].grown` the same set with `holder`. */
static bool grow(struct heap_sharing *sharing, uint32_t set, uint32_t holder) {
    uint32_t grown = sharing->sets[set].grown;
    if (grown != 0 && sharing->sets[grown].holder == holder)
        return true;
    if (!ARRAY_RESERVE(sharing->sets, sharing->set_capacity, sharing->set_count + 1))
        return false;
    sharing->sets[sharing->set_count] = (struct heap_sharers){set, holder, sharing->sets[set].size + 1, 0};
    sharing->sets[set].grown = (uint32_t)sharing->set_count++;
    return true;
}

/* Three loads lead from an object to its targets' sets, each of which may miss the cache. */
__attribute__((always_inline)) static inline void prefetch(const struct heap_sharing *sharing,
                                                           const struct heap_graph *graph, const uint32_t *coming) {
    __builtin_prefetch(&graph->first_reference[coming[3 * LOOK_AHEAD]]);
    __builtin_prefetch(&graph->references[graph->first_reference[coming[2 * LOOK_AHEAD]]]);
    const uint32_t *first = &graph->first_reference[coming[LOOK_AHEAD]];
    for (uint32_t i = first[0]; i < first[1] && i - first[0] < LOOK_AHEAD; i++)
        __builtin_prefetch(&sharing->set_of[graph->references[i]]);
}

static bool spread(struct heap_sharing *sharing, const struct heap_links *links, uint32_t holder, uint32_t *queue) {
    size_t first_with_holder = sharing->set_count, count = 0;
    queue[count++] = links->graph->object_count + holder;
    for (size_t next = 0; next < count; next++) {
        /* Memory that is never touched costs nothing. */
        if (next >= KIB && next >= count - next) {
            memcpy(queue, &queue[next], (count - next) * sizeof *queue);
            count -= next;
            next = 0;
        }
        if (next + 3 * LOOK_AHEAD < count && heap_are_far_apart(queue[next], queue[next + LOOK_AHEAD]) &&
            links->graph->references != NULL)
            prefetch(sharing, links->graph, &queue[next]);
        struct heap_edges edges = heap_edges_from(links, queue[next]);
        for (uint32_t i = 0; i < edges.count; i++) {
            uint32_t object = heap_edge_target(&edges, i);
            uint32_t set = sharing->set_of[object];
            if (set >= first_with_holder || sharing->sets[set].size > HEAP_SHARERS_NAMED)
                continue;
            if (!grow(sharing, set, holder))
                return false;
            sharing->set_of[object] = sharing->sets[set].grown;
            queue[count++] = object;
        }
    }
    return true;
}

bool heap_sharing_open(struct heap_sharing *sharing, const struct heap_links *links) {
    *sharing = (struct heap_sharing){.set_of = calloc(links->vertex_count, sizeof *sharing->set_of),
                                     .sets = calloc(1, sizeof *sharing->sets),
                                     .set_count = 1,
                                     .set_capacity = 1};
    uint32_t *queue = calloc(links->vertex_count, sizeof *queue);
    bool has_memory = sharing->set_of != NULL && sharing->sets != NULL && queue != NULL;
    for (uint32_t holder = 0; has_memory && holder < links->holders.count; holder++)
        has_memory = spread(sharing, links, holder, queue);
    free(queue);
    return has_memory;
}

void heap_sharing_close(struct heap_sharing *sharing) {
    free(sharing->set_of);
    free(sharing->sets);
    *sharing = (struct heap_sharing){0};
}

struct frame_name heap_sharers_name(const struct heap_sharing *sharing, const struct heap_holders *holders,
                                    uint32_t set) {
    const char *names[HEAP_SHARERS_NAMED + 1] = {0};
    uint32_t size = sharing->sets[set].size;
    for (uint32_t i = size; i-- > 0; set = sharing->sets[set].earlier)
        names[i] = holders->names[sharing->sets[set].holder];
    return heap_shared_root(names, size);
}
