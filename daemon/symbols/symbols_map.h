/* The native loader's side of a symbol table. */
#ifndef DOTPROF_SYMBOLS_SYMBOLS_MAP_H
#define DOTPROF_SYMBOLS_SYMBOLS_MAP_H

#include "daemon/symbols/code_ranges.h"
#include "daemon/symbols/memory_map.h"

struct symbols;

enum { SYMBOLS_WANTED_ADDRESSES = 2048 };

/* Borrowed until the next symbols_set_map. Libraries that look-ups have hit are LIBRARY_WANTED. */
const struct memory_map *symbols_map(const struct symbols *symbols);

bool symbols_map_is_wanted(const struct symbols *symbols, int64_t now_ns); /* INT64_MAX: without delay */
bool symbols_file_is_wanted(const struct symbols *symbols);

/* Hands over the addresses in assemblies and stubs that look-ups have found no name for, sorted, and returns how many.
 */
size_t symbols_take_wanted(struct symbols *symbols, uint64_t addresses[SYMBOLS_WANTED_ADDRESSES]);

/* Copies what the code says of those addresses. Call it after setting the map. */
void symbols_add_ranges(struct symbols *symbols, const struct code_ranges *ranges);

/* Takes over the content of `map`, which was read at `time_ns`, and keeps the symbols of libraries still in place. */
void symbols_set_map(struct symbols *symbols, struct memory_map *map, int64_t time_ns);

/* The map could not be read at `time_ns`: the last one stays, and its answers are final. */
void symbols_keep_map(struct symbols *symbols, int64_t time_ns);

#endif
