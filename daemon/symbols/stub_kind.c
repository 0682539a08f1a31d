#include "daemon/symbols/stub_kind.h"

#include "base/macros.h"

#include <string.h>

#define ADDRESS "................"
#define OFFSET "........"

/* A stub is its telltale code, as a pattern, and a few bytes that vary on either side. */
static const struct shape {
    const char *name;
    const char *code;
    uint8_t before;
    uint8_t after;
} SHAPES[] = {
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
};

bool code_matches(const char *pattern, const uint8_t *code) {
    for (size_t i = 0; pattern[i] != '\0'; i++)
        if (pattern[i] != '.' && pattern[i] != "0123456789abcdef"[i % 2 == 0 ? code[i / 2] >> 4 : code[i / 2] & 0xf])
            return false;
    return true;
}

struct stub stub_recognise(const uint8_t *code, size_t size, size_t position) {
    for (const struct shape *shape = SHAPES; shape < SHAPES + ARRAY_LENGTH(SHAPES); shape++) {
        size_t length = strlen(shape->code) / 2;
        size_t reach = length + shape->after;
        for (size_t at = position - MIN(position, reach - 1); at <= position + shape->before && at + length <= size;
             at++) {
            if (!code_matches(shape->code, code + at))
                continue;
            /* What varies may belong to a neighbour, so it is not claimed for more than this one address. */
            bool is_inside = position >= at && position < at + length;
            return (struct stub){shape->name, is_inside ? at : position, is_inside ? length : 1};
        }
    }
    return (struct stub){.start = position, .size = 1};
}
