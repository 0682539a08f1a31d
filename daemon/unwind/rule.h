/* How to get from a frame to its caller's. */
#ifndef DOTPROF_UNWIND_RULE_H
#define DOTPROF_UNWIND_RULE_H

#include <stdbool.h>
#include <stdint.h>

/* As DWARF numbers those of x86-64. Of arm64's, only these four are kept. */
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_IP = 16, REGISTER_LINK, REGISTER_COUNT };

enum { WORD = 8 };

/* The CFA is the stack pointer that the caller had before its call. On x86-64 the return address lies just below it.
 * The kinds for arm64 alone give no CFA. */
enum rule_kind {
    RULE_UNKNOWN,  /* the code could not be read, or its library says nothing of it */
    RULE_OFFSET,   /* CFA = base + cfa_offset */
    RULE_INDIRECT, /* CFA = *(base + cfa_offset) + addend */
    RULE_SIGNAL,   /* the kernel has saved the interrupted registers at the stack pointer */
    RULE_STUB,     /* code that only jumps on, and has no frame */
    RULE_RECORD,   /* arm64: the caller's frame pointer and the return address lie at the frame pointer */
    RULE_LINK,     /* arm64: they are in their registers */
    RULE_ROOT,     /* where a thread starts */
};

struct unwind_rule {
    uint8_t kind;
    uint8_t base; /* a register */
    int32_t cfa_offset;
    int32_t fp_offset; /* from the CFA to the caller's frame pointer; 0 while that is still in its register */
    int32_t addend;
    int32_t frame_bytes; /* of a managed method: from its stack pointer to the CFA */
    int32_t link_offset; /* arm64: as fp_offset, for the return address */
};

/* A stretch of code with one rule. */
struct rule_row {
    uint64_t start; /* an index's key */
    uint32_t size;
    uint32_t owner; /* tells the code that was read from later code at the same address */
    struct unwind_rule rule;
};

#endif
