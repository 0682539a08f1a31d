/* The numbers and hash tables that ReadyToRun images and Native AOT programs share. No I/O. */
#ifndef DOTPROF_SYMBOLS_NATIVE_FORMAT_H
#define DOTPROF_SYMBOLS_NATIVE_FORMAT_H

#include "base/cursor.h"

uint32_t native_format_number(struct cursor *cursor);

/* The entries of a hash table that have not yet been given. */
struct native_entries {
    struct cursor table;
    struct cursor left; /* it has failed if the table is damaged */
};

struct native_entries native_format_entries(struct cursor table);

/* `data` runs from the entry's to the table's end. False after the last. */
bool native_format_next(struct native_entries *entries, struct cursor *data);

#endif
