#include "daemon/collect/type_leaf.h"

#include <stdio.h>

struct type_leaf type_leaf(struct text_decoder *decoder, const char *keyword, struct utf16 type_name) {
    char decoded[4 * CSHARP_NAME_MAX];
    char readable[CSHARP_NAME_MAX];
    text_decode(decoder, type_name, decoded, sizeof decoded);
    size_t length = csharp_type_name(decoded, readable);
    struct type_leaf leaf;
    snprintf(leaf.name, sizeof leaf.name, "%.6s %s", keyword, length > 0 ? readable : "[unknown]");
    return leaf;
}
