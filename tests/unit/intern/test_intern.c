#include "base/random.h"
#include "intern/stack_table.h"
#include "tests/unit/support/suite.h"

#include <stdio.h>

enum { LEAVES = 5, DEPTH = 12 };

struct totals {
    int64_t all;
    int64_t by_leaf[LEAVES + 1];
};

static struct totals add_random_stacks(struct stack_table *table, size_t count) {
    struct totals added = {0};
    struct random random = {7};
    for (size_t i = 0; i < count; i++) {
        uint32_t frames[DEPTH] = {1 + (uint32_t)random_below(&random, LEAVES)};
        for (size_t level = 1; level < DEPTH; level++)
            frames[level] = 1 + (uint32_t)random_below(&random, 1000);
        int64_t value = (int64_t)random_below(&random, 1000);
        stack_table_add(table, stack_table_intern(table, frames, DEPTH), 1, value);
        added.all += value;
        added.by_leaf[frames[0]] += value;
    }
    return added;
}

static void count_stack(void *context, const struct stack *stack) {
    struct totals *totals = context;
    totals->all += stack->sums.value;
    totals->by_leaf[stack->frames[0]] += stack->sums.value;
}

START_TEST(equal_stacks_share_an_id) {
    struct stack_table table;
    stack_table_init(&table, MIB);
    uint32_t id = stack_table_intern(&table, (uint32_t[]){1, 2, 3}, 3);
    add_random_stacks(&table, 2000);
    ck_assert_uint_eq(stack_table_intern(&table, (uint32_t[]){1, 2, 3}, 3), id);
    ck_assert_uint_ne(stack_table_intern(&table, (uint32_t[]){1, 2}, 2), id);
    ck_assert_uint_eq(table.overflows, 0);
    stack_table_reset(&table);
    ck_assert_uint_eq(stack_table_bytes(&table), 0);
}
END_TEST

START_TEST(a_full_table_keeps_totals_and_leaves) {
    struct stack_table table;
    stack_table_init(&table, MIB);
    struct totals added = add_random_stacks(&table, 50000);
    ck_assert_uint_gt(table.overflows, 30000);
    ck_assert_uint_le(stack_table_bytes(&table), MIB);
    struct totals drained = {0};
    stack_table_drain(&table, count_stack, &drained);
    ck_assert_mem_eq(&drained, &added, sizeof added);
}
END_TEST

START_TEST(failed_allocations_keep_totals) {
    for (size_t nth = 1; nth == 1 || allocation_failed(); nth++) {
        struct stack_table table;
        stack_table_init(&table, MIB);
        fail_allocation(nth);
        struct totals added = add_random_stacks(&table, 500);
        fail_allocation(0);
        ck_assert_uint_eq(table.overflows, allocation_failed());
        struct totals drained = {0};
        stack_table_drain(&table, count_stack, &drained);
        ck_assert_int_eq(drained.all, added.all);
    }
}
END_TEST

START_TEST(frames_are_told_apart_by_name_and_module_within_the_limit) {
    struct frame_table table;
    frame_table_init(&table, 16 * KIB);
    uint32_t id = frame_table_intern(&table, "Shop.Pay", "shop");
    ck_assert_uint_ne(frame_table_intern(&table, "Shop.Pay", NULL), id);
    uint32_t last = id;
    for (int i = 0; i < 2000; i++) {
        char name[32];
        snprintf(name, sizeof name, "Method%d", i);
        last = frame_table_intern(&table, name, "shop");
    }
    ck_assert_uint_eq(last, FRAME_OVERFLOW);
    ck_assert_uint_eq(frame_table_intern(&table, "Shop.Pay", "shop"), id);
    ck_assert_str_eq(frame_table_get(&table, id).module, "shop");
    frame_table_reset(&table);
}
END_TEST

TEST_MAIN(equal_stacks_share_an_id, a_full_table_keeps_totals_and_leaves, failed_allocations_keep_totals,
          frames_are_told_apart_by_name_and_module_within_the_limit)
