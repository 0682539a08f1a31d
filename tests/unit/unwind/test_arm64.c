#include "base/random.h"
#include "daemon/symbols/symbols_map.h"
#include "daemon/unwind/arm64_frame.h"
#include "daemon/unwind/walk.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>

/* An instruction, and where the return address is before it runs. */
struct step {
    uint32_t instruction;
    enum rule_kind kind;
};

#define ASSERT_STEPS(...) \
    assert_steps((const struct step[]){__VA_ARGS__}, ARRAY_LENGTH(((const struct step[]){__VA_ARGS__})))

static void assert_steps(const struct step *steps, size_t count) {
    uint32_t code[32];
    for (size_t i = 0; i < count; i++)
        code[i] = steps[i].instruction;
    for (size_t offset = 0; offset < count * sizeof *code; offset++) {
        struct rule_row row = arm64_method_row((const uint8_t *)code, count * sizeof *code, offset);
        ck_assert_uint_lt(offset - row.start, row.size);
        for (size_t at = row.start; at < row.start + row.size; at++)
            ck_assert_msg(row.rule.kind == steps[at / sizeof *code].kind, "byte %zu: kind %d", at, row.rule.kind);
    }
}

START_TEST(the_record_counts_from_when_the_frame_pointer_is_set_until_it_is_restored) {
    ASSERT_STEPS({0xa9be7bfd, RULE_LINK},    /* stp fp, lr, [sp, -32]! */
                 {0xf9000ff3, RULE_LINK},    /* str x19, [sp, 24] */
                 {0x910003fd, RULE_LINK},    /* mov fp, sp */
                 {0xd63f0020, RULE_RECORD},  /* blr x1 */
                 {0xa8c27bfd, RULE_RECORD},  /* ldp fp, lr, [sp], 32 */
                 {0xd65f03c0, RULE_LINK},    /* ret */
                 {0x94000010, RULE_RECORD},  /* bl, in a block that follows */
                 {0xa8c27bfd, RULE_RECORD},  /* ldp fp, lr, [sp], 32 */
                 {0xf9400021, RULE_LINK},    /* ldr x1, [x1] */
                 {0xd61f0020, RULE_LINK},    /* br x1 */
                 {0xd43e0000, RULE_RECORD}); /* brk */
    ASSERT_STEPS({0xd10103ff, RULE_LINK},    /* sub sp, sp, 64 */
                 {0xa9037bfd, RULE_LINK},    /* stp fp, lr, [sp, 48] */
                 {0x9100c3fd, RULE_LINK},    /* add fp, sp, 48 */
                 {0xa9437bfd, RULE_RECORD},  /* ldp fp, lr, [sp, 48] */
                 {0x910103ff, RULE_LINK},    /* add sp, sp, 64 */
                 {0x14000100, RULE_LINK});   /* b */
}
END_TEST

START_TEST(an_exception_handler_has_its_methods_record) {
    ASSERT_STEPS({0xa9bf7bfd, RULE_LINK}, {0x910003fd, RULE_LINK}, {0xa8c17bfd, RULE_RECORD}, {0xd65f03c0, RULE_LINK},
                 {0xa9bf7bfd, RULE_RECORD}, {0x94000010, RULE_RECORD}, {0xa8c17bfd, RULE_RECORD},
                 {0xd65f03c0, RULE_RECORD});
}
END_TEST

START_TEST(a_replacement_has_its_tier_0_frames_record_until_it_loads_that) {
    ASSERT_STEPS({0xa9407bbd, RULE_RECORD}, /* ldp fp, lr, [fp] */
                 {0xa9bf7bfd, RULE_LINK}, {0x910003fd, RULE_LINK}, {0xa8c17bfd, RULE_RECORD}, {0x9100c3ff, RULE_LINK},
                 {0xd65f03c0, RULE_LINK});
}
END_TEST

START_TEST(only_a_leaf_does_without_a_record) {
    ASSERT_STEPS({0x8b010000, RULE_LINK}, {0xd65f03c0, RULE_LINK});
    ASSERT_STEPS({0xf81f0ffe, RULE_UNKNOWN}, {0x94000010, RULE_UNKNOWN}); /* str lr, [sp, -16]!; bl */
    ASSERT_STEPS({0xa9bf7bfd, RULE_UNKNOWN}, {0x94000010, RULE_UNKNOWN}, {0x910003fd, RULE_UNKNOWN});
}
END_TEST

START_TEST(any_code_gives_a_row_that_holds_the_offset) {
    static const uint32_t words[] = {0xa9bf7bfd, 0x910003fd, 0xa8c17bfd, 0xd65f03c0, 0x94000010, 0xd503201f};
    struct random random = {64};
    for (int round = 0; round < 5000; round++) {
        uint32_t code[16];
        for (size_t i = 0; i < ARRAY_LENGTH(code); i++)
            code[i] = words[random_below(&random, ARRAY_LENGTH(words))];
        size_t size = 1 + random_below(&random, sizeof code);
        size_t offset = random_below(&random, size);
        struct rule_row row = arm64_method_row((const uint8_t *)code, size, offset);
        ck_assert(offset - row.start < row.size && row.start + row.size <= size);
    }
}
END_TEST

/* Code of one library, 0x100 bytes each. NATIVE has 48 bytes, counted from sp, and BARE 16 without a record. */
enum { PROLOG = 0x1000, METHOD = 0x1100, NATIVE = 0x1200, BARE = 0x1300, LEAF = 0x1400, ROOT = 0x1500 };
enum { SIGNAL = 0x1600, UNDESCRIBED = 0x1700, INODE = 7, CALL = 0x10, STACK = 0x70000 };

