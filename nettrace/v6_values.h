/* The encodings that format 6 adds. A part that is cut short fails the cursor that it was to be taken from. */
#ifndef DOTPROF_NETTRACE_V6_VALUES_H
#define DOTPROF_NETTRACE_V6_VALUES_H

#include "base/cursor.h"

/* Bytes after their count in 16 bits. */
static inline struct cursor cursor_sized_part(struct cursor *cursor) {
    return cursor_part(cursor, cursor_u16(cursor));
}

/* Bytes after their count as a varint. They are meant to be UTF-8. */
static inline struct cursor cursor_string(struct cursor *cursor) {
    return cursor_part(cursor, cursor_varint(cursor));
}

static inline int64_t cursor_signed_varint(struct cursor *cursor) {
    uint64_t value = cursor_varint(cursor);
    return (int64_t)(value >> 1 ^ -(value & 1));
}

static inline bool string_equals(struct cursor string, const char *text) {
    return cursor_left(&string) == strlen(text) && memcmp(string.at, text, strlen(text)) == 0;
}

/* Writes it as clean text, which ends at a NUL or where the room does. */
static inline void string_copy(struct cursor string, char *out, size_t size) {
    size_t length = cursor_left(&string) < size ? cursor_left(&string) : size - 1;
    memcpy(out, string.at, length);
    out[length] = '\0';
    text_clean(out);
}

#endif
