#include "daemon/symbols/stub_kind.h"
#include "tests/unit/support/suite.h"

#define ASSERT_STUB(name, ...) \
    assert_stub(name, (const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__}))

static void assert_stub(const char *name, const uint32_t *code, size_t size) {
    for (size_t at = 0; at < size; at += sizeof *code)
        ck_assert_pstr_eq(stub_recognise(STUBS_ARM64, (const uint8_t *)code, size, at).name, name);
}

/* As they lay in processes of .NET 8 and 10. */
START_TEST(every_instruction_of_a_stub_has_its_name) {
    ASSERT_STUB("[method entry]", 0x5802000b, 0xd61f0160, 0x5802000c, 0x5802002b, 0xd61f0160);
    ASSERT_STUB("[method entry]", 0x5802000b, 0xd61f0160, 0xd50339bf, 0x5801ffec, 0x5802000b, 0xd61f0160);
    ASSERT_STUB("[method entry]", 0x5802004a, 0x5801ffec, 0xd61f0140);
    ASSERT_STUB("[call counting]", 0x58020009, 0x7940012a, 0x7100054a, 0x7900012a, 0x54000060, 0x5801ffa9, 0xd61f0120,
                0x5801ffaa, 0xd61f0140);
    ASSERT_STUB("[virtual call]", 0xf940000d, 0x100000e9, 0xa940312a, 0xeb0a01bf, 0x54000041, 0xd61f0180, 0x580000c9,
                0xd61f0120);
    ASSERT_STUB("[virtual call]", 0xf9400009, 0xf9405129, 0xf9400d29, 0xd61f0120);
    ASSERT_STUB("[write barrier]", 0xd503201f, 0xc89ffdcf, 0x58001f0c, 0x58001f31);
    ASSERT_STUB("[delegate call]", 0xf9401010, 0x9100800b, 0xaa0103e0, 0xaa0203e1, 0xd61f0200);
    ASSERT_STUB("[runtime lookup]", 0x91000001, 0x10000068, 0xa8c13100, 0xd61f0180);
    ASSERT_STUB("[runtime lookup]", 0x91000009, 0xf9401800, 0xf9400000, 0xf9402000, 0xb4000040, 0xd65f03c0);
}
END_TEST

START_TEST(a_method_is_no_stub) {
    ASSERT_STUB(NULL, 0xa9bf7bfd, 0x910003fd, 0xf9400000, 0xa8c17bfd, 0xd65f03c0);
}
END_TEST

TEST_MAIN(every_instruction_of_a_stub_has_its_name, a_method_is_no_stub)
