/* Reads from arm64 machine code where a return address is: in the link register, or in the frame record, which is the
 * pair of the caller's frame pointer and that address. */
#ifndef DOTPROF_UNWIND_ARM64_FRAME_H
#define DOTPROF_UNWIND_ARM64_FRAME_H

#include "daemon/unwind/rule.h"

#include <stddef.h>

/* The row of a managed method that holds `offset`, which is below `size`. Its start counts from the method's. */
struct rule_row arm64_method_row(const uint8_t *bytes, size_t size, size_t offset);

#endif
