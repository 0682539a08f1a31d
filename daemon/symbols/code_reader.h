/* Reads what a mapping's file can tell about some of its addresses. It blocks. Every address gets a range, if only
 * a nameless one, so that it is not asked for again. `fd` is negative if the file could not be opened. */
#ifndef DOTPROF_SYMBOLS_CODE_READER_H
#define DOTPROF_SYMBOLS_CODE_READER_H

#include "daemon/symbols/code_ranges.h"
#include "daemon/symbols/memory_map.h"

/* The mapping is an assembly, or the memory file that the runtime writes its stubs to. */
void code_reader_name(const struct mapping *mapping, int fd, const uint64_t *addresses, size_t count,
                      struct code_ranges *ranges);

#endif
