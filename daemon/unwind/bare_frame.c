/* A call that never returns is followed by any code, even another function's. So all ways are followed, those without
 * a call first, and a way through calls counts only where the calls and the return agree on the stack's alignment. */
#include "daemon/unwind/bare_frame.h"

#include "base/macros.h"
#include "daemon/symbols/stub_kind.h"
#include "daemon/unwind/x64_instruction.h"

#include <stdlib.h>

enum { RSP = 4, RBP = 5, STACK_ALIGNMENT = 16, MAX_FRAME_BYTES = 1 << 20 };
enum { MAX_WAYS = 128, MAX_STEPS = 4096, MAX_CALL_BYTES = 7 };

/* Offsets count from the stack pointer at the start or, once that has been replaced, from the frame pointer there. */
struct way {
    size_t at;
    int64_t top; /* of the stack */
    int64_t fp_slot;
    int64_t pushed_fp_slot; /* where the frame pointer of the start has been put since */
    int64_t call_top;       /* at the latest call */
    unsigned calls;
    bool is_from_fp;
    bool has_fp_slot;
    bool has_pushed_fp;
    bool has_changed_fp;
};

struct search {
    const uint8_t *code;
    size_t size;
    struct way ways[MAX_WAYS];
    size_t way_count;
    size_t targets[MAX_WAYS]; /* of the jumps that have been followed */
    size_t target_count;
};

enum outcome { GOES_ON, RETURNS, LEADS_NOWHERE };

static bool is_new_target(struct search *search, size_t target) {
    for (size_t i = 0; i < search->target_count; i++)
        if (search->targets[i] == target)
            return false;
    if (target >= search->size || search->target_count == MAX_WAYS - 1)
        return false;
    search->targets[search->target_count++] = target;
    return true;
}

static void branch(struct search *search, struct way way, int64_t distance) {
    way.at += (size_t)distance;
    if (is_new_target(search, way.at))
        search->ways[search->way_count++] = way;
}

static void push(struct way *way, bool is_fp) {
    way->top -= WORD;
    if (is_fp && !way->has_changed_fp) {
        way->has_pushed_fp = true;
        way->pushed_fp_slot = way->top;
    }
}

static void pop(struct way *way, bool is_fp) {
    if (is_fp) {
        way->has_fp_slot = !way->has_pushed_fp || way->pushed_fp_slot != way->top;
        way->has_changed_fp = way->has_fp_slot;
        way->fp_slot = way->top;
    }
    way->top += WORD;
}

static enum outcome move_to_fp(struct way *way, int64_t offset) {
    if (way->has_changed_fp)
        return LEADS_NOWHERE;
    *way = (struct way){way->at, offset, .calls = way->calls, .call_top = INT64_MAX, .is_from_fp = true};
    return GOES_ON;
}

static bool is_padding(const uint8_t *code, size_t size) {
    struct cursor next = cursor_over(code, size);
    struct x64_instruction instruction;
    return x64_instruction_take(&next, &instruction) &&
           (instruction.opcode == 0x90 || instruction.opcode == (X64_TWO_BYTES | 0x1f));
}

/* The register that an instruction of the common kinds may write. */
static int written_by(const struct x64_instruction *instruction) {
    unsigned opcode = instruction->opcode;
    bool is_comparison =
        (opcode >= 0x38 && opcode <= 0x3b) || (opcode >= 0x80 && opcode <= 0x83 && (instruction->reg & 7) == 7);
    if (is_comparison)
        return X64_NO_REGISTER;
    if ((opcode < 0x40 && (opcode & 7) == 3) || opcode == 0x8b || opcode == 0x8d || opcode == 0x63)
        return instruction->reg;
    if ((opcode < 0x40 && (opcode & 7) == 1) || opcode == 0x81 || opcode == 0x83 || opcode == 0x89 || opcode == 0xc7)
        return instruction->direct;
    return opcode >= 0xb8 && opcode <= 0xbf ? instruction->in_opcode : X64_NO_REGISTER;
}

static enum outcome write_sp(struct way *way, const struct x64_instruction *instruction) {
    unsigned opcode = instruction->opcode;
    bool is_arithmetic = opcode == 0x81 || opcode == 0x83;
    if (is_arithmetic && instruction->reg == 0)
        way->top += instruction->immediate;
    else if (is_arithmetic && instruction->reg == 5)
        way->top -= instruction->immediate;
    else if (opcode == 0x8d && instruction->base == RSP)
        way->top += instruction->displacement;
    else if (opcode == 0x8d && instruction->base == RBP)
        return move_to_fp(way, instruction->displacement);
    else if (opcode == 0x89 && instruction->reg == RBP)
        return move_to_fp(way, 0);
    else
        return LEADS_NOWHERE;
    return GOES_ON;
}

static enum outcome take_call(struct search *search, struct way *way) {
    bool is_aligned = way->call_top == INT64_MAX || (way->top - way->call_top) % STACK_ALIGNMENT == 0;
    way->call_top = way->top;
    way->calls++;
    if (is_aligned && !is_padding(search->code + way->at, search->size - way->at))
        search->ways[search->way_count++] = *way; /* in its own place, to be taken up after those with fewer calls */
    return LEADS_NOWHERE;
}

