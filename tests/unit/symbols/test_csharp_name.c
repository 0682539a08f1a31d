#include "base/buffer.h"
#include "base/random.h"
#include "base/text.h"
#include "daemon/symbols/csharp_name.h"
#include "tests/unit/support/suite.h"

#include <string.h>

START_TEST(methods_read_like_csharp) {
    static const char *const cases[][3] = {
        {"Shop.Cart", "Add", "Shop.Cart.Add"},
        {"Cart", ".ctor", "Cart..ctor"},
        {"Shop.Cart+Line", "get_Total", "Shop.Cart.Line.get_Total"},
        {"System.Collections.Generic.List`1[System.Double]", "Add", "System.Collections.Generic.List<Double>.Add"},
        {"A.Map`2+Enumerator[System.__Canon,System.Int32]", "MoveNext", "A.Map<T, Int32>.Enumerator.MoveNext"},
        {"A.Outer`1+Inner`1[System.Byte,B.Pair`2[System.Char,System.Int64[]]]", "Run",
         "A.Outer<Byte>.Inner<Pair<Char, Int64[]>>.Run"},
        {"A.List`1[[System.Int32, System.Private.CoreLib, Version=8.0.0.0]]", "Add", "A.List<Int32>.Add"},
        {"A.List`1", "Add", "A.List.Add"},
        {"Shop+<CheckoutAsync>d__4", "MoveNext", "Shop.CheckoutAsync"},
        {"Shop`1+<FindAsync>d__4`1[System.Int32,System.Byte]", "MoveNext", "Shop<Int32>.FindAsync"},
        {"Shop+<Items>d__2", "System.IDisposable.Dispose", "Shop.Items.Dispose"},
        {"Shop+<Items>d__2", "<>m__Finally1", "Shop.Items.finally"},
        {"Shop+<System-IAsyncDisposable-DisposeAsync>d__9", "MoveNext", "Shop.DisposeAsync"},
        {"Shop", "System.Collections.Generic.IEnumerable<System.String>.GetEnumerator", "Shop.GetEnumerator"},
        {"Shop+<>c", "<Sort>b__3_1", "Shop.Sort.lambda#1"},
        {"Shop+<>c", "<.cctor>b__3_0", "Shop..cctor.lambda#0"},
        {"Shop+<>c__DisplayClass3_0", "<Sort>b__2", "Shop.Sort.lambda#2"},
        {"Shop+<>c__DisplayClass3_0", ".ctor", "Shop.<closure>..ctor"},
        {"Shop+<>c__5`1[System.Int32]", "<Sort>b__5_0", "Shop.Sort.lambda#0"},
        {"Shop", "<Sort>g__Swap_Two|3_0", "Shop.Sort.Swap_Two"},
        {"Shop+<>c+<<Serve>b__0_1>d", "MoveNext", "Shop.Serve.lambda#1"},
        {"Program", "<Main>$", "Program.Main"},
        {"Program+<<Main>$>d__0", "MoveNext", "Program.Main"},
        {"Program+<<<Main>$>g__Load|0_1>d", "MoveNext", "Program.Main.Load"},
        {"Shop.<Cart>F0A1B2__Helper", "Run", "Shop.Helper.Run"},
        {"<PrivateImplementationDetails>", "ComputeStringHash", "<PrivateImplementationDetails>.ComputeStringHash"},
        {"A.Box`1[Shop+<Go>d__1]", "MoveNext", "A.Box<Shop.Go>.MoveNext"},
        {"Odd\\+Name", "Größe", "Odd+Name.Größe"},
        {"Shop+VB$StateMachine_2_Checkout_Async", "MoveNext", "Shop.Checkout_Async"},
        {"Shop+VB$StateMachine_12_Find`1[System.Int32]", "Dispose", "Shop.Find.Dispose"},
        {"Shop+_Closure$__4-0", "_Lambda$__0", "Shop.method#4.lambda#0"},
        {"Shop+_Closure$__4-0", ".ctor", "Shop.<closure>..ctor"},
        {"Shop+_Closure$__", "_Lambda$__5-1", "Shop.method#5.lambda#1"},
        {"Shop", "_Lambda$__6-0", "Shop.method#6.lambda#0"},
        {"Shop+_Closure$__4-1+VB$StateMachine___Lambda$__2", "MoveNext", "Shop.method#4.lambda#2"},
        {"VB$AnonymousType_0`1[System.Int32]", "ToString", "AnonymousType0<Int32>.ToString"},
        {"dynamicClass", "Read.Row", "Read.Row"},
        {"ILStubClass", "IL_STUB_PInvoke", "IL_STUB_PInvoke"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char name[CSHARP_NAME_MAX];
        size_t length = csharp_method_name(cases[i][0], cases[i][1], name);
        ck_assert_str_eq(name, cases[i][2]);
        ck_assert_uint_eq(length, strlen(name));
    }
}
END_TEST

START_TEST(types_read_like_csharp) {
    static const char *const cases[][2] = {
        {"System.Int32[]", "System.Int32[]"},
        {"System.Byte[,][]", "System.Byte[,][]"},
        {"System.Void*", "System.Void*"},
        {"A.Map`2+Entry[System.String,System.Object][]", "A.Map<String, Object>.Entry[]"},
        {"Entry[System.String,System.Object][]", "Entry<String, Object>[]"},
        {"Shop+<>c__DisplayClass3_0", "Shop.<closure>"},
        {"<>f__AnonymousType0`1[System.Int32]", "AnonymousType0<Int32>"},
        {"", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char name[CSHARP_NAME_MAX];
        csharp_type_name(cases[i][0], name);
        ck_assert_str_eq(name, cases[i][1]);
    }
}
END_TEST

START_TEST(a_long_type_loses_its_arguments_and_keeps_its_method) {
    struct buffer type = {0};
    buffer_append_text(&type, "A.Wide`300[");
    for (int i = 0; i < 300; i++)
        buffer_append_text(&type, "System.Decimal,");
    char name[CSHARP_NAME_MAX];
    csharp_method_name(buffer_text(&type), "Run", name);
    ck_assert_str_eq(name, "A.Wide<...>.Run");
    buffer_free(&type);
}
END_TEST

START_TEST(any_input_gives_whole_characters_within_the_limit) {
    static const char *const pieces[] = {
        "<",           ">",         "[", "]", "`2", "`", "+",  ".", ",", "\\", "<>c", "d__",
        "b__",         "g__",       "|", "$", "*",  "é", "漢", "A", "-", "_",  "VB$", "VB$StateMachine_",
        "_Closure$__", "_Lambda$__"};
    struct random random = {1};
    for (int round = 0; round < 4000; round++) {
        struct buffer texts[2] = {0};
        for (size_t i = 0; i < 2; i++)
            for (uint64_t left = random_below(&random, round % 20 == 0 ? 1500 : 20); left > 0; left--)
                buffer_append_text(&texts[i], pieces[random_below(&random, ARRAY_LENGTH(pieces))]);
        char name[CSHARP_NAME_MAX];
        size_t length = csharp_method_name(buffer_text(&texts[0]), buffer_text(&texts[1]), name);
        ck_assert_uint_eq(length, strlen(name));
        text_clean(name);
        ck_assert_ptr_null(strchr(name, '?'));
        buffer_free(&texts[0]);
        buffer_free(&texts[1]);
    }
}
END_TEST

TEST_MAIN(methods_read_like_csharp, types_read_like_csharp, a_long_type_loses_its_arguments_and_keeps_its_method,
          any_input_gives_whole_characters_within_the_limit)
