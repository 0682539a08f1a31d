/* Who alone keeps each object alive: its dominator, the nearest vertex that every way from the roots passes. */
#ifndef DOTPROF_HEAP_DOMINATORS_H
#define DOTPROF_HEAP_DOMINATORS_H

#include "daemon/heap/links.h"

/* The place above all holders. It dominates them, and the objects that several of them share. */
enum { HEAP_TOP = 0 };

/* Every vertex has a *place*, from 1, which comes after its dominator's. Objects that no root reaches hold nothing that
 * a root does, and are put under the last holder. */
struct heap_dominators {
    uint32_t count;       /* of places, with the top */
    uint32_t *vertices;   /* by place */
    uint32_t *dominators; /* by place: a place */
};

/* It takes 20 bytes a vertex and at most 4 an edge, and keeps 8 a vertex. False if out of memory. Close it in either
 * case. */
bool heap_dominators_open(struct heap_dominators *tree, const struct heap_links *links);
void heap_dominators_close(struct heap_dominators *tree);

#endif
