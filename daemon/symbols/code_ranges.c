#include "daemon/symbols/code_ranges.h"

#include <stdlib.h>
#include <string.h>

const struct code_range *code_ranges_find(const struct code_ranges *ranges, uint64_t address) {
    const struct code_range *range = address_index_floor(&ranges->index, address);
    return range != NULL && address - range->start < range->size ? range : NULL;
}

static size_t range_bytes(const char *name) {
    return sizeof(struct code_range) + strlen(name) + 1;
}

void code_ranges_add(struct code_ranges *ranges, struct code_range range) {
    struct code_range *old;
    while ((old = address_index_floor(&ranges->index, range.start + range.size - 1)) != NULL &&
           old->start >= range.start) {
        address_index_remove(&ranges->index, old);
        ranges->range_bytes -= range_bytes(old->name);
        free(old);
    }
    struct code_range *added = range.size > 0 ? malloc(range_bytes(range.name)) : NULL;
    if (added == NULL)
        return;
    *added = range;
    added->name = memcpy(added + 1, range.name, strlen(range.name) + 1);
    if (address_index_insert(&ranges->index, added))
        ranges->range_bytes += range_bytes(range.name);
    else
        free(added);
}

void code_ranges_add_all(struct code_ranges *ranges, const struct code_ranges *from) {
    for (const struct code_range *range = address_index_floor(&from->index, UINT64_MAX); range != NULL;
         range = address_index_before(&from->index, range))
        code_ranges_add(ranges, *range);
}

size_t code_ranges_bytes(const struct code_ranges *ranges) {
    return ranges->range_bytes + address_index_bytes(&ranges->index);
}

void code_ranges_free(struct code_ranges *ranges) {
    address_index_free(&ranges->index, free);
    *ranges = (struct code_ranges){0};
}
