#include "base/random.h"
#include "daemon/symbols/symbols_map.h"
#include "daemon/unwind/walk.h"
#include "tests/unit/support/suite.h"

/* Functions of one library, 0x100 bytes each. */
enum { FRAMELESS = 0x1000, FRAMED = 0x1100, ROOT = 0x1200, UNDESCRIBED = 0x1300, UNREAD = 0x1400 };
enum { INODE = 7, CALL = 0x10, STACK = 0x70000 };

struct fixture {
    struct rule_table rules;
    struct walker walker;
    struct walk walk;
};

static void set_up(struct fixture *fixture) {
    static const struct rule_row rows[] = {
        {FRAMELESS, 0x100, INODE, {RULE_OFFSET, REGISTER_SP, .cfa_offset = 2 * WORD}},
        {FRAMED, 0x100, INODE, {RULE_OFFSET, REGISTER_FP, .cfa_offset = 2 * WORD, .fp_offset = -2 * WORD}},
        {ROOT, 0x100, INODE, {.kind = RULE_ROOT}},
        {UNDESCRIBED, 0x100, INODE, {.kind = RULE_UNKNOWN}}};
    *fixture = (struct fixture){.walker = {symbols_new(MIB), .rules = &fixture->rules, .machine = &MACHINE_X64}};
    char text[] = "1000-2000 r-xp 00000000 08:01 7 /lib/libz.so\n";
    struct memory_map map = {0};
    memory_map_parse(&map, text, "/bin/app");
    symbols_set_map(fixture->walker.symbols, &map, 1);
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
        rule_table_add(&fixture->rules, &rows[i]);
}

static void tear_down(struct fixture *fixture) {
    symbols_free(fixture->walker.symbols);
    rule_table_free(&fixture->rules);
}

/* A leaf of two words, called by a function with a frame pointer, which the root has called. */
static void walk_from(struct fixture *fixture, uint64_t leaf, size_t copied_words) {
    const uint64_t words[] = {0, FRAMED + CALL, 0, ROOT + CALL};
    const uint64_t chain[] = {leaf, ROOT + CALL};
    struct stack_copy copy = {
        .registers = {[REGISTER_IP] = leaf, [REGISTER_SP] = STACK, [REGISTER_FP] = STACK + 2 * WORD},
        .bytes = (const uint8_t *)words,
        .size = copied_words * WORD,
        .chain = chain,
        .chain_depth = ARRAY_LENGTH(chain)};
    walk_stack(&fixture->walker, &copy, &fixture->walk);
}

static void assert_walk(const struct walk *walk, uint64_t leaf, uint64_t caller, enum walk_end end) {
    const uint64_t expected[] = {leaf, caller, ROOT + CALL};
    ck_assert_uint_eq(walk->depth, ARRAY_LENGTH(expected));
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        ck_assert_uint_eq(walk->addresses[i], expected[i]);
    ck_assert_int_eq(walk->end, end);
}

START_TEST(a_caller_that_frame_pointers_skip_is_found_or_said_to_be_missing) {
    struct fixture fixture;
    set_up(&fixture);
    walk_from(&fixture, FRAMELESS, 4);
    assert_walk(&fixture.walk, FRAMELESS, FRAMED + CALL, WALK_AT_ROOT);
    walk_from(&fixture, UNDESCRIBED, 4);
    assert_walk(&fixture.walk, UNDESCRIBED, WALK_GAP, WALK_AT_ROOT);
    walk_from(&fixture, FRAMELESS, 1);
    assert_walk(&fixture.walk, FRAMELESS, WALK_GAP, WALK_WITH_CHAIN);
    walk_from(&fixture, FRAMELESS, 2);
    assert_walk(&fixture.walk, FRAMELESS, FRAMED + CALL, WALK_WITH_CHAIN);
    ck_assert_uint_eq(fixture.walk.awaited, 0);
    tear_down(&fixture);
}
END_TEST

START_TEST(a_rule_that_is_not_known_is_asked_for) {
    struct fixture fixture;
    set_up(&fixture);
    walk_from(&fixture, UNREAD, 4);
    ck_assert_uint_eq(fixture.walk.awaited, UNREAD);
    ck_assert(walk_still_awaits(&fixture.walker, UNREAD, 0));
    ck_assert_uint_eq(fixture.rules.wanted.count, 1);
    rule_table_add(&fixture.rules, &(struct rule_row){UNREAD, 1, INODE, {RULE_OFFSET, REGISTER_SP, .cfa_offset = 16}});
    ck_assert(!walk_still_awaits(&fixture.walker, UNREAD, 0));
    walk_from(&fixture, UNREAD, 4);
    assert_walk(&fixture.walk, UNREAD, FRAMED + CALL, WALK_AT_ROOT);
    tear_down(&fixture);
}
END_TEST

START_TEST(any_stack_of_known_frames_is_walked_whole) {
    struct fixture fixture;
    set_up(&fixture);
    struct random random = {13};
    for (int round = 0; round < 200; round++) {
        uint64_t words[2 * 64];
        uint64_t expected[64 + 1];
        size_t depth = 1 + random_next(&random) % 64;
        uint64_t fp = 0;
        expected[depth] = ROOT + CALL;
        for (size_t i = depth; i-- > 0;) {
            bool is_framed = random_next(&random) % 2 == 0;
            expected[i] = (is_framed ? FRAMED : FRAMELESS) + CALL;
            words[2 * i + 1] = expected[i + 1];
            words[2 * i] = is_framed ? fp : random_next(&random);
            fp = is_framed ? STACK + 2 * i * WORD : fp;
        }
        struct stack_copy copy = {.registers = {[REGISTER_IP] = expected[0], [REGISTER_SP] = STACK, [REGISTER_FP] = fp},
                                  .bytes = (const uint8_t *)words,
                                  .size = 2 * depth * WORD};
        walk_stack(&fixture.walker, &copy, &fixture.walk);
        ck_assert_uint_eq(fixture.walk.depth, depth + 1);
        ck_assert_mem_eq(fixture.walk.addresses, expected, (depth + 1) * WORD);
    }
    tear_down(&fixture);
}
END_TEST

TEST_MAIN(a_caller_that_frame_pointers_skip_is_found_or_said_to_be_missing, a_rule_that_is_not_known_is_asked_for,
          any_stack_of_known_frames_is_walked_whole)
