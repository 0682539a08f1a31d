/* What has been read from assemblies' files about the addresses that were asked for. */
#ifndef DOTPROF_SYMBOLS_PRECOMPILED_H
#define DOTPROF_SYMBOLS_PRECOMPILED_H

#include "daemon/symbols/address_index.h"

/* Names of ranges that are no function. */
#define PRECOMPILED_STUB "[stub]"
#define PRECOMPILED_UNREADABLE "[unreadable]"

struct precompiled_range {
    uint64_t start; /* the index's key */
    uint32_t size;
    char name[]; /* "" for a function that the file does not name */
};

/* All zeros is empty. */
struct precompiled {
    struct address_index ranges;
    size_t range_bytes;
};

/* A range that holds `address`, or NULL. */
const struct precompiled_range *precompiled_find(const struct precompiled *code, uint64_t address);

/* Does nothing if the start is already in a range. False if out of memory. */
bool precompiled_add(struct precompiled *code, uint64_t start, uint32_t size, const char *name);

/* Copies the ranges of `from`. False if out of memory. */
bool precompiled_add_all(struct precompiled *code, const struct precompiled *from);

size_t precompiled_bytes(const struct precompiled *code);

/* Leaves it empty. */
void precompiled_free(struct precompiled *code);

#endif
