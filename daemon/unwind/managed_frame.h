/* Reads how a managed method lays out its frame from its x86-64 code. The runtime's own tables lie in memory that we
 * may not be allowed to read, but its compilers write prologs and epilogs from a handful of instructions. */
#ifndef DOTPROF_UNWIND_MANAGED_FRAME_H
#define DOTPROF_UNWIND_MANAGED_FRAME_H

#include "daemon/unwind/rule.h"

#include <stddef.h>

/* The row that holds `offset`, which is below `size`. Its start counts from the method's. */
struct rule_row managed_frame_row(const uint8_t *code, size_t size, size_t offset, bool is_osr);

#endif
