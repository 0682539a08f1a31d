/* The static fields that assemblies declare under the names that a graph has. */
#ifndef DOTPROF_HEAP_FIELD_CATALOG_H
#define DOTPROF_HEAP_FIELD_CATALOG_H

#include "daemon/heap/class_tree.h"
#include "daemon/heap/graph.h"
#include "daemon/heap/static_order.h"
#include "daemon/symbols/assembly_metadata.h"

struct field_catalog {
    const struct heap_graph *graph; /* borrowed */
    struct class_tree classes;
    struct frame_table texts; /* full names, and types */
    uint32_t assembly_count;
    struct declared_field *fields;
    struct field_details *details; /* of each of those */
    size_t field_count, field_capacity, detail_capacity;
    struct map last_by_name; /* a name of the graph, to the last field that has it, plus 1 */
};

void field_catalog_open(struct field_catalog *catalog, const struct heap_graph *graph);
void field_catalog_close(struct field_catalog *catalog);

/* False if out of memory. Damage ends the reading, and fails the metadata's file. */
bool field_catalog_add(struct field_catalog *catalog, const struct assembly_metadata *metadata);

/* Appends the numbers, as uint32_t, of the fields that have the name and can hold the type; both are the graph's.
 * Returns how many have the name. */
size_t field_catalog_find(const struct field_catalog *catalog, uint32_t name, uint32_t type, struct buffer *numbers);

/* The field as a C# programmer reads it, given the runtime's spelling of its class, which may be "". It is clean. */
void field_catalog_spell(const char *class, const char *field, char full_name[HEAP_NAME_SIZE]);

#endif
