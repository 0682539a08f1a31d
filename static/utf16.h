/* iconv between UTF-8 and UTF-16LE, and no others. glibc keeps UTF-16 in a plug-in. */
#ifndef DOTPROF_STATIC_UTF16_H
#define DOTPROF_STATIC_UTF16_H

#include "static/stand_ins.h"

#include <iconv.h>

iconv_t utf16_open(const char *to, const char *from) IN_PLACE_OF(iconv_open);
size_t utf16_convert(iconv_t converter, char **input, size_t *input_left, char **output, size_t *room)
    IN_PLACE_OF(iconv);
int utf16_close(iconv_t converter) IN_PLACE_OF(iconv_close);

#endif
