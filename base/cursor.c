#include "base/cursor.h"

/* Steps over whole words of four units that hold no NUL. Every allocation event has a type name to cross. */
static const uint8_t *skip_words_without_nul(const uint8_t *at, const uint8_t *end) {
    for (uint64_t word; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        if (((word - UINT64_C(0x0001000100010001)) & ~word & UINT64_C(0x8000800080008000)) != 0)
            break;
    }
    return at;
}

struct utf16 cursor_utf16(struct cursor *cursor) {
    const uint8_t *start = cursor->at;
    for (const uint8_t *at = skip_words_without_nul(start, cursor->end); cursor->end - at >= 2; at += 2) {
        if (at[0] == 0 && at[1] == 0) {
            cursor->at = at + 2;
            return (struct utf16){.bytes = start, .units = (size_t)(at - start) / 2};
        }
    }
    cursor_fail(cursor);
    return (struct utf16){.bytes = start};
}
