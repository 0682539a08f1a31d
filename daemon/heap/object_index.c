#include "daemon/heap/object_index.h"

#include "base/buffer.h"

#include <stdlib.h>

static uint64_t page_of(uint64_t address) {
    return address >> 16;
}

static uint64_t address_of(const struct object_index *index, const struct object_span *span, uint32_t object) {
    return page_of(span->start) << 16 | index->offsets[object];
}

static uint64_t last_address_of(const struct object_index *index, const struct object_span *span) {
    return address_of(index, span, span->first + span->count - 1);
}

static bool continues_last_span(const struct object_index *index, uint64_t address) {
    return index->count > 0 && page_of(address) == page_of(index->spans[index->span_count - 1].start) &&
           (uint16_t)address > index->offsets[index->count - 1];
}

bool object_index_add(struct object_index *index, uint64_t address) {
    if (!ARRAY_RESERVE(index->offsets, index->offset_capacity, (size_t)index->count + 1))
        return false;
    if (!continues_last_span(index, address)) {
        if (!ARRAY_RESERVE(index->spans, index->span_capacity, index->span_count + 1))
            return false;
        index->spans[index->span_count++] = (struct object_span){.start = address, .first = index->count};
    }
    index->spans[index->span_count - 1].count++;
    index->offsets[index->count++] = (uint16_t)address;
    return true;
}

static int compare_spans(const void *first, const void *second) {
    const struct object_span *a = first, *b = second;
    return a->start < b->start ? -1 : a->start > b->start;
}

int object_index_seal(struct object_index *index) {
    if (index->span_count > 1)
        qsort(index->spans, index->span_count, sizeof *index->spans, compare_spans);
    for (size_t i = 0; i < index->span_count; i++) {
        if (i > 0 && index->spans[i].start <= last_address_of(index, &index->spans[i - 1]))
            return -EPROTO;
        if (!map_put(&index->pages, page_of(index->spans[i].start), i))
            return -ENOMEM;
    }
    return 0;
}

/* The last span that starts at or before the address, or NULL. Nearly always that is the only one of its page. */
static const struct object_span *span_before(const struct object_index *index, uint64_t address) {
    const uint64_t *last_of_page = map_find(&index->pages, page_of(address));
    if (last_of_page != NULL && index->spans[*last_of_page].start <= address)
        return &index->spans[*last_of_page];
    size_t low = 0, high = index->span_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->spans[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &index->spans[low - 1] : NULL;
}

uint32_t object_index_find_before(const struct object_index *index, uint64_t address, uint64_t *distance) {
    const struct object_span *span = span_before(index, address);
    if (span == NULL)
        return HEAP_NO_OBJECT;
    uint16_t offset = page_of(address) == page_of(span->start) ? (uint16_t)address : UINT16_MAX;
    uint32_t object = span->first;
    for (uint32_t left = span->count; left > 1; left -= left / 2) /* a binary search with no branch to mispredict */
        object += index->offsets[object + left / 2] <= offset ? left / 2 : 0;
    *distance = address - address_of(index, span, object);
    return object;
}

uint32_t object_index_find(const struct object_index *index, uint64_t address) {
    uint64_t distance = 0;
    uint32_t object = object_index_find_before(index, address, &distance);
    return distance == 0 ? object : HEAP_NO_OBJECT;
}

void object_index_free(struct object_index *index) {
    free(index->offsets);
    free(index->spans);
    map_free(&index->pages);
    *index = (struct object_index){0};
}
