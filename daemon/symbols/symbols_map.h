/* The native loader's side of a symbol table. */
#ifndef DOTPROF_SYMBOLS_SYMBOLS_MAP_H
#define DOTPROF_SYMBOLS_SYMBOLS_MAP_H

#include "daemon/symbols/memory_map.h"

/* Borrowed until the next symbols_set_map. Libraries that look-ups have hit are LIBRARY_WANTED. */
const struct memory_map *symbols_map(const struct symbols *symbols);

bool symbols_map_is_wanted(const struct symbols *symbols, int64_t now_ns);

/* Takes over the content of `map`, which was read at `time_ns`, and keeps the symbols of libraries still in place. */
void symbols_set_map(struct symbols *symbols, struct memory_map *map, int64_t time_ns);

/* The map could not be read at `time_ns`: the last one stays, and its answers are final. */
void symbols_keep_map(struct symbols *symbols, int64_t time_ns);

#endif
