/* The rules of arm64's vDSO, which has no .eh_frame. */
#ifndef DOTPROF_UNWIND_ARM64_VDSO_H
#define DOTPROF_UNWIND_ARM64_VDSO_H

#include "daemon/unwind/rule.h"

#include <libelf.h>

/* The row that holds a byte of the image. Only its leaves and the return from a signal are known. */
struct rule_row arm64_vdso_row(Elf *elf, uint64_t offset);

#endif
