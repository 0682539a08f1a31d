#include "daemon/symbols/precompiled.h"

#include <stdlib.h>
#include <string.h>

const struct precompiled_range *precompiled_find(const struct precompiled *code, uint64_t address) {
    const struct precompiled_range *range = address_index_floor(&code->ranges, address);
    return range != NULL && address - range->start < range->size ? range : NULL;
}

bool precompiled_add(struct precompiled *code, uint64_t start, uint32_t size, const char *name) {
    if (precompiled_find(code, start) != NULL)
        return true;
    size_t name_size = strlen(name) + 1;
    struct precompiled_range *range = malloc(sizeof *range + name_size);
    if (range == NULL)
        return false;
    *range = (struct precompiled_range){start, size};
    memcpy(range->name, name, name_size);
    if (!address_index_insert(&code->ranges, range)) {
        free(range);
        return false;
    }
    code->range_bytes += sizeof *range + name_size;
    return true;
}

bool precompiled_add_all(struct precompiled *code, const struct precompiled *from) {
    for (const struct precompiled_range *range = address_index_floor(&from->ranges, UINT64_MAX); range != NULL;
         range = address_index_before(&from->ranges, range))
        if (!precompiled_add(code, range->start, range->size, range->name))
            return false;
    return true;
}

size_t precompiled_bytes(const struct precompiled *code) {
    return code->range_bytes + address_index_bytes(&code->ranges);
}

void precompiled_free(struct precompiled *code) {
    address_index_free(&code->ranges, free);
    *code = (struct precompiled){0};
}
