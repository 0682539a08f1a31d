/* What a walk must know of an architecture. Each is built everywhere, so that each can be tested anywhere. */
#ifndef DOTPROF_UNWIND_MACHINE_H
#define DOTPROF_UNWIND_MACHINE_H

#include "daemon/unwind/rule.h"

#include <libelf.h>
#include <stddef.h>

/* From the stack pointer of a RULE_SIGNAL to the interrupted registers. */
struct signal_frame {
    uint32_t fp;
    uint32_t sp;
    uint32_t ip;
    uint32_t link;
};

struct machine {
    bool has_link;      /* a call leaves its return address in REGISTER_LINK, not on the stack */
    bool osr_is_called; /* an OSR method's return address leads into its own tier-0 frame */
    struct unwind_rule by_frame_pointer;
    struct signal_frame signal;

    /* The row that holds `offset`, which is below `size`. Its start counts from the method's. */
    struct rule_row (*method_row)(const uint8_t *code, size_t size, size_t offset, bool is_osr);

    /* For a vDSO without .eh_frame; may be NULL. */
    struct rule_row (*vdso_row)(Elf *elf, uint64_t offset);

    /* For a C library without .eh_frame; may be NULL. */
    struct unwind_rule (*bare_rule)(const uint8_t *code, size_t size, size_t offset);
};

extern const struct machine MACHINE_X64;
extern const struct machine MACHINE_ARM64;

#ifdef __aarch64__
#define THIS_MACHINE MACHINE_ARM64

/* Without the signature that pointer authentication puts in its unused bits. Which those are depends on the kernel,
 * so the processor is asked. An older one takes xpaclri for a nop. */
static inline uint64_t machine_plain_address(uint64_t address) {
    __asm__("mov x30, %0; hint #7; mov %0, x30" : "+r"(address) : : "x30");
    return address;
}
#else
#define THIS_MACHINE MACHINE_X64

static inline uint64_t machine_plain_address(uint64_t address) {
    return address;
}
#endif

#endif
