#include "static/utf16.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A converter has no state, so its handle is only its direction. */
enum direction { TO_UTF8 = 1, TO_UTF16 };
enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, FIRST_PAIRED = 0x10000, LAST_CHARACTER = 0x10ffff };

static bool is_surrogate(uint32_t value) {
    return (value & ~0x7ffU) == HIGH_SURROGATE;
}

/* The readers return the character's size in bytes, -EILSEQ, or -EINVAL if the input ends inside it. */
static int read_utf16(const uint8_t *bytes, size_t size, uint32_t *character) {
    if (size < 2)
        return -EINVAL;
    *character = bytes[0] | (uint32_t)bytes[1] << 8;
    if (!is_surrogate(*character))
        return 2;
    if (*character >= LOW_SURROGATE)
        return -EILSEQ;
    if (size < 4)
        return -EINVAL;
    uint32_t low = bytes[2] | (uint32_t)bytes[3] << 8;
    if (!is_surrogate(low) || low < LOW_SURROGATE)
        return -EILSEQ;
    *character = FIRST_PAIRED + ((*character - HIGH_SURROGATE) << 10) + (low - LOW_SURROGATE);
    return 4;
}

static int read_utf8(const uint8_t *bytes, size_t size, uint32_t *character) {
    static const uint32_t SMALLEST[] = {[2] = 0x80, [3] = 0x800, [4] = FIRST_PAIRED};
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return -EILSEQ;
    int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *character &= 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if ((size_t)i == size)
            return -EINVAL;
        if ((bytes[i] & 0xc0) != 0x80)
            return -EILSEQ;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    return *character < SMALLEST[length] || *character > LAST_CHARACTER || is_surrogate(*character) ? -EILSEQ : length;
}

/* The writers return the size in bytes, or -E2BIG. */
static int write_utf8(uint32_t character, uint8_t *out, size_t room) {
    int length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < FIRST_PAIRED ? 3 : 4;
    if ((size_t)length > room)
        return -E2BIG;
    for (int i = length - 1; i > 0; i--, character >>= 6)
        out[i] = 0x80 | (character & 0x3f);
    out[0] = (uint8_t)(length == 1 ? character : 0xff00U >> length | character);
    return length;
}

static int write_utf16(uint32_t character, uint8_t *out, size_t room) {
    int length = character < FIRST_PAIRED ? 2 : 4;
    if ((size_t)length > room)
        return -E2BIG;
    if (length == 4) {
        uint32_t offset = character - FIRST_PAIRED;
        character = (HIGH_SURROGATE + (offset >> 10)) | (LOW_SURROGATE + (offset & 0x3ff)) << 16;
    }
    for (int i = 0; i < length; i++)
        out[i] = (uint8_t)(character >> 8 * i);
    return length;
}

iconv_t utf16_open(const char *to, const char *from) {
    if (strcmp(to, "UTF-8") == 0 && strcmp(from, "UTF-16LE") == 0)
        return (iconv_t)TO_UTF8;
    if (strcmp(to, "UTF-16LE") == 0 && strcmp(from, "UTF-8") == 0)
        return (iconv_t)TO_UTF16;
    errno = EINVAL;
    return (iconv_t)-1;
}

size_t utf16_convert(iconv_t converter, char **input, size_t *input_left, char **output, size_t *room) {
    if (input == NULL || *input == NULL)
        return 0;
    bool to_utf8 = converter == (iconv_t)TO_UTF8;
    uint8_t *from = (uint8_t *)*input, *from_end = from + *input_left;
    uint8_t *to = (uint8_t *)*output, *to_end = to + *room;
    int result = 0;
    while (from < from_end) {
        uint32_t character = 0;
        size_t left = (size_t)(from_end - from), space = (size_t)(to_end - to);
        int taken = result = to_utf8 ? read_utf16(from, left, &character) : read_utf8(from, left, &character);
        if (result > 0)
            result = to_utf8 ? write_utf8(character, to, space) : write_utf16(character, to, space);
        if (result < 0)
            break;
        from += taken;
        to += result;
    }
    *input = (char *)from;
    *input_left = (size_t)(from_end - from);
    *output = (char *)to;
    *room = (size_t)(to_end - to);
    if (result >= 0)
        return 0;
    errno = -result;
    return (size_t)-1;
}

int utf16_close(iconv_t converter) {
    (void)converter;
    return 0;
}
