#include "base/random.h"
#include "daemon/unwind/managed_frame.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>
#include <string.h>

/* An instruction, and where the caller's frame is before it runs. */
struct step {
    const char *bytes;
    size_t size;
    uint8_t base;
    int32_t cfa_offset;
    int32_t fp_offset;
};

#define STEP(bytes, ...) \
    { bytes, sizeof(bytes) - 1, __VA_ARGS__ }
#define ASSERT_STEPS(is_osr, ...) \
    assert_steps((const struct step[]){__VA_ARGS__}, ARRAY_LENGTH(((const struct step[]){__VA_ARGS__})), is_osr)

static void assert_steps(const struct step *steps, size_t count, bool is_osr) {
    uint8_t code[128];
    size_t size = 0;
    for (size_t i = 0; i < count; size += steps[i++].size)
        memcpy(code + size, steps[i].bytes, steps[i].size);
    for (size_t i = 0, offset = 0; i < count; offset += steps[i++].size) {
        struct unwind_rule rule = managed_frame_row(code, size, offset, is_osr).rule;
        ck_assert_msg(rule.kind == RULE_OFFSET && rule.base == steps[i].base &&
                          rule.cfa_offset == steps[i].cfa_offset && rule.fp_offset == steps[i].fp_offset,
                      "step %zu: register %d + %d, frame pointer at %d", i, rule.base, rule.cfa_offset, rule.fp_offset);
    }
}

START_TEST(a_frame_pointer_counts_from_when_it_is_set_until_the_epilog) {
    ASSERT_STEPS(false, STEP("\x55", REGISTER_SP, 8, 0),              /* push rbp */
                 STEP("\x41\x57", REGISTER_SP, 16, -16),              /* push r15 */
                 STEP("\x48\x83\xec\x28", REGISTER_SP, 24, -16),      /* sub rsp, 40 */
                 STEP("\x48\x8d\x6c\x24\x30", REGISTER_SP, 64, -16),  /* lea rbp, [rsp + 48] */
                 STEP("\xe8\x00\x00\x00\x00", REGISTER_FP, 16, -16),  /* call */
                 STEP("\x48\x83\xc4\x28", REGISTER_FP, 16, -16),      /* add rsp, 40 */
                 STEP("\x41\x5f", REGISTER_SP, 24, -16),              /* pop r15 */
                 STEP("\x5d", REGISTER_SP, 16, -16),                  /* pop rbp */
                 STEP("\xc3", REGISTER_SP, 8, 0),                     /* ret */
                 STEP("\xe8\x00\x00\x00\x00", REGISTER_FP, 16, -16)); /* a call in a block that follows */
}
END_TEST

START_TEST(a_method_without_one_is_left_by_its_stack_pointer) {
    ASSERT_STEPS(false, STEP("\x50", REGISTER_SP, 8, 0),           /* push rax */
                 STEP("\xe8\x00\x00\x00\x00", REGISTER_SP, 16, 0), /* call */
                 STEP("\x48\x83\xc4\x08", REGISTER_SP, 16, 0),     /* add rsp, 8 */
                 STEP("\x48\xff\xe0", REGISTER_SP, 8, 0));         /* jmp rax */
    ASSERT_STEPS(false, STEP("\x8d\x04\x37", REGISTER_SP, 8, 0), STEP("\xc3", REGISTER_SP, 8, 0));
}
END_TEST

START_TEST(a_large_frame_is_taken_after_its_pages_are_touched) {
    ASSERT_STEPS(false, STEP("\x53", REGISTER_SP, 8, 0),                       /* push rbx */
                 STEP("\x4c\x8d\x9c\x24\x00\xe0\xff\xff", REGISTER_SP, 16, 0), /* lea r11, [rsp - 8192] */
                 STEP("\xe8\x00\x00\x00\x00", REGISTER_SP, 16, 0),             /* call */
                 STEP("\x49\x8b\xe3", REGISTER_SP, 16, 0),                     /* mov rsp, r11 */
                 STEP("\x90", REGISTER_SP, 8208, 0));
}
END_TEST

START_TEST(the_first_push_of_an_osr_body_stands_for_its_return_address) {
    ASSERT_STEPS(true, STEP("\x50", REGISTER_SP, 8, 0),       /* push rax */
                 STEP("\x48\x8b\x45\x00", REGISTER_SP, 8, 0), /* mov rax, [rbp] */
                 STEP("\x50", REGISTER_SP, 8, 0),             /* push rax */
                 STEP("\x48\x8b\xec", REGISTER_SP, 16, -16),  /* mov rbp, rsp */
                 STEP("\x8b\x45\x24", REGISTER_FP, 16, -16)); /* mov eax, [rbp + 36] */
}
END_TEST

START_TEST(whatever_the_code_a_row_holds_its_offset_and_lies_in_the_method) {
    static const uint8_t common[] = {0x55, 0x41, 0x57, 0x50, 0x48, 0x83, 0xec,
                                     0xc4, 0x08, 0x5d, 0x5f, 0xc3, 0x8b, 0x81};
    struct random random = {13};
    for (int round = 0; round < 2000; round++) {
        size_t size = 1 + random_next(&random) % 24;
        uint8_t *code = malloc(size);
        for (size_t i = 0; i < size; i++)
            code[i] = common[random_next(&random) % sizeof common];
        size_t offset = random_next(&random) % size;
        struct rule_row row = managed_frame_row(code, size, offset, round % 2 == 1);
        free(code);
        ck_assert(row.start <= offset && offset < row.start + row.size && row.start + row.size <= size);
    }
}
END_TEST

TEST_MAIN(a_frame_pointer_counts_from_when_it_is_set_until_the_epilog,
          a_method_without_one_is_left_by_its_stack_pointer, a_large_frame_is_taken_after_its_pages_are_touched,
          the_first_push_of_an_osr_body_stands_for_its_return_address,
          whatever_the_code_a_row_holds_its_offset_and_lies_in_the_method)
