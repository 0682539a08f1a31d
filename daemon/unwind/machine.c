#include "daemon/unwind/machine.h"

#include "daemon/unwind/arm64_frame.h"
#include "daemon/unwind/arm64_vdso.h"
#include "daemon/unwind/bare_frame.h"
#include "daemon/unwind/managed_frame.h"

/* The stack pointer of a signal's frame is at its ucontext_t. */
const struct machine MACHINE_X64 = {
    .osr_is_called = true,
    .by_frame_pointer = {RULE_OFFSET, REGISTER_FP, .cfa_offset = 2 * WORD, .fp_offset = -2 * WORD},
    .signal = {.fp = 120, .sp = 160, .ip = 168},
    .method_row = managed_frame_row,
    .bare_rule = bare_frame_rule,
};

/* An OSR method's record leads to its true caller, so it needs no telling apart. */
static struct rule_row arm64_row(const uint8_t *code, size_t size, size_t offset, bool is_osr) {
    (void)is_osr;
    return arm64_method_row(code, size, offset);
}

/* Here a siginfo_t of 128 bytes comes before the ucontext_t. */
const struct machine MACHINE_ARM64 = {
    .has_link = true,
    .by_frame_pointer = {.kind = RULE_RECORD},
    .signal = {.fp = 544, .link = 552, .sp = 560, .ip = 568},
    .method_row = arm64_row,
    .vdso_row = arm64_vdso_row,
};
