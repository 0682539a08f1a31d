/* Object graphs made by hand, for the tests of their analysis. */
#ifndef DOTPROF_TESTS_UNIT_SUPPORT_HEAP_SKETCH_H
#define DOTPROF_TESTS_UNIT_SUPPORT_HEAP_SKETCH_H

#include "daemon/heap/summary.h"

/* With room for this many objects, and as many references, roots and dependencies as `edges`. */
struct heap_graph *sketch_new(size_t objects, size_t edges);

/* Returns the new object's number. */
uint32_t sketch_object(struct heap_graph *graph, const char *type, uint32_t size);
/* From the newest object; `to` may be still to come. */
void sketch_reference(struct heap_graph *graph, uint32_t to);
/* `field` may be NULL. */
void sketch_root(struct heap_graph *graph, enum heap_root_kind kind, const char *field, uint32_t object);
void sketch_dependency(struct heap_graph *graph, uint32_t key, uint32_t value);

/* From lines "TYPE SIZE REFERENCE...", where an object's number is its line's, from 0. */
struct heap_graph *sketch_of(const char *lines);

/* Frees the graph. */
struct heap_summary sketch_summary(struct heap_graph *graph, enum heap_view view);

#endif
