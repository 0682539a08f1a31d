#include "daemon/unwind/arm64_frame.h"

#include "base/macros.h"

#include <string.h>

enum { INSTRUCTION = 4, MAX_PROLOG_BYTES = 64 * INSTRUCTION, MAX_EPILOG_BYTES = 32 * INSTRUCTION };

struct code {
    const uint8_t *bytes;
    size_t size;
};

typedef bool instruction_test(uint32_t instruction);

/* stp fp, lr, [sp...] */
static bool saves_record(uint32_t instruction) {
    return (instruction & 0xfe407fff) == 0xa8007bfd;
}

/* ldp fp, lr, [sp...] */
static bool restores_record(uint32_t instruction) {
    return (instruction & 0xfe407fff) == 0xa8407bfd;
}

/* ldp fp, lr, [...] */
static bool loads_record(uint32_t instruction) {
    return (instruction & 0xfe407c1f) == 0xa840781d;
}

/* add fp, sp, N */
static bool sets_frame_pointer(uint32_t instruction) {
    return (instruction & 0xff8003ff) == 0x910003fd;
}

/* bl, blr */
static bool calls(uint32_t instruction) {
    return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfee00000) == 0xd6200000;
}

/* b, br, ret */
static bool leaves(uint32_t instruction) {
    return (instruction & 0xfc000000) == 0x14000000 || (instruction & 0xfea00000) == 0xd6000000;
}

/* The offset of the first such instruction from `start` on; the code's size if there is none. */
static size_t find(struct code code, size_t start, instruction_test *is_wanted) {
    for (size_t at = start; at + INSTRUCTION <= code.size; at += INSTRUCTION) {
        uint32_t instruction;
        memcpy(&instruction, code.bytes + at, sizeof instruction);
        if (is_wanted(instruction))
            return at;
    }
    return code.size;
}

static struct code up_to(struct code code, size_t end) {
    return (struct code){code.bytes, MIN(code.size, end)};
}

static struct rule_row row_of(size_t start, size_t end, enum rule_kind kind) {
    return (struct rule_row){start, (uint32_t)(end - start), .rule.kind = (uint8_t)kind};
}

/* Exception handlers follow the method, and each saves a record of its own. But they run with the method's frame
 * pointer from their first instruction to their last, so their epilogs change nothing. */
static struct rule_row row_in_body(struct code code, size_t start, size_t offset) {
    struct code method = up_to(code, find(code, start, saves_record));
    for (size_t restore; (restore = find(method, start, restores_record)) < method.size;) {
        size_t epilog = restore + INSTRUCTION;
        if (offset < epilog)
            return row_of(start, epilog, RULE_RECORD);
        struct code reach = up_to(method, epilog + MAX_EPILOG_BYTES);
        size_t exit = find(reach, epilog, leaves);
        if (exit == reach.size || find(up_to(reach, exit), epilog, calls) < exit)
            return row_of(epilog, code.size, RULE_UNKNOWN);
        start = exit + INSTRUCTION;
        if (offset < start)
            return row_of(epilog, start, RULE_LINK);
    }
    return row_of(start, code.size, RULE_RECORD);
}

/* From .NET 11 on, an OSR method is entered with its tier-0 frame's pointer, and first loads that frame's record. */
static struct rule_row row_in_prolog(struct code prolog, size_t offset) {
    size_t load = find(prolog, 0, loads_record);
    size_t start = load < prolog.size ? load + INSTRUCTION : 0;
    return offset < start ? row_of(0, start, RULE_RECORD) : row_of(start, prolog.size, RULE_LINK);
}

struct rule_row arm64_method_row(const uint8_t *bytes, size_t size, size_t offset) {
    struct code code = {bytes, size};
    size_t first_call = find(code, 0, calls);
    size_t save = find(code, 0, saves_record);
    if (save == size)
        return row_of(0, size, first_call == size ? RULE_LINK : RULE_UNKNOWN);
    struct code prolog = up_to(code, MIN(first_call, MAX_PROLOG_BYTES));
    size_t set = find(prolog, save, sets_frame_pointer);
    if (set == prolog.size)
        return row_of(0, size, RULE_UNKNOWN);
    size_t body = set + INSTRUCTION;
    return offset < body ? row_in_prolog(up_to(code, body), offset) : row_in_body(code, body, offset);
}
