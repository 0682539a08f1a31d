#include "daemon/symbols/stub_kind.h"

#define ADDRESS "................"
#define OFFSET "........"

const struct stub_shape STUBS_X64[] = {
    /* Counts calls until the method is compiled again. */
    {"[call counting]", "488b05....000066ff087406ff25....0000ff25....0000", 0, 0},
    /* Jumps to a method's current code. */
    {"[method entry]", "ff25....00004c8b15....0000ff25....0000", 0, 0},
    {"[method entry]", "4c8b15....0000ff25....0000", 0, 0},
    /* Interface calls that expect one type, those that look it up in a cache, and calls through a class's table. */
    {"[virtual call]", "48b8" ADDRESS "4839079048b8" ADDRESS, 0, 16},
    {"[virtual call]", "5249ba" ADDRESS "488bd048c1e80c4803c24835", 3, 72},
    {"[virtual call]", "488b07488b40..ff60..", 0, 0},
    {"[virtual call]", "488b07488b80" OFFSET "ff60..", 0, 0},
    /* Steps over the header of a boxed struct, whose method is called through an interface. */
    {"[virtual call]", "4883c70848b8" ADDRESS "ffe0", 0, 0},
    /* Stores a reference and marks it for the collector: with regions, and without. */
    {"[write barrier]", "4889374989f848b8" ADDRESS, 0, 160},
    {"[write barrier]", "4889374889f849ba" ADDRESS, 0, 128},
    /* Moves the arguments of a delegate to a static method. */
    {"[delegate call]", "4d8b53204983c320", 24, 3},
    /* Precompiled code gets types, statics and helpers through these. */
    {"[runtime lookup]", "4885c07401c348b." ADDRESS "e9" OFFSET, 16, 0},
    {"[runtime lookup]", "48b." ADDRESS "e9" OFFSET "cc", 3, 0},
    {"[runtime lookup]", "48b8" ADDRESS "c3cc", 0, 0},
    {"[runtime lookup]", "48a1" ADDRESS "4883c0..c3cc", 0, 0},
    {"[runtime lookup]", "488b47..488b40..c3cc", 0, 0},
    {0},
};
