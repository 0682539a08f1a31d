/* The rule for x86-64 code that has neither unwind tables nor frame pointers, as musl has not. It follows the code
 * from an address to a return, and counts what that does to the stack pointer. */
#ifndef DOTPROF_UNWIND_BARE_FRAME_H
#define DOTPROF_UNWIND_BARE_FRAME_H

#include "daemon/unwind/rule.h"

#include <stddef.h>

/* `offset` is that of an instruction, or of the last byte of a call. RULE_UNKNOWN if no way leads from there to a
 * return. */
struct unwind_rule bare_frame_rule(const uint8_t *code, size_t size, size_t offset);

#endif
