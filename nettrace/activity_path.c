#include "nettrace/activity_path.h"

#include "base/cursor.h"

#include <inttypes.h>
#include <stdio.h>

#define CHECKSUM_SEED UINT32_C(0x599D99AD)

enum { PATH_NIBBLES = 24 };
enum { CODE_END = 0, CODE_LAST_NUMBER = 0xA, CODE_OVERFLOW = 0xB, CODE_ONE_BYTE = 0xC };

struct guid_text guid_format(const uint8_t bytes[16]) {
    struct guid_text guid;
    const uint8_t *b = bytes;
    snprintf(guid.text, sizeof guid.text, "%02x%02x%02x%02x-%02x%02x-%02x%02x-%02x%02x-%02x%02x%02x%02x%02x%02x", b[3],
             b[2], b[1], b[0], b[5], b[4], b[7], b[6], b[8], b[9], b[10], b[11], b[12], b[13], b[14], b[15]);
    return guid;
}

static bool is_path(const uint8_t id[16], uint32_t pid) {
    uint32_t words[4];
    memcpy(words, id, sizeof words);
    uint32_t sum = words[0] + words[1] + words[2] + CHECKSUM_SEED;
    return words[3] == (sum ^ pid) || words[3] == sum;
}

static unsigned take_nibble(const uint8_t *id, unsigned *position) {
    unsigned at = (*position)++;
    return at >= PATH_NIBBLES ? CODE_END : at % 2 == 0 ? id[at / 2] >> 4 : id[at / 2] & 0xFU;
}

/* The number fills whole bytes. A nibble between its code and those holds its top bits. */
static bool take_long_number(const uint8_t *id, unsigned *position, unsigned size, uint64_t *number) {
    uint64_t top = *position % 2 == 1 ? take_nibble(id, position) : 0;
    if (*position + 2 * size > PATH_NIBBLES)
        return false;
    *number = 0;
    memcpy(number, id + *position / 2, size);
    *number |= top << (8 * size);
    *position += 2 * size;
    return true;
}

struct guid_text activity_path_format(const uint8_t id[16], uint32_t pid) {
    if (!is_path(id, pid))
        return guid_format(id);
    struct guid_text path = {"/"};
    size_t length = 1;
    for (unsigned position = 0, code; (code = take_nibble(id, &position)) != CODE_END;) {
        bool overflow = code == CODE_OVERFLOW;
        if (overflow && (code = take_nibble(id, &position)) < CODE_ONE_BYTE)
            return guid_format(id);
        uint64_t number = code;
        if (code > CODE_LAST_NUMBER && !take_long_number(id, &position, code - CODE_ONE_BYTE + 1, &number))
            return guid_format(id);
        /* No nibble takes more than three characters, so this is never cut. */
        length +=
            (size_t)snprintf(path.text + length, sizeof path.text - length, "%c%" PRIu64, overflow ? '$' : '/', number);
    }
    return path;
}
