#include "daemon/symbols/stub_kind.h"

#include "base/macros.h"

#include <string.h>

bool code_matches(const char *pattern, const uint8_t *code) {
    for (size_t i = 0; pattern[i] != '\0'; i++)
        if (pattern[i] != '.' && pattern[i] != "0123456789abcdef"[i % 2 == 0 ? code[i / 2] >> 4 : code[i / 2] & 0xf])
            return false;
    return true;
}

struct stub stub_recognise(const struct stub_shape *shapes, const uint8_t *code, size_t size, size_t position) {
    for (const struct stub_shape *shape = shapes; shape->name != NULL; shape++) {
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
