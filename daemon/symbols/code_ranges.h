/* What the code itself has told about addresses that no event names: precompiled functions, and stubs. */
#ifndef DOTPROF_SYMBOLS_CODE_RANGES_H
#define DOTPROF_SYMBOLS_CODE_RANGES_H

#include "daemon/symbols/address_index.h"

enum code_kind {
    CODE_FUNCTION,
    CODE_STUB,
    CODE_UNREADABLE,
};

struct code_range {
    uint64_t start; /* the index's key */
    uint32_t size;
    enum code_kind kind;
    const char *name; /* "" if it is not known */
};

/* All zeros is empty. */
struct code_ranges {
    struct address_index index;
    size_t range_bytes;
};

/* A range that holds `address`, or NULL. */
const struct code_range *code_ranges_find(const struct code_ranges *ranges, uint64_t address);

/* Copies it, over the ranges that start inside it. Without memory it is left out, and so is asked for again. */
void code_ranges_add(struct code_ranges *ranges, struct code_range range);

/* Copies the ranges of `from`. */
void code_ranges_add_all(struct code_ranges *ranges, const struct code_ranges *from);

size_t code_ranges_bytes(const struct code_ranges *ranges);

/* Leaves it empty. */
void code_ranges_free(struct code_ranges *ranges);

#endif
