#include "daemon/symbols/precompiled_bounds.h"

enum { FORMAT_WITH_BIT_FIELDS = 16, FORMAT_WITH_ASYNC = 17, NEWEST_FORMAT = 26 };
enum { IL_BIAS = 3, MAX_NIBBLES = 11, PARTS_IN_LONG_HEADER = 6 };

/* The lowest bit of each byte comes first. */
struct bit_reader {
    struct cursor cursor;
    uint64_t bits;
    unsigned count;
};

static uint32_t take_bits(struct bit_reader *reader, unsigned count) {
    for (; reader->count < count; reader->count += 8)
        reader->bits |= (uint64_t)cursor_u8(&reader->cursor) << reader->count;
    uint32_t value = (uint32_t)(reader->bits & ((UINT64_C(1) << count) - 1));
    reader->bits >>= count;
    reader->count -= count;
    return value;
}

/* Each nibble gives three bits, the highest first, and says whether more follow. */
static uint32_t take_number(struct bit_reader *reader) {
    uint32_t number = 0;
    for (int i = 0; i < MAX_NIBBLES; i++) {
        uint32_t nibble = take_bits(reader, 4);
        number = number << 3 | (nibble & 7);
        if (nibble < 8)
            return number;
    }
    cursor_fail(&reader->cursor);
    return 0;
}

static void skip_to_byte(struct bit_reader *reader) {
    (void)take_bits(reader, reader->count);
}

static void take_numbers(struct bit_reader *reader, struct il_entry *entries, size_t count) {
    uint32_t native = 0;
    for (size_t i = 0; i < count && !reader->cursor.failed; i++) {
        native += take_number(reader);
        entries[i] = (struct il_entry){native, take_number(reader) - IL_BIAS};
        (void)take_number(reader); /* flags */
    }
}

static void take_bit_fields(struct bit_reader *reader, unsigned flag_bits, struct il_entry *entries, size_t count) {
    uint32_t native_bits = take_number(reader) + 1;
    uint32_t il_bits = take_number(reader) + 1;
    if (native_bits > 32 || il_bits > 32)
        cursor_fail(&reader->cursor);
    skip_to_byte(reader);
    uint32_t native = 0;
    for (size_t i = 0; i < count && !reader->cursor.failed; i++) {
        (void)take_bits(reader, flag_bits);
        native += take_bits(reader, native_bits);
        entries[i] = (struct il_entry){native, take_bits(reader, il_bits) - IL_BIAS};
    }
}

/* It gives the size of each part, and the bounds come first. There are two parts, unless it begins with 0. */
static uint32_t take_header(struct bit_reader *reader, uint32_t format) {
    uint32_t size = take_number(reader);
    bool is_long = size == 0 && format >= FORMAT_WITH_ASYNC;
    if (is_long)
        size = take_number(reader);
    for (int part = 1; part < (is_long ? PARTS_IN_LONG_HEADER : 2); part++)
        (void)take_number(reader);
    skip_to_byte(reader);
    return size;
}

size_t precompiled_bounds_decode(struct cursor debug_info, uint32_t format,
                                 struct il_entry entries[IL_MAP_MAX_ENTRIES]) {
    struct bit_reader reader = {.cursor = debug_info};
    uint32_t size = take_header(&reader, format);
    const uint8_t *bounds = cursor_take(&reader.cursor, size);
    if (reader.cursor.failed || format > NEWEST_FORMAT)
        return 0;
    reader.cursor = cursor_over(bounds, size);
    size_t count = take_number(&reader);
    if (count > IL_MAP_MAX_ENTRIES)
        return 0;
    if (format >= FORMAT_WITH_BIT_FIELDS)
        take_bit_fields(&reader, format >= FORMAT_WITH_ASYNC ? 3 : 2, entries, count);
    else
        take_numbers(&reader, entries, count);
    return reader.cursor.failed ? 0 : count;
}
