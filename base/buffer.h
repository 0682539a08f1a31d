/* Memory that grows: a byte buffer, and room in any array. */
#ifndef DOTPROF_BASE_BUFFER_H
#define DOTPROF_BASE_BUFFER_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is an empty buffer. A failed allocation sets `failed`, which stays set and turns later appends into
 * nothing: write it all, then check once. */
struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Makes room for `more` bytes after `size` and returns their start, or NULL. The caller adds what it used to `size`. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t more);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The content with a NUL after it, borrowed until the next change; "" if the buffer has failed. */
const char *buffer_text(struct buffer *buffer);

/* Leaves an empty buffer. */
void buffer_free(struct buffer *buffer);

/* Grows the array that `*items` points to until it holds `needed` items. On failure it is unchanged. */
bool array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);
#define ARRAY_RESERVE(items, capacity, needed) \
    ((needed) <= (capacity) || array_reserve(&(items), &(capacity), (needed), sizeof(__typeof__(*(items)))))

#endif
