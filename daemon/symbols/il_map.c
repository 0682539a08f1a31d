#include "daemon/symbols/il_map.h"

#include "base/macros.h"

#include <stdlib.h>

enum { IL_BIAS = 3 }; /* makes the three special offsets small numbers */

static int compare_entries(const void *left, const void *right) {
    const struct il_entry *a = left, *b = right;
    return a->native != b->native ? (a->native > b->native) - (a->native < b->native)
                                  : (a->il > b->il) - (a->il < b->il);
}

static void put_varint(struct buffer *out, uint32_t value) {
    uint8_t bytes[5];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    buffer_append(out, bytes, size);
}

void il_map_pack(struct il_entry *entries, size_t count, uint32_t code_size, struct buffer *out) {
    if (count == 0 || count > IL_MAP_MAX_ENTRIES)
        return;
    qsort(entries, count, sizeof *entries, compare_entries);
    if (entries[count - 1].native > code_size)
        return;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && compare_entries(&entries[i - 1], &entries[i]) == 0)
            continue;
        put_varint(out, entries[i].native - (i > 0 ? entries[i - 1].native : 0));
        put_varint(out, entries[i].il + IL_BIAS);
    }
}

static bool take_entry(struct cursor *map, struct il_entry *entry) {
    entry->native += (uint32_t)cursor_varint(map);
    entry->il = (uint32_t)cursor_varint(map) - IL_BIAS;
    return !map->failed;
}

static bool is_offset(uint32_t il) {
    return il < IL_EPILOGUE;
}

/* The entries that begin at one place in the code. */
struct piece {
    uint32_t native;
    uint32_t lowest; /* IL_PROLOGUE or IL_UNMAPPED if it has no offset */
    uint32_t highest;
};

/* An epilogue goes on with the statement before it. */
static void extend(struct piece *piece, struct il_entry entry) {
    if (is_offset(piece->lowest) && entry.native == piece->native) {
        if (is_offset(entry.il))
            piece->highest = entry.il;
    } else if (entry.il != IL_EPILOGUE) {
        *piece = (struct piece){entry.native, entry.il, entry.il};
    }
}

/* A prologue belongs to the statement that it leads to. */
static struct piece piece_at(struct cursor map, uint32_t native_offset) {
    struct piece piece = {0, IL_UNMAPPED, IL_UNMAPPED};
    for (struct il_entry entry = {0}; take_entry(&map, &entry);) {
        if (entry.native <= native_offset || (piece.lowest == IL_PROLOGUE && is_offset(entry.il)))
            extend(&piece, entry);
        else if (piece.lowest != IL_PROLOGUE)
            break;
    }
    return piece;
}

/* The compiler leaves out statements that it has merged into others, so a piece reaches to the next IL that is listed.
 */
struct il_span il_map_find(struct cursor map, uint32_t native_offset) {
    struct piece piece = piece_at(map, native_offset);
    if (!is_offset(piece.lowest))
        return IL_WHOLE_METHOD;
    struct il_span span = {piece.lowest, UINT32_MAX};
    for (struct il_entry entry = {0}; take_entry(&map, &entry);)
        if (is_offset(entry.il) && entry.il > piece.highest)
            span.end = MIN(span.end, entry.il);
    return span;
}
