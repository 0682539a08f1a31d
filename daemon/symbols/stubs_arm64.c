/* The same kinds as in stubs_x64.c. An instruction is four bytes, the lowest first. */
#include "daemon/symbols/stub_kind.h"

#define LOAD(digit) "." digit "....58" /* ldr x9 to x12, from a constant nearby */
#define JUMP_X9 "20011fd6"
#define JUMP_X10 "40011fd6"
#define JUMP_X11 "60011fd6"
#define JUMP_X12 "80011fd6"
#define JUMP_X16 "00021fd6"
#define RETURN "c0035fd6"
#define FOLLOW_X0 "00....f9" /* ldr x0, [x0, N] */
#define FOLLOW_X9 "29....f9"

const struct stub_shape STUBS_ARM64[] = {
    {"[call counting]", LOAD("9") "2a0140794a0500712a01007960000054" LOAD("9") JUMP_X9 LOAD("a") JUMP_X10, 0, 0},
    /* The second has a memory barrier, from .NET 9 on. */
    {"[method entry]", LOAD("b") JUMP_X11 LOAD("c") LOAD("b") JUMP_X11, 0, 0},
    {"[method entry]", LOAD("b") JUMP_X11 "bf3903d5" LOAD("c") LOAD("b") JUMP_X11, 0, 0},
    {"[method entry]", LOAD("a") LOAD("c") JUMP_X10, 0, 0},
    /* Interface calls that expect one type, those that look it up in a cache, calls through a class's table, and calls
     * of a boxed struct's method. */
    {"[virtual call]", "0d0040f9e90000102a3140a9bf010aeb41000054" JUMP_X12 LOAD("9") JUMP_X9, 0, 0},
    {"[virtual call]", "0c0040f989314c8b", 0, 108},
    {"[virtual call]", "090040f9" FOLLOW_X9 FOLLOW_X9 JUMP_X9, 0, 0},
    {"[virtual call]", "0020009170000058" JUMP_X16, 0, 0},
    /* stlr x15, [x14]. Before it are the entries that first fetch the reference, or check where it goes. */
    {"[write barrier]", "cffd9fc8" LOAD("c"), 48, 160},
    {"[delegate call]", "101040f90b800091", 0, 32},
    /* Constants as arguments of a helper, a constant as the result, and slots of a generic dictionary. */
    {"[runtime lookup]", "..31c1a8" JUMP_X12, 8, 0},
    {"[runtime lookup]", "40000058c0031fd6", 0, 0},
    {"[runtime lookup]", FOLLOW_X0 "400000b4" RETURN, 12, 0},
    {0},
};
