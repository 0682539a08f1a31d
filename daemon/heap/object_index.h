/* From an address to the number of its object, in about two bytes for each object. It relies on the runtime's order: a
 * dump lists one stretch of memory after another, each from its lowest address up. */
#ifndef DOTPROF_HEAP_OBJECT_INDEX_H
#define DOTPROF_HEAP_OBJECT_INDEX_H

#include "base/map.h"
#include "daemon/heap/graph.h"

/* Objects with consecutive numbers and rising addresses, which all begin in one page of 64 KiB. */
struct object_span {
    uint64_t start; /* the address of the first */
    uint32_t first;
    uint32_t count;
};

/* All zeros is an empty index. */
struct object_index {
    uint32_t count;
    uint16_t *offsets; /* by object: where it begins in its page */
    size_t offset_capacity;
    struct object_span *spans; /* once sealed, in the order of their addresses */
    size_t span_count, span_capacity;
    struct map pages; /* once sealed: a page's number, to one of its spans */
};

/* Gives the object the next number. False if out of memory. */
bool object_index_add(struct object_index *index, uint64_t address);

/* Ends the adding and allows the finding. Returns 0, -ENOMEM, or -EPROTO if two stretches overlap. */
int object_index_seal(struct object_index *index);

/* The last object that begins at or before the address, and how far before; or HEAP_NO_OBJECT. */
uint32_t object_index_find_before(const struct object_index *index, uint64_t address, uint64_t *distance);

/* The object that begins at the address, or HEAP_NO_OBJECT. */
uint32_t object_index_find(const struct object_index *index, uint64_t address);

/* Leaves an empty index. */
void object_index_free(struct object_index *index);

#endif