#define AT(word) (STACK + (word)*WORD)
#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, ARRAY_LENGTH(((const uint64_t[]){__VA_ARGS__}))

struct registers {
    uint64_t ip;
    uint64_t link;
    uint64_t fp;
};

static void assert_walk(struct registers at, const uint64_t *words, size_t word_count, const uint64_t *callers,
                        size_t caller_count) {
    static const struct rule_row rows[] = {
        {PROLOG, 0x100, INODE, {.kind = RULE_LINK}},
        {METHOD, 0x100, INODE, {.kind = RULE_RECORD}},
        {NATIVE, 0x100, INODE, {RULE_OFFSET, REGISTER_SP, .cfa_offset = 48, .fp_offset = -32, .link_offset = -24}},
        {BARE, 0x100, INODE, {RULE_OFFSET, REGISTER_SP, .cfa_offset = 16, .link_offset = -16}},
        {LEAF, 0x100, INODE, {RULE_OFFSET, REGISTER_SP, .cfa_offset = 0}},
        {ROOT, 0x100, INODE, {.kind = RULE_ROOT}},
        {SIGNAL, 0x100, INODE, {.kind = RULE_SIGNAL}},
        {UNDESCRIBED, 0x100, INODE, {.kind = RULE_UNKNOWN}}};
    struct rule_table rules = {0};
    struct walker walker = {symbols_new(MIB), &rules, .machine = &MACHINE_ARM64};
    char text[] = "1000-2000 r-xp 00000000 08:01 7 /lib/libz.so\n";
    struct memory_map map = {0};
    memory_map_parse(&map, text, "/bin/app");
    symbols_set_map(walker.symbols, &map, 1);
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
        rule_table_add(&rules, &rows[i]);
    struct stack_copy copy = {
        .registers = {[REGISTER_IP] = at.ip, [REGISTER_LINK] = at.link, [REGISTER_FP] = at.fp, [REGISTER_SP] = STACK},
        .bytes = (const uint8_t *)words,
        .size = word_count * WORD};
    struct walk walk;
    walk_stack(&walker, &copy, &walk);
    ck_assert_uint_eq(walk.depth, 1 + caller_count);
    ck_assert_mem_eq(walk.addresses + 1, callers, caller_count * WORD);
    ck_assert_int_eq(walk.end, callers[caller_count - 1] == ROOT + CALL ? WALK_AT_ROOT : WALK_CUT);
    symbols_free(walker.symbols);
    rule_table_free(&rules);
}

START_TEST(the_link_register_counts_only_where_a_rule_says_so) {
    const uint64_t link = METHOD + CALL;
    assert_walk((struct registers){PROLOG, link, AT(0)}, WORDS(0, ROOT + CALL), WORDS(link, ROOT + CALL));
    assert_walk((struct registers){LEAF, link, AT(0)}, WORDS(0, ROOT + CALL), WORDS(link, ROOT + CALL));
    assert_walk((struct registers){METHOD, link, AT(0)}, WORDS(0, ROOT + CALL), WORDS(ROOT + CALL));
    assert_walk((struct registers){UNDESCRIBED, link, AT(0)}, WORDS(0, ROOT + CALL), WORDS(WALK_GAP, ROOT + CALL));
    assert_walk((struct registers){METHOD, link, AT(0)}, WORDS(0, LEAF + CALL), WORDS(LEAF + CALL));
}
END_TEST

START_TEST(the_stack_pointer_is_found_again_at_a_record_and_never_guessed) {
    assert_walk((struct registers){METHOD, 0, AT(0)},
                WORDS(AT(6), NATIVE + CALL, 0, 0, /**/ 0, 0, 0, BARE + CALL, 0, 0, /**/ ROOT + CALL, 0),
                WORDS(NATIVE + CALL, BARE + CALL, ROOT + CALL));
    assert_walk((struct registers){METHOD, 0, AT(0)},
                WORDS(AT(6), BARE + CALL, LEAF + CALL, 0, /**/ METHOD + CALL, 0, /**/ 0, ROOT + CALL),
                WORDS(BARE + CALL, WALK_GAP, ROOT + CALL));
}
END_TEST

START_TEST(a_signal_gives_back_the_link_register) {
    enum { X0 = (128 + 176 + 8) / WORD }; /* after siginfo_t, the start of ucontext_t, and the fault's address */
    const uint64_t words[80] = {
        [X0 + 29] = AT(78), [X0 + 30] = METHOD + CALL, [X0 + 31] = AT(78), [X0 + 32] = PROLOG, [79] = ROOT + CALL};
    assert_walk((struct registers){LEAF, SIGNAL + CALL, 0}, words, ARRAY_LENGTH(words),
                WORDS(SIGNAL + CALL, PROLOG + 1, METHOD + CALL, ROOT + CALL));
}
END_TEST

TEST_MAIN(the_record_counts_from_when_the_frame_pointer_is_set_until_it_is_restored,
          an_exception_handler_has_its_methods_record, a_replacement_has_its_tier_0_frames_record_until_it_loads_that,
          only_a_leaf_does_without_a_record, any_code_gives_a_row_that_holds_the_offset,
          the_link_register_counts_only_where_a_rule_says_so,
          the_stack_pointer_is_found_again_at_a_record_and_never_guessed, a_signal_gives_back_the_link_register)