static enum outcome run_special(struct search *search, struct way *way, const struct x64_instruction *instruction) {
    unsigned opcode = instruction->opcode;
    int extension = opcode == 0xff ? instruction->reg & 7 : 0;
    if (opcode == 0xe8 || extension == 2)
        return take_call(search, way);
    if (opcode == 0xe9 || opcode == 0xeb)
        branch(search, *way, instruction->immediate);
    if (opcode == 0xe9 || opcode == 0xeb || extension == 4 || opcode == 0xf4 || opcode == 0xcc || opcode == 0xc2 ||
        opcode == (X64_TWO_BYTES | 0x0b))
        return LEADS_NOWHERE;
    if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c || extension == 6)
        push(way, false);
    else if (opcode == 0x8f || opcode == 0x9d)
        pop(way, false);
    else if (written_by(instruction) == RSP)
        return write_sp(way, instruction);
    way->has_changed_fp |= written_by(instruction) == RBP;
    return GOES_ON;
}

static enum outcome run(struct search *search, struct way *way, const struct x64_instruction *instruction) {
    unsigned opcode = instruction->opcode;
    if (opcode == 0xc3)
        return RETURNS;
    if (opcode == 0xc9 && move_to_fp(way, 0) == LEADS_NOWHERE)
        return LEADS_NOWHERE;
    if ((opcode & ~7U) == 0x50)
        push(way, instruction->in_opcode == RBP);
    else if ((opcode & ~7U) == 0x58 || opcode == 0xc9)
        pop(way, opcode == 0xc9 || instruction->in_opcode == RBP);
    else if ((opcode & ~15U) == 0x70 || (opcode & ~15U) == (X64_TWO_BYTES | 0x80))
        branch(search, *way, instruction->immediate);
    else
        return run_special(search, way, instruction);
    return GOES_ON;
}

static struct unwind_rule rule_at_return(const struct way *way) {
    int64_t cfa = way->top + WORD;
    bool is_aligned = way->call_top == INT64_MAX || (cfa - way->call_top) % STACK_ALIGNMENT == 0;
    if (way->top < 0 || cfa > MAX_FRAME_BYTES || !is_aligned || (way->has_changed_fp && !way->has_fp_slot) ||
        llabs(way->fp_slot) > MAX_FRAME_BYTES)
        return (struct unwind_rule){RULE_UNKNOWN};
    return (struct unwind_rule){RULE_OFFSET, way->is_from_fp ? REGISTER_FP : REGISTER_SP, (int32_t)cfa,
                                .fp_offset = way->has_fp_slot ? (int32_t)(way->fp_slot - cfa) : 0};
}

static struct way take_likeliest(struct search *search) {
    size_t best = search->way_count - 1;
    for (size_t i = best; i-- > 0;)
        best = search->ways[i].calls < search->ways[best].calls ? i : best;
    struct way way = search->ways[best];
    search->ways[best] = search->ways[--search->way_count];
    return way;
}

static struct unwind_rule follow(struct search *search) {
    for (int steps = 0; search->way_count > 0 && steps < MAX_STEPS;) {
        struct way way = take_likeliest(search);
        enum outcome outcome = GOES_ON;
        for (; outcome == GOES_ON && steps < MAX_STEPS; steps++) {
            struct cursor code = cursor_over(search->code + way.at, search->size - way.at);
            struct x64_instruction instruction;
            bool is_known = x64_instruction_take(&code, &instruction);
            way.at = (size_t)(code.at - search->code);
            outcome = is_known ? run(search, &way, &instruction) : LEADS_NOWHERE;
        }
        if (outcome == RETURNS && rule_at_return(&way).kind != RULE_UNKNOWN)
            return rule_at_return(&way);
    }
    return (struct unwind_rule){RULE_UNKNOWN};
}

enum call_kind { NO_CALL, DIRECT_CALL, INDIRECT_CALL };

static enum call_kind call_before(const uint8_t *code, size_t size, size_t end) {
    for (size_t length = MIN(MAX_CALL_BYTES, end); length >= 2; length--) {
        struct cursor bytes = cursor_over(code + end - length, length);
        struct x64_instruction instruction;
        if (!x64_instruction_take(&bytes, &instruction) || cursor_left(&bytes) > 0)
            continue;
        if (instruction.opcode == 0xe8 && end + (size_t)instruction.immediate < size)
            return DIRECT_CALL;
        if (instruction.opcode == 0xff && (instruction.reg & 7) == 2)
            return INDIRECT_CALL;
    }
    return NO_CALL;
}

static bool starts_with(const uint8_t *code, size_t size, const char *pattern) {
    return strlen(pattern) / 2 <= size && code_matches(pattern, code);
}

/* As in `exit(main())` and `pthread_exit(start())`. */
static bool passes_result_on(const uint8_t *code, size_t size) {
    return starts_with(code, size, "89c7e8") || starts_with(code, size, "4889c7e8") ||
           starts_with(code, size, "4863f8e8");
}

struct unwind_rule bare_frame_rule(const uint8_t *code, size_t size, size_t offset) {
    if (offset >= size)
        return (struct unwind_rule){RULE_UNKNOWN};
    if (starts_with(code + offset + 1, size - offset - 1, "48c7c00f0000000f05")) /* the system call rt_sigreturn */
        return (struct unwind_rule){.kind = RULE_SIGNAL};
    enum call_kind call = call_before(code, size, offset + 1);
    offset += call != NO_CALL;
    struct search search = {code, size, {{offset, .call_top = call != NO_CALL ? 0 : INT64_MAX}}, .way_count = 1};
    struct unwind_rule rule = follow(&search);
    if (rule.kind == RULE_UNKNOWN && call == INDIRECT_CALL && passes_result_on(code + offset, size - offset))
        rule.kind = RULE_ROOT;
    return rule;
}
