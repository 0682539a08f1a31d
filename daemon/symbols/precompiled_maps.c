#include "daemon/symbols/precompiled_maps.h"

#include "base/macros.h"
#include "daemon/symbols/precompiled_bounds.h"
#include "daemon/symbols/ready_to_run.h"

#include <stdlib.h>

enum { PAGE_BYTES = 4096, MAX_INSTANCES = 1024 };

/* Bodies can share their debug information, so the image's size does not bound the work. */
enum { MAX_DECODED_ENTRIES = 1 << 23 };

struct mapped_body {
    uint32_t method_row;
    uint32_t rva;
    uint32_t size;
    uint32_t map_offset;
    uint32_t map_size;
};

size_t precompiled_maps_bytes(const struct precompiled_maps *maps) {
    return (maps->capacity + maps->count) * sizeof *maps->bodies + maps->packed.capacity;
}

static void read_bodies(struct precompiled_maps *maps, struct ready_to_run *image, struct il_entry *entries,
                        size_t limit_bytes) {
    struct precompiled_body body;
    size_t work = 0;
    for (uint32_t position = 0; work < MAX_DECODED_ENTRIES && precompiled_maps_bytes(maps) < limit_bytes / 2 &&
                                ready_to_run_next_body(image, &position, &body);) {
        size_t count = precompiled_bounds_decode(body.debug_info, body.format, entries);
        size_t offset = maps->packed.size;
        work += count > 0 ? count : IL_MAP_MAX_ENTRIES / 64; /* one that fails may have got far */
        il_map_pack(entries, count, body.size, &maps->packed);
        if (maps->packed.failed || !ARRAY_RESERVE(maps->bodies, maps->capacity, maps->count + 1))
            return;
        maps->bodies[maps->count++] = (struct mapped_body){body.method_row, body.rva, body.size, (uint32_t)offset,
                                                           (uint32_t)(maps->packed.size - offset)};
    }
}

static int compare_rows(const void *left, const void *right) {
    const struct mapped_body *a = left, *b = right;
    return (a->method_row > b->method_row) - (a->method_row < b->method_row);
}

/* Closes the image, which may be NULL. */
static void read_image(struct precompiled_maps *maps, struct ready_to_run *image, size_t limit_bytes) {
    struct il_entry *entries = image != NULL ? calloc(IL_MAP_MAX_ENTRIES, sizeof *entries) : NULL;
    if (entries != NULL)
        read_bodies(maps, image, entries, limit_bytes);
    free(entries);
    ready_to_run_close(image);
    maps->by_row = maps->count > 0 ? calloc(maps->count, sizeof *maps->by_row) : NULL;
    if (maps->by_row == NULL) {
        precompiled_maps_free(maps);
        return;
    }
    memcpy(maps->by_row, maps->bodies, maps->count * sizeof *maps->by_row);
    qsort(maps->by_row, maps->count, sizeof *maps->by_row, compare_rows);
}

void precompiled_maps_read(struct precompiled_maps *maps, int fd, uint64_t base, size_t limit_bytes) {
    *maps = (struct precompiled_maps){0};
    read_image(maps, pe_file_open(&maps->file, fd, base) ? ready_to_run_open_at(fd, base) : NULL, limit_bytes);
}

void precompiled_maps_read_component(struct precompiled_maps *maps, struct file_part composite,
                                     struct file_part assembly, size_t limit_bytes) {
    *maps = (struct precompiled_maps){0};
    bool is_open = pe_file_open(&maps->file, composite.fd, composite.offset);
    read_image(maps, is_open ? ready_to_run_open_component(composite, assembly) : NULL, limit_bytes);
}

void precompiled_maps_free(struct precompiled_maps *maps) {
    free(maps->bodies);
    free(maps->by_row);
    buffer_free(&maps->packed);
    *maps = (struct precompiled_maps){0};
}

static struct il_span span_in(const struct precompiled_maps *maps, const struct mapped_body *body, uint32_t offset) {
    return body->map_size > 0 ? il_map_find(cursor_over(maps->packed.bytes + body->map_offset, body->map_size), offset)
                              : IL_WHOLE_METHOD;
}

static int compare_to_body(const void *key, const void *item) {
    uint32_t rva = *(const uint32_t *)key;
    const struct mapped_body *body = item;
    return rva < body->rva ? -1 : rva - body->rva >= body->size;
}

uint32_t precompiled_maps_at(const struct precompiled_maps *maps, uint64_t file_offset, struct il_span *span) {
    uint32_t rva = pe_file_rva(&maps->file, file_offset);
    const struct mapped_body *body =
        maps->count > 0 ? bsearch(&rva, maps->bodies, maps->count, sizeof *body, compare_to_body) : NULL;
    if (body == NULL)
        return 0;
    *span = span_in(maps, body, rva - body->rva);
    return body->method_row;
}

static size_t first_of_row(const struct precompiled_maps *maps, uint32_t method_row) {
    size_t low = 0;
    for (size_t high = maps->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (maps->by_row[middle].method_row < method_row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* No event says where the image lies. A generic method's bodies differ in size, or else in their place on a page. */
struct il_span precompiled_maps_find(const struct precompiled_maps *maps, uint32_t method_row, uint64_t start,
                                     uint32_t size, uint32_t native_offset) {
    const struct mapped_body *best = NULL;
    int best_fit = 0;
    size_t first = first_of_row(maps, method_row);
    for (size_t i = first; i < MIN(maps->count, first + MAX_INSTANCES) && maps->by_row[i].method_row == method_row;
         i++) {
        const struct mapped_body *body = &maps->by_row[i];
        int fit = body->size == size ? 1 + ((start - maps->file.base - body->rva) % PAGE_BYTES == 0) : 0;
        if (fit >= best_fit)
            best = fit > best_fit ? body : NULL;
        best_fit = MAX(best_fit, fit);
    }
    return best != NULL ? span_in(maps, best, native_offset) : IL_WHOLE_METHOD;
}
