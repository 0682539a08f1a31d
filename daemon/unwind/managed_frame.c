#include "daemon/unwind/managed_frame.h"

#include "base/cursor.h"
#include "base/macros.h"

enum { MAX_PUSHES = 8, MAX_FRAME_BYTES = 1 << 28, OPCODE_PUSH = 0x50, OPCODE_POP = 0x58, PREFIX_R8_TO_R15 = 0x41 };
enum { RAX = 0, RBX = 3, RBP = 5, R12 = 12 }; /* as instructions number them */

struct frame {
    int32_t bytes;        /* from the stack pointer to the CFA */
    int32_t local_bytes;  /* the part of them that holds no saved register */
    int32_t probed_bytes; /* that a large frame is about to take */
    int32_t saved_fp;     /* as in unwind_rule.fp_offset */
    int32_t fp_to_cfa;    /* 0 until the frame pointer has been set */
    uint8_t pushed[MAX_PUSHES];
    size_t push_count;
};

#define TAKE(code, text) take(code, text, sizeof(text) - 1)

static bool take(struct cursor *code, const char *bytes, size_t size) {
    if (cursor_left(code) < size || memcmp(code->at, bytes, size) != 0)
        return false;
    code->at += size;
    return true;
}

static int32_t take_number(struct cursor *code, bool is_wide) {
    int32_t number = is_wide ? (int32_t)cursor_u32(code) : (int8_t)cursor_u8(code);
    return CLAMP(number, -MAX_FRAME_BYTES, MAX_FRAME_BYTES);
}

static bool take_push(struct cursor *code, struct frame *frame, bool is_osr) {
    struct cursor after = *code;
    int high = TAKE(&after, "\x41") ? 8 : 0;
    int opcode = cursor_u8(&after);
    int number = opcode - OPCODE_PUSH + high;
    bool is_saved = number == RBX || number == RBP || number >= R12;
    if ((opcode & ~7) != OPCODE_PUSH || (!is_saved && number != RAX) || frame->push_count == MAX_PUSHES)
        return false;
    *code = after;
    frame->bytes += WORD;
    if (is_saved)
        frame->pushed[frame->push_count++] = (uint8_t)number;
    else
        frame->local_bytes += WORD;
    if (number == RBP || (is_osr && frame->saved_fp == 0))
        frame->saved_fp = -frame->bytes;
    return true;
}

static bool take_locals(struct cursor *code, struct frame *frame) {
    int32_t bytes = 0;
    if (TAKE(code, "\x48\x83\xec")) /* sub rsp, N */
        bytes = take_number(code, false);
    else if (TAKE(code, "\x48\x81\xec"))
        bytes = take_number(code, true);
    else if (frame->probed_bytes > 0 && TAKE(code, "\x49\x8b\xe3")) /* mov rsp, r11 */
        bytes = frame->probed_bytes;
    if (bytes <= 0 || frame->bytes > MAX_FRAME_BYTES)
        return false;
    frame->probed_bytes = 0;
    frame->bytes += bytes;
    frame->local_bytes += bytes;
    return true;
}

/* A frame of more than a page has its pages touched first, by a helper. */
static bool take_probe(struct cursor *code, struct frame *frame) {
    if (TAKE(code, "\x4c\x8d\x9c\x24")) { /* lea r11, [rsp - N] */
        frame->probed_bytes = -take_number(code, true);
        return true;
    }
    bool is_call = frame->probed_bytes > 0 && (TAKE(code, "\xe8") || TAKE(code, "\xff\x15"));
    if (!is_call && !TAKE(code, "\x85\x84\x24")) /* test [rsp - N], eax */
        return false;
    cursor_skip(code, sizeof(int32_t));
    return true;
}

static bool take_frame_pointer(struct cursor *code, struct frame *frame) {
    if (frame->saved_fp == 0)
        return false;
    if (TAKE(code, "\x48\x8b\xec") || TAKE(code, "\x48\x8d\x2c\x24")) /* mov rbp, rsp */
        frame->fp_to_cfa = frame->bytes;
    else if (TAKE(code, "\x48\x8d\x6c\x24")) /* lea rbp, [rsp + N] */
        frame->fp_to_cfa = frame->bytes - take_number(code, false);
    else if (TAKE(code, "\x48\x8d\xac\x24"))
        frame->fp_to_cfa = frame->bytes - take_number(code, true);
    return frame->fp_to_cfa != 0;
}

/* Such a method fetches the frame pointer of its tier-0 frame's caller, and saves registers in that frame. */
static bool take_osr_move(struct cursor *code) {
    if (TAKE(code, "\x48\x8b\x45\x00")) /* mov rax, [rbp] */
        return true;
    struct cursor after = *code;
    bool is_store = TAKE(&after, "\x48\x89") || TAKE(&after, "\x4c\x89");
    int operands = cursor_u8(&after) & 0xc7;
    if (!is_store || (operands != 0x44 && operands != 0x84) || !TAKE(&after, "\x24")) /* mov [rsp + N], REGISTER */
        return false;
    (void)take_number(&after, operands == 0x84);
    *code = after;
    return true;
}

