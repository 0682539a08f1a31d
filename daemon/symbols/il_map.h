/* Which IL each piece of a compiled body comes from, packed into about three bytes a piece. No I/O. */
#ifndef DOTPROF_SYMBOLS_IL_MAP_H
#define DOTPROF_SYMBOLS_IL_MAP_H

#include "base/buffer.h"
#include "base/cursor.h"

/* In place of an offset, as the runtime has them. */
#define IL_PROLOGUE UINT32_C(0xfffffffe)
#define IL_EPILOGUE UINT32_C(0xfffffffd)
#define IL_UNMAPPED UINT32_C(0xffffffff)

enum { IL_MAP_MAX_ENTRIES = 1 << 14 };

struct il_entry {
    uint32_t native;
    uint32_t il;
};

/* Code comes from the IL at `first`, or from any that follows it before `end`. */
struct il_span {
    uint32_t first;
    uint32_t end;
};

#define IL_WHOLE_METHOD ((struct il_span){0, UINT32_MAX})

/* Appends the map, after sorting `entries`. Appends nothing if they do not fit a body of `code_size` bytes. */
void il_map_pack(struct il_entry *entries, size_t count, uint32_t code_size, struct buffer *out);

/* IL_WHOLE_METHOD where the map, which may be empty, does not tell. */
struct il_span il_map_find(struct cursor map, uint32_t native_offset);

#endif
