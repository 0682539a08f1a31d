#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static bool is_continuation(unsigned char byte) {
    return (byte & 0xc0) == 0x80;
}

/* The length of the printable character at `text`, or 0. The C library's own test depends on the locale. */
static size_t printable_length(const unsigned char *text) {
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    static const uint32_t smallest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000}; /* below 0xa0 lie more controls */
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc0 || text[0] > 0xf4)
        return 0;
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(text[i]))
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    bool breaks_line = code == 0x2028 || code == 0x2029;
    return code >= smallest[length] && code <= 0x10ffff && !is_surrogate && !breaks_line ? length : 0;
}

void text_clean(char *text) {
    while (*text != '\0') {
        size_t length = printable_length((const unsigned char *)text);
        if (length == 0)
            *text++ = '?';
        text += length;
    }
}

void text_copy(char *out, size_t size, const char *text) {
    if (text == NULL)
        text = "";
    size_t length = strnlen(text, size - 1);
    for (int i = 0; i < 3 && length > 0 && is_continuation((unsigned char)text[length]); i++)
        length--;
    memmove(out, text, length);
    out[length] = '\0';
    text_clean(out);
}

void text_copy_distinct(char *out, size_t size, const char *text, size_t length) {
    const size_t ending = strlen("~12345678");
    size_t kept = length < size ? length : size - 1 - ending;
    while (kept > 0 && kept < length && is_continuation((unsigned char)text[kept]))
        kept--;
    memcpy(out, text, kept);
    out[kept] = '\0';
    text_clean(out);
    if (kept < length)
        snprintf(out + kept, size - kept, "~%08" PRIx32, (uint32_t)XXH3_64bits(text, length));
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_starts_with_any(const char *text, const char *const *prefixes) {
    while (*prefixes != NULL && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}