static bool take_instruction(struct cursor *code, struct frame *frame, bool is_osr) {
    bool is_known = TAKE(code, "\xc5\xf8\x77") || TAKE(code, "\x0f\x1f\x44\x00\x00") || /* vzeroupper, nop */
                    take_push(code, frame, is_osr) || take_probe(code, frame) || take_frame_pointer(code, frame) ||
                    (is_osr && take_osr_move(code)) || take_locals(code, frame);
    return is_known && !code->failed;
}

static struct unwind_rule rule_of(const struct frame *frame) {
    return (struct unwind_rule){.kind = RULE_OFFSET,
                                .base = frame->fp_to_cfa != 0 ? REGISTER_FP : REGISTER_SP,
                                .cfa_offset = frame->fp_to_cfa != 0 ? frame->fp_to_cfa : frame->bytes,
                                .fp_offset = frame->saved_fp,
                                .frame_bytes = frame->bytes};
}

static struct rule_row row_of(size_t start, size_t end, const struct frame *frame) {
    return (struct rule_row){start, (uint32_t)(end - start), .rule = rule_of(frame)};
}

/* Every epilog of a method is the same: it frees the locals, pops what was pushed, and returns or jumps. */
struct epilog {
    uint8_t pops[2 * MAX_PUSHES];
    size_t pops_size;
    uint8_t release[7]; /* add rsp, N */
    size_t release_size;
};

static struct epilog epilog_of(const struct frame *frame) {
    bool is_wide = frame->local_bytes > INT8_MAX;
    struct epilog epilog = {.release = {0x48, is_wide ? 0x81 : 0x83, 0xc4}};
    memcpy(epilog.release + 3, &frame->local_bytes, sizeof frame->local_bytes);
    epilog.release_size = frame->local_bytes == 0 ? 0 : is_wide ? 7 : 4;
    for (size_t i = frame->push_count; i-- > 0;) {
        if (frame->pushed[i] >= 8)
            epilog.pops[epilog.pops_size++] = PREFIX_R8_TO_R15;
        epilog.pops[epilog.pops_size++] = OPCODE_POP + frame->pushed[i] % 8;
    }
    return epilog;
}

static bool leaves_method(struct cursor code) {
    if (TAKE(&code, "\xc3") || TAKE(&code, "\xe9"))
        return true;
    if (cursor_left(&code) > 0 && (*code.at & 0xf0) == 0x40) /* a REX prefix */
        code.at++;
    return TAKE(&code, "\xff") && (cursor_u8(&code) & 0x38) == 0x20;
}

/* After stackalloc, the locals are freed through the frame pointer. */
static bool follows_release(const struct epilog *epilog, const uint8_t *code, size_t at) {
    size_t size = epilog->release_size;
    return (at >= size && memcmp(code + at - size, epilog->release, size) == 0) ||
           (at >= 4 && memcmp(code + at - 4, "\x48\x8d\x65", 3) == 0);
}

static bool starts_pops(const struct epilog *epilog, const uint8_t *code, size_t size, size_t at) {
    size_t end = at + epilog->pops_size;
    return end < size && memcmp(code + at, epilog->pops, epilog->pops_size) == 0 && follows_release(epilog, code, at) &&
           leaves_method(cursor_over(code + end, size - end));
}

static struct rule_row row_in_epilog(struct frame frame, const uint8_t *code, size_t pops, size_t offset) {
    frame.fp_to_cfa = 0;
    frame.bytes -= frame.local_bytes;
    for (size_t at = pops; at < offset; at++)
        frame.bytes -= code[at] != PREFIX_R8_TO_R15 ? WORD : 0;
    if (frame.bytes < -frame.saved_fp)
        frame.saved_fp = 0;
    return row_of(offset, offset + 1, &frame);
}

/* An exception handler runs with its method's frame pointer, so the method's rule is right for it too. */
static struct rule_row row_in_body(const struct frame *frame, const uint8_t *code, size_t size, size_t start,
                                   size_t offset) {
    struct epilog epilog = epilog_of(frame);
    for (size_t at = start; at < size && frame->bytes > WORD; at++) {
        if (!starts_pops(&epilog, code, size, at))
            continue;
        if (offset < at)
            return row_of(start, at, frame);
        at += epilog.pops_size;
        if (offset <= at)
            return row_in_epilog(*frame, code, at - epilog.pops_size, offset);
        start = at + 1;
    }
    return row_of(start, size, frame);
}

struct rule_row managed_frame_row(const uint8_t *code, size_t size, size_t offset, bool is_osr) {
    struct cursor cursor = cursor_over(code, size);
    struct frame frame = {.bytes = WORD};
    size_t start = 0;
    if (is_osr)
        (void)TAKE(&cursor, "\x50"); /* push rax: from .NET 11 on, this stands for the return address */
    while (frame.fp_to_cfa == 0) {
        struct frame next = frame;
        if (!take_instruction(&cursor, &next, is_osr))
            break;
        size_t end = (size_t)(cursor.at - code);
        if (offset < end)
            return row_of(start, end, &frame);
        frame = next;
        start = end;
    }
    return is_osr ? row_of(start, size, &frame) : row_in_body(&frame, code, size, start, offset);
}
