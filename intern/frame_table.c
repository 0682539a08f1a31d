#include "intern/frame_table.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

void frame_table_init(struct frame_table *table, size_t limit) {
    *table = (struct frame_table){.limit = limit, .count = 1};
}

static uint32_t add(struct frame_table *table, uint32_t hash, struct frame frame) {
    if (!ARRAY_RESERVE(table->frames, table->capacity, table->count) ||
        !hash_index_add(&table->index, hash, table->count))
        return FRAME_OVERFLOW;
    table->frames[table->count - 1] = frame;
    return table->count++;
}

static uint32_t add_function(struct frame_table *table, uint32_t hash, const char *name, const char *module) {
    if (frame_table_bytes(table) + strlen(name) + strlen(module) > table->limit)
        return FRAME_OVERFLOW;
    struct frame frame = {arena_copy_text(&table->text, name), arena_copy_text(&table->text, module),
                          .function = table->count};
    return frame.name != NULL && frame.module != NULL ? add(table, hash, frame) : FRAME_OVERFLOW;
}

static uint32_t hash_pair(const char *first, const char *second) {
    return (uint32_t)XXH3_64bits_withSeed(first, strlen(first), XXH3_64bits(second, strlen(second)));
}

static uint32_t find_function(const struct frame_table *table, uint32_t hash, const char *name, const char *module) {
    size_t step = 0;
    for (uint32_t id; (id = hash_index_next(&table->index, hash, &step)) != 0;) {
        struct frame frame = frame_table_get(table, id);
        if (frame.function == id && strcmp(frame.name, name) == 0 && strcmp(frame.module, module) == 0)
            return id;
    }
    return FRAME_OVERFLOW;
}

uint32_t frame_table_find(const struct frame_table *table, const char *name, const char *module) {
    return find_function(table, hash_pair(name, module), name, module);
}

uint32_t frame_table_intern(struct frame_table *table, const char *name, const char *module) {
    if (module == NULL)
        module = "";
    if (strcmp(name, frame_table_get(table, FRAME_OVERFLOW).name) == 0)
        return FRAME_OVERFLOW;
    uint32_t hash = hash_pair(name, module);
    uint32_t id = find_function(table, hash, name, module);
    return id != FRAME_OVERFLOW ? id : add_function(table, hash, name, module);
}

static const struct source_file *add_file(struct frame_table *table, uint32_t hash, const struct source_file *file) {
    struct source_file *copy = frame_table_bytes(table) < table->limit ? arena_alloc(&table->text, sizeof *copy) : NULL;
    size_t count = table->file_index.count;
    if (copy == NULL || !array_reserve(&table->files, &table->file_capacity, count + 1, sizeof(void *)))
        return NULL;
    *copy = (struct source_file){arena_copy_text(&table->text, file->path), arena_copy_text(&table->text, file->link),
                                 arena_copy_text(&table->text, file->checksum)};
    if (copy->path == NULL || copy->link == NULL || copy->checksum == NULL ||
        !hash_index_add(&table->file_index, hash, (uint32_t)count + 1))
        return NULL;
    return table->files[count] = copy;
}

static const struct source_file *intern_file(struct frame_table *table, const struct source_file *file) {
    uint32_t hash = hash_pair(file->path, file->checksum);
    size_t step = 0;
    for (uint32_t id; (id = hash_index_next(&table->file_index, hash, &step)) != 0;) {
        const struct source_file *known = table->files[id - 1];
        if (strcmp(known->path, file->path) == 0 && strcmp(known->checksum, file->checksum) == 0)
            return known; /* its first link leads to the same content */
    }
    return add_file(table, hash, file);
}

void frame_table_set_text(struct frame_table *table, uint32_t location, const char *text) {
    struct source_lines *lines = &table->frames[location - 1].lines;
    if (text == NULL)
        lines->text = NULL;
    else if (lines->text == NULL && frame_table_bytes(table) + strlen(text) < table->limit / 2) /* before lines go */
        lines->text = arena_copy_text(&table->text, text);
}

static uint32_t intern_location(struct frame_table *table, uint32_t function, struct source_lines lines) {
    if (function == FRAME_OVERFLOW || lines.file == NULL || (lines.file = intern_file(table, lines.file)) == NULL)
        return function;
    const uint32_t key[] = {function, lines.first, lines.last};
    uint32_t hash = (uint32_t)XXH3_64bits_withSeed(key, sizeof key, (uintptr_t)lines.file);
    size_t step = 0;
    for (uint32_t id; (id = hash_index_next(&table->index, hash, &step)) != 0;) {
        const struct frame *known = &table->frames[id - 1];
        if (known->function == function && known->lines.file == lines.file && known->lines.first == lines.first &&
            known->lines.last == lines.last)
            return id;
    }
    struct frame location = frame_table_get(table, function);
    location.lines = (struct source_lines){lines.file, lines.first, lines.last, NULL};
    /* Lines are the first to go, so that names still fit. */
    uint32_t id = frame_table_bytes(table) < table->limit / 4 * 3 ? add(table, hash, location) : FRAME_OVERFLOW;
    return id != FRAME_OVERFLOW ? id : function;
}

uint32_t frame_table_locate(struct frame_table *table, uint32_t function, struct source_lines lines) {
    uint32_t id = intern_location(table, function, lines);
    if (id != function && lines.text != NULL)
        frame_table_set_text(table, id, lines.text);
    return id;
}

size_t frame_table_bytes(const struct frame_table *table) {
    return table->capacity * sizeof *table->frames + hash_index_bytes(&table->index) +
           table->file_capacity * sizeof(void *) + hash_index_bytes(&table->file_index) + table->text.bytes;
}

void frame_table_reset(struct frame_table *table) {
    free(table->frames);
    hash_index_free(&table->index);
    free(table->files);
    hash_index_free(&table->file_index);
    arena_free(&table->text);
    frame_table_init(table, table->limit);
}
