/* Gives each distinct frame a small, dense id. A frame is a function, which is a name and a module, or a location:
 * a function with source lines. */
#ifndef DOTPROF_INTERN_FRAME_TABLE_H
#define DOTPROF_INTERN_FRAME_TABLE_H

#include "base/source_lines.h"
#include "intern/arena.h"
#include "intern/hash_index.h"

/* In every table: "[overflow]", which stands for whatever did not fit. */
enum { FRAME_OVERFLOW = 0 };

struct frame {
    const char *name;
    const char *module; /* "" if there is none */
    uint32_t function;  /* the frame's own id, unless it is a location */
    struct source_lines lines;
};

struct frame_table {
    size_t limit;         /* bytes */
    uint32_t count;       /* ids run from 0 to count - 1 */
    struct frame *frames; /* by id - 1 */
    size_t capacity;
    struct hash_index index;
    const struct source_file **files; /* each once */
    size_t file_capacity;
    struct hash_index file_index;
    struct arena text;
};

/* Allocates nothing. */
void frame_table_init(struct frame_table *table, size_t limit);

/* Copies the text; `module` may be NULL. FRAME_OVERFLOW if the frame is new and the table or memory is full. */
uint32_t frame_table_intern(struct frame_table *table, const char *name, const char *module);

/* The location in a function. It is the function itself if `lines` has no file, or the table or memory is full. */
uint32_t frame_table_locate(struct frame_table *table, uint32_t function, struct source_lines lines);

/* Copies the source text of a location that has none yet, if there is room to spare. NULL takes it away. */
void frame_table_set_text(struct frame_table *table, uint32_t location, const char *text);

/* The id of a function, or FRAME_OVERFLOW if the table lacks it. */
uint32_t frame_table_find(const struct frame_table *table, const char *name, const char *module);

/* The text lasts until the table is reset. */
static inline struct frame frame_table_get(const struct frame_table *table, uint32_t id) {
    return id == FRAME_OVERFLOW ? (struct frame){"[overflow]", .module = ""} : table->frames[id - 1];
}

size_t frame_table_bytes(const struct frame_table *table);

/* Frees everything and leaves the table as frame_table_init did. */
void frame_table_reset(struct frame_table *table);

#endif
