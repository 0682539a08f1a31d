#include "daemon/unwind/bare_frame.h"
#include "tests/unit/support/suite.h"

#define RULE_OF(code, offset) bare_frame_rule((const uint8_t *)(code), sizeof(code) - 1, offset)

static void assert_rule(struct unwind_rule rule, uint8_t base, int32_t cfa_offset, int32_t fp_offset) {
    ck_assert_msg(
        rule.kind == RULE_OFFSET && rule.base == base && rule.cfa_offset == cfa_offset && rule.fp_offset == fp_offset,
        "kind %d: register %d + %d, frame pointer at %d", rule.kind, rule.base, rule.cfa_offset, rule.fp_offset);
}

START_TEST(the_frame_is_what_the_rest_of_the_function_takes_off_the_stack) {
    static const char code[] = "\x55"                 /*  0: push rbp */
                               "\x53"                 /*  1: push rbx */
                               "\x48\x83\xec\x18"     /*  2: sub rsp, 24 */
                               "\x48\x89\xfd"         /*  6: mov rbp, rdi */
                               "\xe8\xf2\xff\xff\xff" /*  9: call 0 */
                               "\x48\x83\xc4\x18"     /* 14: add rsp, 24 */
                               "\x5b"                 /* 18: pop rbx */
                               "\x5d"                 /* 19: pop rbp */
                               "\xc3";                /* 20: ret */
    assert_rule(RULE_OF(code, 0), REGISTER_SP, 8, 0);
    assert_rule(RULE_OF(code, 2), REGISTER_SP, 24, -16);
    assert_rule(RULE_OF(code, 13), REGISTER_SP, 48, -16);
    assert_rule(RULE_OF(code, 19), REGISTER_SP, 16, -16);
    assert_rule(RULE_OF(code, 20), REGISTER_SP, 8, 0);
}
END_TEST

START_TEST(a_frame_of_any_size_is_left_by_its_frame_pointer) {
    static const char code[] = "\x31\xc0"         /* xor eax, eax */
                               "\x48\x8d\x65\xf8" /* lea rsp, [rbp - 8] */
                               "\x5b\x5d\xc3";    /* pop rbx; pop rbp; ret */
    assert_rule(RULE_OF(code, 0), REGISTER_FP, 16, -16);
}
END_TEST

START_TEST(a_loop_is_left_by_its_branch) {
    static const char code[] = "\xff\xcf"  /* dec edi */
                               "\x74\x02"  /* je 6 */
                               "\xeb\xfa"  /* jmp 0 */
                               "\x5b\xc3"; /* pop rbx; ret */
    assert_rule(RULE_OF(code, 4), REGISTER_SP, 16, 0);
    ck_assert_int_eq(RULE_OF("\xeb\xfe", 0).kind, RULE_UNKNOWN);
}
END_TEST

START_TEST(the_next_function_is_not_taken_for_the_rest_of_one_that_never_returns) {
    static const char code[] = "\xe8\xfb\xff\xff\xff" /* call 0 */
                               "\x31\xc0\xc3";        /* xor eax, eax; ret */
    ck_assert_int_eq(RULE_OF(code, 4).kind, RULE_UNKNOWN);
}
END_TEST

START_TEST(a_thread_starts_where_the_result_of_a_callback_goes_to_exit) {
    static const char code[] = "\xff\xd3"             /* call rbx */
                               "\x89\xc7"             /* mov edi, eax */
                               "\xe8\xf7\xff\xff\xff" /* call 0 */
                               "\x31\xc0\xc3";        /* the next function */
    ck_assert_int_eq(RULE_OF(code, 1).kind, RULE_ROOT);
}
END_TEST

START_TEST(a_signal_handler_returns_to_the_call_that_restores_the_registers) {
    ck_assert_int_eq(RULE_OF("\x90\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 0).kind, RULE_SIGNAL);
}
END_TEST

TEST_MAIN(the_frame_is_what_the_rest_of_the_function_takes_off_the_stack,
          a_frame_of_any_size_is_left_by_its_frame_pointer, a_loop_is_left_by_its_branch,
          the_next_function_is_not_taken_for_the_rest_of_one_that_never_returns,
          a_thread_starts_where_the_result_of_a_callback_goes_to_exit,
          a_signal_handler_returns_to_the_call_that_restores_the_registers)
