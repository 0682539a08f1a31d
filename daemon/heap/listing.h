/* One dump as the runtime lists it: a graph whose references and roots are still addresses. */
#ifndef DOTPROF_HEAP_LISTING_H
#define DOTPROF_HEAP_LISTING_H

#include "daemon/heap/graph.h"
#include "daemon/heap/object_index.h"
#include "daemon/heap/type_table.h"
#include "nettrace/heap_events.h"

struct listed_root {
    uint64_t address;
    uint64_t slot; /* where a static field is; else 0 */
    uint32_t name;
    uint8_t kind; /* an enum heap_root_kind */
    bool is_interior;
};

/* All zeros is an empty listing. */
struct heap_listing {
    struct object_index index;
    uint32_t *types; /* by object: a number of the type table. These four are otherwise as in the graph. */
    uint32_t *sizes;
    uint32_t *first_reference;
    size_t object_capacity;
    struct heap_huge_object *huge;
    size_t huge_count, huge_capacity;
    uint64_t bytes;
    uint64_t references_owned; /* by the objects so far */
    uint64_t *references;
    size_t reference_count, reference_capacity;
    struct listed_root *roots;
    size_t root_count, root_capacity;
    struct heap_event_dependency *dependencies;
    size_t dependency_count, dependency_capacity;
    uint32_t next_index[HEAP_EVENT_REFERENCES - HEAP_EVENT_ROOTS + 1]; /* by the event's id */
};

/* Takes in one event. Fails as heap_builder_finish does, after which the listing can only be freed. */
int heap_listing_add(struct heap_listing *listing, struct heap_type_table *types, enum heap_event_id id,
                     const struct runtime_payload *payload, struct error *err);

/* Leaves an empty listing. */
void heap_listing_free(struct heap_listing *listing);

#endif
