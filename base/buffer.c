#include "base/buffer.h"

#include "base/macros.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CAPACITY = 8 };

bool array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity)
        return true;
    size_t grown = MAX(MAX(needed, 2 * *capacity), SMALLEST_CAPACITY);
    if (grown > PTRDIFF_MAX / item_size)
        return false;
    void *array;
    memcpy(&array, items, sizeof array);
    array = realloc(array, grown * item_size);
    if (array == NULL)
        return false;
    memcpy(items, &array, sizeof array);
    *capacity = grown;
    return true;
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t more) {
    if (buffer->failed || more > PTRDIFF_MAX ||
        !ARRAY_RESERVE(buffer->bytes, buffer->capacity, MAX(buffer->size + more, 1))) {
        buffer->failed = true;
        return NULL;
    }
    return buffer->bytes + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size) {
    uint8_t *end = size > 0 ? buffer_reserve(buffer, size) : NULL;
    if (end == NULL)
        return;
    memcpy(end, bytes, size);
    buffer->size += size;
}

void buffer_append_text(struct buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    for (size_t room = 64; buffer_reserve(buffer, room) != NULL;) {
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)buffer->bytes + buffer->size, room, format, arguments);
        va_end(arguments);
        if (length < 0) {
            buffer->failed = true;
        } else if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

const char *buffer_text(struct buffer *buffer) {
    uint8_t *end = buffer_reserve(buffer, 1);
    if (end == NULL)
        return "";
    *end = '\0';
    return (const char *)buffer->bytes;
}

void buffer_free(struct buffer *buffer) {
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
