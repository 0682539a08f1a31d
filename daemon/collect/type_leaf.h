/* The frame that ends the stack of an allocation or an exception. */
#ifndef DOTPROF_COLLECT_TYPE_LEAF_H
#define DOTPROF_COLLECT_TYPE_LEAF_H

#include "base/text.h"
#include "base/text_decoder.h"
#include "daemon/symbols/csharp_name.h"

struct type_leaf {
    char name[CSHARP_NAME_MAX + 8];
};

/* `keyword` is "new" or "throw". */
struct type_leaf type_leaf(struct text_decoder *decoder, const char *keyword, struct utf16 type_name);

#endif
