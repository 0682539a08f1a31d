#include "base/columns.h"

#include <stdlib.h>
#include <wchar.h>

int text_columns(const char *text) {
    int columns = 0;
    for (; *text != '\0'; text++) {
        if ((*text & 0xc0) == 0x80)
            continue;
        wchar_t character;
        mbstate_t state = {0};
        size_t size = mbrtowc(&character, text, MB_CUR_MAX, &state);
        int width = size <= MB_CUR_MAX ? wcwidth(character) : -1;
        columns += width >= 0 ? width : 1;
    }
    return columns;
}
