/* Takes apart the x86-64 instructions that compilers write for any processor: none of VEX or EVEX. */
#ifndef DOTPROF_UNWIND_X64_INSTRUCTION_H
#define DOTPROF_UNWIND_X64_INSTRUCTION_H

#include "base/cursor.h"

enum { X64_TWO_BYTES = 0x100, X64_THREE_BYTES = 0x200, X64_NO_REGISTER = -1 };

/* Registers are as instructions number them. */
struct x64_instruction {
    unsigned opcode; /* its last byte, with one of the marks above */
    bool is_wide;
    int in_opcode; /* the register that the opcode's low bits would name */
    int reg;       /* the operand byte's, whose low three bits can be part of the opcode */
    int direct;    /* its other operand, if that is a register */
    int base;      /* or else that operand's base, if it has no index */
    int32_t displacement;
    int64_t immediate;
};

/* False for bytes that are not understood. */
bool x64_instruction_take(struct cursor *code, struct x64_instruction *instruction);

#endif
