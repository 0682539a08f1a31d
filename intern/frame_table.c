#include "intern/frame_table.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

void frame_table_init(struct frame_table *table, size_t limit) {
    *table = (struct frame_table){.limit = limit, .count = 1};
}

static uint32_t add_frame(struct frame_table *table, uint32_t hash, const char *name, const char *module) {
    if (frame_table_bytes(table) + strlen(name) + strlen(module) > table->limit ||
        !ARRAY_RESERVE(table->frames, table->capacity, table->count))
        return FRAME_OVERFLOW;
    struct frame frame = {arena_copy_text(&table->text, name), arena_copy_text(&table->text, module)};
    if (frame.name == NULL || frame.module == NULL || !hash_index_add(&table->index, hash, table->count))
        return FRAME_OVERFLOW;
    table->frames[table->count - 1] = frame;
    return table->count++;
}

uint32_t frame_table_intern(struct frame_table *table, const char *name, const char *module) {
    if (module == NULL)
        module = "";
    if (strcmp(name, frame_table_get(table, FRAME_OVERFLOW).name) == 0)
        return FRAME_OVERFLOW;
    uint32_t hash = (uint32_t)XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(module, strlen(module)));
    size_t step = 0;
    for (uint32_t id; (id = hash_index_next(&table->index, hash, &step)) != 0;) {
        struct frame frame = frame_table_get(table, id);
        if (strcmp(frame.name, name) == 0 && strcmp(frame.module, module) == 0)
            return id;
    }
    return add_frame(table, hash, name, module);
}

size_t frame_table_bytes(const struct frame_table *table) {
    return table->capacity * sizeof *table->frames + hash_index_bytes(&table->index) + table->text.bytes;
}

void frame_table_reset(struct frame_table *table) {
    free(table->frames);
    hash_index_free(&table->index);
    arena_free(&table->text);
    frame_table_init(table, table->limit);
}
