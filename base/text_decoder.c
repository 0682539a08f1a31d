#include "base/text_decoder.h"

#include <string.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

int text_decoder_open(struct text_decoder *decoder, struct error *err) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16LE");
    if ((intptr_t)converter == -1)
        return error_system(err, -errno, "cannot load the C library's UTF-16 converter");
    decoder->converter = converter;
    return 0;
}

void text_decoder_close(struct text_decoder *decoder) {
    if (decoder->converter != NULL)
        iconv_close(decoder->converter);
    decoder->converter = NULL;
}

size_t text_decode(struct text_decoder *decoder, struct utf16 text, char *out, size_t size) {
    char *input = (char *)text.bytes;
    size_t input_left = 2 * text.units;
    char *end = out;
    size_t room = size - 1;
    const size_t replacement_size = strlen(REPLACEMENT_CHARACTER);
    while (input_left > 0 && iconv(decoder->converter, &input, &input_left, &end, &room) == (size_t)-1) {
        if (errno == E2BIG || room < replacement_size)
            break;
        end = mempcpy(end, REPLACEMENT_CHARACTER, replacement_size);
        room -= replacement_size;
        input += 2;
        input_left -= 2;
    }
    *end = '\0';
    return (size_t)(end - out);
}
