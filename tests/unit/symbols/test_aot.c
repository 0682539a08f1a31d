#include "base/macros.h"
#include "daemon/symbols/aot_symbol.h"
#include "daemon/symbols/dwarf_lines.h"
#include "tests/unit/support/suite.h"

START_TEST(a_symbol_is_split_only_where_there_is_no_doubt) {
    static const char *const cases[][3] = {
        {"Shop_Shop_Cart__Add_Tax", "Shop_Shop_Cart.Add_Tax", ""},
        {"Shop_Cart___ctor", "Shop_Cart..ctor", ""},
        {"S_P_CoreLib_List_1<System___Canon>__Add", "S_P_CoreLib_List_1<System___Canon>.Add", "System.*"},
        {"Microsoft_Data_Row__Get<A__B>", "Microsoft_Data_Row.Get<A__B>", "Microsoft.*"},
        {"Shop_Cart___Add"}, /* Cart_.Add, or Cart._Add */
        {"Shop_Cart___c___Sum_b__4_0"},
        {"Shop_Cart__Add__Tax"},
        {"Shop_Cart__"},
        {"__GetGCStaticBase_Shop_Cart"},
        {"RhpNewFast"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct aot_name name;
        ck_assert_msg(aot_symbol_spell(cases[i][0], &name) == (cases[i][1] != NULL), "%s", cases[i][0]);
        if (cases[i][1] != NULL) {
            ck_assert_str_eq(name.method, cases[i][1]);
            ck_assert_str_eq(name.assembly, cases[i][2]);
        }
    }
}
END_TEST

/* clang-format off */
static const char UNIT[] =
    "\x4e\0\0\0" "\x04\0" "\x26\0\0\0"                   /* its size, its version and its header's size */
    "\x01\x01\x01\xfb\x0e\x0d" "\0\1\1\1\1\0\0\0\1\0\0\1" /* steps of lines from -5 in 14; 12 standard opcodes */
    "/src\0" "\0" "Cart.cs\0\1\0\0" "\0" "\0\0"
    "\0\x09\x02" "\x04\x10\0\0\0\0\0\0"                  /* address 0x1004 */
    "\x03\x09" "\x01"                                    /* line 10 */
    "\x84"                                               /* 8 bytes on, line 12 */
    "\x02\x04" "\x03\xe2\xdf\xfb\x07" "\x01"             /* 4 bytes on, a hidden line */
    "\x02\x10" "\0\x01\x01" "\0\x01\x01" "\x06\x06\x06";
/* clang-format on */

static struct dwarf_request request_for(size_t size, size_t limit_bytes) {
    return (struct dwarf_request){cursor_over(UNIT, size), 0x1000, 0x100, limit_bytes};
}

START_TEST(an_address_has_the_line_of_the_row_before_it_in_its_own_function) {
    struct dwarf_lines lines;
    struct dwarf_request request = request_for(sizeof UNIT - 1, MIB);
    ck_assert_int_eq(dwarf_lines_read(&lines, &request), 0);
    static const uint32_t expected[][2] = {{0x1000, 10}, {0x1004, 10}, {0x100b, 10}, {0x100c, 12}, {0x101f, 12}};
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        ck_assert_uint_eq(dwarf_lines_find(&lines, expected[i][0], 0x1000, 0x20).first, expected[i][1]);
    ck_assert_str_eq(dwarf_lines_find(&lines, 0x1004, 0x1000, 0x20).file->path, "/src/Cart.cs");
    ck_assert_ptr_null(dwarf_lines_find(&lines, 0x1020, 0x1020, 0x20).file);
    dwarf_lines_free(&lines);
}
END_TEST

START_TEST(a_unit_that_is_cut_short_or_too_large_gives_no_line) {
    struct dwarf_lines lines;
    for (size_t size = 0; size < sizeof UNIT - 1; size++) {
        struct dwarf_request request = request_for(size, MIB);
        ck_assert_int_eq(dwarf_lines_read(&lines, &request), 0);
        ck_assert_uint_eq(lines.row_count, 0);
        dwarf_lines_free(&lines);
    }
    struct dwarf_request request = request_for(sizeof UNIT - 1, 8);
    ck_assert_int_eq(dwarf_lines_read(&lines, &request), -EFBIG);
    ck_assert_uint_eq(lines.row_count, 0);
}
END_TEST

TEST_MAIN(a_symbol_is_split_only_where_there_is_no_doubt,
          an_address_has_the_line_of_the_row_before_it_in_its_own_function,
          a_unit_that_is_cut_short_or_too_large_gives_no_line)
