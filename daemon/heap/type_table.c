#include "daemon/heap/type_table.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TYPES = 1 << 24, TYPE_DEF_TABLE = 2, ROW_BITS = 24 };

int heap_type_table_open(struct heap_type_table *table, struct heap_graph *graph, struct error *err) {
    *table = (struct heap_type_table){.graph = graph};
    return text_decoder_open(&table->decoder, err);
}

void heap_type_table_close(struct heap_type_table *table) {
    text_decoder_close(&table->decoder);
    map_free(&table->numbers);
    free(table->types);
    *table = (struct heap_type_table){0};
}

int heap_type_table_add(struct heap_type_table *table, uint64_t type_id, uint32_t *number, struct error *err) {
    *number = (uint32_t)table->numbers.count;
    if (type_id == MAP_NO_KEY)
        return error_set(err, -EPROTO, "the heap dump has a type with an impossible id");
    if (*number == MAX_TYPES)
        return error_set(err, -E2BIG, "the heap has more than %d types", MAX_TYPES);
    if (!ARRAY_RESERVE(table->types, table->capacity, (size_t)*number + 1) ||
        !map_put(&table->numbers, type_id, *number))
        return error_out_of_memory(err);
    table->types[*number] = (struct heap_type){0};
    return 0;
}

static int add_name(struct heap_graph *graph, const char *text, uint32_t *name, struct error *err) {
    *name = heap_graph_add_name(graph, text);
    if (*name != 0)
        return 0;
    if (frame_table_bytes(&graph->names) + strlen(text) > graph->names.limit)
        return error_set(err, -E2BIG, "the names of the heap's types take too much room");
    return error_out_of_memory(err);
}

int heap_type_table_intern(struct heap_type_table *table, struct utf16 text, uint32_t *name, struct error *err) {
    char decoded[8 * HEAP_NAME_SIZE], clean[HEAP_NAME_SIZE];
    size_t length = text_decode(&table->decoder, text, decoded, sizeof decoded);
    text_copy_distinct(clean, sizeof clean, decoded, length);
    *name = 0;
    if (length == 0 || strcmp(clean, heap_graph_name(table->graph, 0)) == 0)
        return 0;
    return add_name(table->graph, clean, name, err);
}

static int describe(struct heap_type_table *table, const struct runtime_type *listed, struct heap_type *type,
                    struct error *err) {
    bool has_row = listed->element_id == 0 && listed->token >> ROW_BITS == TYPE_DEF_TABLE;
    *type = (struct heap_type){listed->module_id, listed->element_id,
                               .row = has_row ? listed->token % (1U << ROW_BITS) : 0};
    return heap_type_table_intern(table, listed->name, &type->name, err);
}

int heap_type_table_read(struct heap_type_table *table, const struct runtime_payload *payload, bool may_replace,
                         struct error *err) {
    struct runtime_bulk_type types;
    bool is_whole = runtime_bulk_type_decode(payload, &types);
    while (is_whole && types.count > 0) {
        struct runtime_type type;
        uint32_t number;
        if (!(is_whole = runtime_bulk_type_next(&types, &type)))
            break;
        int result = heap_type_table_number(table, type.type_id, &number, err);
        if (result == 0 && type.name.units > 0 && (may_replace || table->types[number].name == 0))
            result = describe(table, &type, &table->types[number], err);
        if (result < 0)
            return result;
    }
    return is_whole ? 0 : error_set(err, -EPROTO, "a list of the heap's types is cut short");
}

int heap_type_table_name_all(struct heap_type_table *table, uint32_t *types, size_t count, struct error *err) {
    for (size_t i = 0; i < count; i++) {
        uint32_t *name = &table->types[types[i]].name;
        int result = *name == 0 ? add_name(table->graph, HEAP_UNKNOWN_TYPE, name, err) : 0;
        if (result < 0)
            return result;
        types[i] = *name;
    }
    return 0;
}
