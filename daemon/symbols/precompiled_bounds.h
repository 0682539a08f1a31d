/* Decodes the IL map that a ReadyToRun image keeps for each body. No I/O. */
#ifndef DOTPROF_SYMBOLS_PRECOMPILED_BOUNDS_H
#define DOTPROF_SYMBOLS_PRECOMPILED_BOUNDS_H

#include "daemon/symbols/il_map.h"

/* Returns how many entries it wrote: none if the data is damaged, or the image's `format` is too new. */
size_t precompiled_bounds_decode(struct cursor debug_info, uint32_t format,
                                 struct il_entry entries[IL_MAP_MAX_ENTRIES]);

#endif
