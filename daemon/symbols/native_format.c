#include "daemon/symbols/native_format.h"

#include "base/macros.h"

/* The count of low bits that are set gives the count of further bytes. */
uint32_t native_format_number(struct cursor *cursor) {
    uint32_t first = cursor_u8(cursor);
    unsigned more = (unsigned)__builtin_ctz(~first);
    if (more >= 4)
        return cursor_u32(cursor);
    uint32_t rest = 0;
    cursor_copy(cursor, &rest, more);
    return (first | rest << 8) >> (more + 1);
}

static int64_t take_signed_number(struct cursor *cursor) {
    const uint8_t *start = cursor->at;
    uint32_t number = native_format_number(cursor);
    unsigned bits = (unsigned)CLAMP(7 * (cursor->at - start), 1, 32);
    return (int64_t)number - (number >> (bits - 1) != 0 ? INT64_C(1) << bits : 0);
}

/* The buckets' offsets come first. Their entries lie end to end. */
struct native_entries native_format_entries(struct cursor table) {
    struct cursor offsets = table;
    uint8_t header = cursor_u8(&offsets);
    size_t offset_bytes = (size_t)1 << MIN(header & 3, 2);
    struct cursor left = offsets;
    uint32_t first = 0;
    uint32_t end = 0;
    cursor_copy(&offsets, &first, offset_bytes);
    cursor_skip(&offsets, (((size_t)1 << MIN(header >> 2, 31)) - 1) * offset_bytes);
    cursor_copy(&offsets, &end, offset_bytes);
    if (offsets.failed || end > cursor_left(&left))
        cursor_fail(&left);
    else
        left.end = left.at + end;
    cursor_skip(&left, first);
    return (struct native_entries){table, left};
}

/* An entry is a byte of its hash, and the distance to its data. */
bool native_format_next(struct native_entries *entries, struct cursor *data) {
    if (cursor_left(&entries->left) == 0)
        return false;
    cursor_skip(&entries->left, 1);
    int64_t offset = entries->left.at - entries->table.at;
    offset += take_signed_number(&entries->left);
    *data = entries->table;
    cursor_skip(data, (size_t)offset);
    if (data->failed)
        cursor_fail(&entries->left);
    return !entries->left.failed;
}
