#include "nettrace/v6_labels.h"

#include "base/units.h"
#include "nettrace/v6_values.h"

enum { LAST_IN_LIST = 0x80, ID_SIZE = 16, SIZE_BITS = 24 /* a list is no longer than a block */ };

bool label_next(struct cursor *list, struct label *label) {
    if (cursor_left(list) == 0)
        return false;
    uint8_t kind = cursor_u8(list);
    *label = (struct label){kind & ~LAST_IN_LIST, .is_last = kind & LAST_IN_LIST};
    switch (label->kind) {
    case LABEL_ACTIVITY_ID:
    case LABEL_RELATED_ACTIVITY_ID:
    case LABEL_TRACE_ID:
        label->bytes = cursor_part(list, ID_SIZE);
        break;
    case LABEL_SPAN_ID:
    case LABEL_KEYWORDS:
        label->number = cursor_u64(list);
        break;
    case LABEL_TEXT:
        label->key = cursor_string(list);
        label->bytes = cursor_string(list);
        break;
    case LABEL_NUMBER:
        label->key = cursor_string(list);
        label->number = (uint64_t)cursor_signed_varint(list);
        break;
    case LABEL_OPCODE:
    case LABEL_LEVEL:
    case LABEL_VERSION:
        label->number = cursor_u8(list);
        break;
    default:
        cursor_fail(list); /* it has no size by which to skip it */
    }
    return !list->failed;
}

static int add_list(struct label_table *table, uint32_t id, struct cursor *block, struct error *err) {
    const uint8_t *start = block->at;
    struct label label = {0};
    while (!label.is_last)
        if (!label_next(block, &label))
            return error_set(err, -EPROTO, "a list of labels is cut short, or has one of an unknown kind");
    if (label_table_bytes(table) > table->limit)
        return error_set(err, -EMSGSIZE, "its labels pass the limit of %s between two sequence points",
                         units_bytes((int64_t)table->limit).text);
    size_t size = (size_t)(block->at - start);
    uint64_t place = (uint64_t)table->lists.size << SIZE_BITS | size;
    buffer_append(&table->lists, start, size);
    return !table->lists.failed && map_put(&table->by_id, id, place) ? 0 : error_out_of_memory(err);
}

int label_table_add_block(struct label_table *table, struct cursor block, struct error *err) {
    uint32_t first_id = cursor_u32(&block);
    uint32_t count = cursor_u32(&block);
    int result = block.failed ? error_set(err, -EPROTO, "a block of labels is cut short") : 0;
    for (uint32_t i = 0; result == 0 && i < count; i++)
        result = add_list(table, first_id + i, &block, err);
    return result;
}

bool label_table_find(const struct label_table *table, uint32_t id, struct cursor *list) {
    const uint64_t *place = id != 0 ? map_find(&table->by_id, id) : NULL;
    *list = place != NULL ? cursor_over(table->lists.bytes + (*place >> SIZE_BITS), *place & ((1 << SIZE_BITS) - 1))
                          : cursor_over(NULL, 0);
    return place != NULL || id == 0;
}

size_t label_table_bytes(const struct label_table *table) {
    return table->lists.capacity + map_bytes(&table->by_id);
}

void label_table_clear(struct label_table *table) {
    buffer_free(&table->lists);
    map_free(&table->by_id);
}
