#include "daemon/heap/class_tree.h"
#include "tests/unit/support/suite.h"

static struct class_tree tree_of_shop(void) {
    static const char *const classes[][2] = {
        {"System.Object", ""},
        {"System.Array", "System.Object"},
        {"System.String", "System.Object"},
        {"System.ValueType", "System.Object"},
        {"System.Int32", "System.ValueType"},
        {"System.Byte", "System.ValueType"},
        {"System.MulticastDelegate", "System.Object"},
        {"System.Func`1", "System.MulticastDelegate"},
        {"System.List`1", "System.Object"},
        {"Shop.Item", "System.Object"},
        {"Shop.Book", "Shop.Item"},
        {"Shop.Basket", "System.List`1"},
        {"Shop.Import", "Elsewhere.Base"},
        {"Node", "System.Object"},
        {"Node", "Shop.Item"},
        {"Shop.Hen", "Shop.Egg"},
        {"Shop.Egg", "Shop.Hen"},
    };
    struct class_tree tree = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(classes); i++)
        ck_assert(class_tree_add(&tree, classes[i][0], classes[i][1], false));
    ck_assert(class_tree_add(&tree, "Shop.IPriced", "", true));
    return tree;
}

static void expect(bool can_hold, const char *const pairs[][2], size_t count) {
    struct class_tree tree = tree_of_shop();
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(class_tree_can_hold(&tree, pairs[i][0], pairs[i][1]) == can_hold, "%s = %s", pairs[i][0],
                      pairs[i][1]);
    class_tree_free(&tree);
}

START_TEST(a_field_holds_what_could_be_assigned_to_it) {
    static const char *const pairs[][2] = {
        {"Shop.Item", "Shop.Item"},
        {"Shop.Item", "Shop.Book"},
        {"System.Object", "Shop.Book[]"},
        {"System.Array", "System.Int32[,]"},
        {"Shop.Item[][]", "Shop.Book[][]"},
        {"System.Object[]", "System.Int32[][]"},
        {"System.Object[]", "Shop.IPriced[]"},
        {"Shop.IPriced", "Shop.Book"},
        {"System.List`1[Shop.Item]", "Shop.Basket"},
        {"System.List`1[Shop.Tree+Node[]]", "System.List`1[Shop.Tree+Node[]]"},
        {"Shop.Tree`1+Node[System.Int32][]", "Node[System.Int32][]"},
        {"System.Func`1[Shop.Item]", "System.Func`1[Shop.Book]"},
    };
    expect(true, pairs, ARRAY_LENGTH(pairs));
}
END_TEST

START_TEST(a_field_holds_nothing_else) {
    static const char *const pairs[][2] = {
        {"Shop.Book", "Shop.Item"},
        {"System.String", "System.Object"},
        {"Shop.Item", "Shop.Item[]"},
        {"Shop.Item[]", "Shop.Item"},
        {"Shop.Item[][]", "Shop.Item[]"},
        {"System.Byte[]", "System.Int32[]"},
        {"System.List`1[Shop.Item]", "System.List`1[Shop.Book]"},
        {"Shop.Tree+Node", "Shop.Book"},
        {"System.String", "Node"},
    };
    expect(false, pairs, ARRAY_LENGTH(pairs));
}
END_TEST

START_TEST(a_doubt_rules_nothing_out) {
    static const char *const pairs[][2] = {
        {"", "Shop.Item"},
        {"Elsewhere.Base", "Shop.Item"},
        {"Shop.Item", "Elsewhere.Derived"},
        {"Shop.Item", "Shop.Import"},
        {"Shop.Item", "Node"},
        {"Shop.Item", "Shop.Hen"},
        {"Shop.Item[]", "[unknown type]"},
        {"System.List`1[A,B]", "System.List`1[A\\,B]"},
        {"System.List`1[Long][]", "System.List`1[Lo~12345678"},
    };
    expect(true, pairs, ARRAY_LENGTH(pairs));
}
END_TEST

TEST_MAIN(a_field_holds_what_could_be_assigned_to_it, a_field_holds_nothing_else, a_doubt_rules_nothing_out)
