/* Bounds-checked reading of packed little-endian bytes. A read past the end yields zeros and sets `failed`, which
 * stays set: read a whole structure, then check once. */
#ifndef DOTPROF_BASE_CURSOR_H
#define DOTPROF_BASE_CURSOR_H

#include "base/text.h"
#include "base/text_decoder.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied as they lie in the stream");

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size) {
    const uint8_t *start = bytes != NULL ? bytes : (const void *)"";
    return (struct cursor){.at = start, .end = start + size};
}

static inline size_t cursor_left(const struct cursor *cursor) {
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor) {
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Borrows the next `size` bytes; NULL if there are fewer. */
static inline const uint8_t *cursor_take(struct cursor *cursor, size_t size) {
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *bytes = cursor->at;
    cursor->at += size;
    return bytes;
}

/* The same as a cursor, which is empty if there are fewer. */
static inline struct cursor cursor_part(struct cursor *cursor, size_t size) {
    const uint8_t *bytes = cursor_take(cursor, size);
    return cursor_over(bytes, bytes != NULL ? size : 0);
}

static inline void cursor_skip(struct cursor *cursor, size_t size) {
    (void)cursor_take(cursor, size);
}

static inline void cursor_copy(struct cursor *cursor, void *value, size_t size) {
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes != NULL)
        memcpy(value, bytes, size);
    else
        memset(value, 0, size);
}

#define CURSOR_READER(name, type)                    \
    static inline type name(struct cursor *cursor) { \
        type value;                                  \
        cursor_copy(cursor, &value, sizeof value);   \
        return value;                                \
    }
CURSOR_READER(cursor_u8, uint8_t)
CURSOR_READER(cursor_u16, uint16_t)
CURSOR_READER(cursor_u32, uint32_t)
CURSOR_READER(cursor_u64, uint64_t)
CURSOR_READER(cursor_i64, int64_t)
CURSOR_READER(cursor_f32, float)
CURSOR_READER(cursor_f64, double)
#undef CURSOR_READER

/* An address of the target, which is 4 or 8 bytes wide. */
static inline uint64_t cursor_pointer(struct cursor *cursor, size_t pointer_size) {
    return pointer_size == 4 ? cursor_u32(cursor) : cursor_u64(cursor);
}

/* Unsigned LEB128, of 10 bytes at most. */
static inline uint64_t cursor_varint(struct cursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* Borrows UTF-16 text that ends in a NUL unit, and steps over the NUL. */
struct utf16 cursor_utf16(struct cursor *cursor);

#endif
