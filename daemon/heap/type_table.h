/* The types that a stream mentions. A type's name may come before its objects, after them, or with another dump. */
#ifndef DOTPROF_HEAP_TYPE_TABLE_H
#define DOTPROF_HEAP_TYPE_TABLE_H

#include "base/map.h"
#include "daemon/heap/graph.h"
#include "nettrace/runtime_events.h"

struct heap_type {
    uint64_t module_id;
    uint64_t element_id; /* of an array; else 0 */
    uint32_t row;        /* in its module's TypeDef table; 0 for none */
    uint32_t name;       /* 0 while none has come */
};

/* All zeros is a closed table. Its functions fail with -ENOMEM, -E2BIG or -EPROTO. */
struct heap_type_table {
    struct heap_graph *graph; /* borrowed; it keeps the names */
    struct text_decoder decoder;
    struct map numbers;      /* the runtime's id of a type, to its number, which counts from 0 */
    struct heap_type *types; /* by number */
    size_t capacity;
};

int heap_type_table_open(struct heap_type_table *table, struct heap_graph *graph, struct error *err);
void heap_type_table_close(struct heap_type_table *table);

/* For a type that the table lacks. */
int heap_type_table_add(struct heap_type_table *table, uint64_t type_id, uint32_t *number, struct error *err);

static inline int heap_type_table_number(struct heap_type_table *table, uint64_t type_id, uint32_t *number,
                                         struct error *err) {
    const uint64_t *known = map_find(&table->numbers, type_id);
    if (known == NULL)
        return heap_type_table_add(table, type_id, number, err);
    *number = (uint32_t)*known;
    return 0;
}

/* Takes in a RUNTIME_EVENT_BULK_TYPE. The id of an unloaded type may be used again, so names that are known are
 * replaced only with `may_replace`. */
int heap_type_table_read(struct heap_type_table *table, const struct runtime_payload *payload, bool may_replace,
                         struct error *err);

/* Turns numbers of types into names of the graph. */
int heap_type_table_name_all(struct heap_type_table *table, uint32_t *types, size_t count, struct error *err);

/* Cleans the name of a type or a field, and adds it to the graph. Text that is no name gives 0. */
int heap_type_table_intern(struct heap_type_table *table, struct utf16 text, uint32_t *name, struct error *err);

#endif
