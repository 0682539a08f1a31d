/* Makes a graph of a listing: addresses become numbers, and the runtime's tables of statics become roots. */
#ifndef DOTPROF_HEAP_LINKER_H
#define DOTPROF_HEAP_LINKER_H

#include "daemon/heap/listing.h"

/* Moves the listing's arrays into the table's graph, which has only names so far. Whatever it returns (0, -EPROTO,
 * -E2BIG or -ENOMEM), the listing can then only be freed. */
int heap_link(struct heap_listing *listing, struct heap_type_table *types, struct error *err);

#endif
