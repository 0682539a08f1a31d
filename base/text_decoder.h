/* The runtime's UTF-16 as UTF-8. */
#ifndef DOTPROF_BASE_TEXT_DECODER_H
#define DOTPROF_BASE_TEXT_DECODER_H

#include "base/error.h"

#include <iconv.h>
#include <stddef.h>
#include <stdint.h>

/* Borrowed UTF-16LE, unaligned and without its NUL. */
struct utf16 {
    const uint8_t *bytes;
    size_t units;
};

/* Converts UTF-16 for one thread at a time. All zeros is a closed decoder. */
struct text_decoder {
    iconv_t converter;
};

int text_decoder_open(struct text_decoder *decoder, struct error *err);
void text_decoder_close(struct text_decoder *decoder);

/* Writes `text` as UTF-8 with a NUL and returns its length. Lone surrogates become U+FFFD; what does not fit is cut
 * between characters (3 * units + 1 bytes always suffice). Control characters stay: see text_clean. */
size_t text_decode(struct text_decoder *decoder, struct utf16 text, char *out, size_t size);

#endif
