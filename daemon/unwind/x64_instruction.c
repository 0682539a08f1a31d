#include "daemon/unwind/x64_instruction.h"

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, MAX_PREFIXES = 14 };

/* What follows each opcode. m: an operand byte; b, w, d: an immediate of 1, 2 or 4 bytes; z: of 4, or 2 after a prefix;
 * v: of 8 too; B, Z: an operand byte and then b or z; t, T: the same for `test` alone; p: it is a prefix; !: unknown.
 */
static const char ONE_BYTE[] = "mmmmbz!!mmmmbz!!mmmmbz!!mmmmbz!!mmmmbzp!mmmmbzp!mmmmbzp!mmmmbzp!"
                               "!!!!!!!!!!!!!!!!................!!!mppppzZbB....bbbbbbbbbbbbbbbb"
                               "BZ!Bmmmmmmmmmmmm..........!.....!!!!....bz......bbbbbbbbvvvvvvvv"
                               "BBw.!!BZ!.!!.b!!mmmm!!!.mmmmmmmmbbbb!!!!dd!b!!!!p!pp..tT......mm";
static const char TWO_BYTES[] = "mm!!!.!!!!!.!m!!mmmmmmmmmmmmmmmm!!!!!!!!mmmmmmmm!.!!!!!!m!B!!!!!"
                                "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmBBBBmmm.!!!!mmmm"
                                "ddddddddddddddddmmmmmmmmmmmmmmmm!!.mBm!!!!!mBmmmmm!m!!mmm!Bmmmmm"
                                "mmBmBBBm........mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm!";
_Static_assert(sizeof ONE_BYTE == 257 && sizeof TWO_BYTES == 257, "one letter for each byte");

static int64_t take_signed(struct cursor *code, size_t bytes) {
    uint64_t number = 0;
    cursor_copy(code, &number, bytes);
    uint64_t sign = bytes > 0 ? UINT64_C(1) << (8 * bytes - 1) : 0;
    return (int64_t)((number ^ sign) - sign);
}

static void take_operands(struct cursor *code, unsigned rex, struct x64_instruction *instruction) {
    unsigned operands = cursor_u8(code);
    unsigned mode = operands >> 6;
    unsigned other = operands & 7;
    int high = (rex & REX_B) != 0 ? 8 : 0;
    instruction->reg = (int)(operands >> 3 & 7) + ((rex & REX_R) != 0 ? 8 : 0);
    if (mode == 3) {
        instruction->direct = (int)other + high;
        return;
    }
    bool has_index = false;
    if (other == 4) {
        unsigned scaled = cursor_u8(code);
        has_index = (scaled >> 3 & 7) != 4 || (rex & REX_X) != 0;
        other = scaled & 7;
    }
    bool has_base = mode != 0 || other != 5;
    instruction->base = has_base && !has_index ? (int)other + high : X64_NO_REGISTER;
    instruction->displacement = (int32_t)take_signed(code, mode == 2 || !has_base ? 4 : mode);
}

static size_t immediate_bytes(char shape, const struct x64_instruction *instruction, bool is_narrow) {
    size_t full = is_narrow && !instruction->is_wide ? 2 : 4;
    bool is_test = (instruction->reg & 7) < 2;
    switch (shape) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return full;
    case 'v':
        return instruction->is_wide ? 8 : full;
    case 't':
        return is_test;
    case 'T':
        return is_test ? full : 0;
    default:
        return 0;
    }
}

bool x64_instruction_take(struct cursor *code, struct x64_instruction *instruction) {
    bool is_narrow = false;
    unsigned opcode = cursor_u8(code);
    for (int i = 0; i < MAX_PREFIXES && ONE_BYTE[opcode] == 'p'; i++, opcode = cursor_u8(code))
        is_narrow |= opcode == 0x66;
    unsigned rex = (opcode & 0xf0) == 0x40 ? opcode : 0;
    opcode = rex != 0 ? cursor_u8(code) : opcode;
    char shape = ONE_BYTE[opcode];
    if (opcode == 0x0f) {
        opcode = cursor_u8(code);
        shape = TWO_BYTES[opcode];
        opcode = opcode == 0x38 || opcode == 0x3a ? X64_THREE_BYTES | cursor_u8(code) : X64_TWO_BYTES | opcode;
    }
    *instruction =
        (struct x64_instruction){opcode,          (rex & REX_W) != 0, (int)(opcode & 7) + ((rex & REX_B) != 0 ? 8 : 0),
                                 X64_NO_REGISTER, X64_NO_REGISTER,    .base = X64_NO_REGISTER};
    if (strchr("mBZtT", shape) != NULL)
        take_operands(code, rex, instruction);
    instruction->immediate = take_signed(code, immediate_bytes(shape, instruction, is_narrow));
    return shape != '!' && shape != 'p' && !code->failed;
}
