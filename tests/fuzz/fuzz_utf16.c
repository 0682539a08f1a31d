/* The static program's iconv gives what glibc's does, for any bytes and any room. */
#include "base/cursor.h"
#include "static/utf16.h"
#include "tests/fuzz/fuzz.h"

#include <errno.h>

enum { MOST_ROOM = 255 };

struct outcome {
    char bytes[MOST_ROOM];
    size_t input_left;
    size_t room;
    int code;
};

typedef size_t convert_function(iconv_t converter, char **input, size_t *input_left, char **output, size_t *room);

static struct outcome run(convert_function *convert, iconv_t converter, struct cursor input) {
    struct outcome outcome = {.room = cursor_u8(&input)};
    outcome.input_left = cursor_left(&input);
    char *from = (char *)cursor_take(&input, outcome.input_left), *to = outcome.bytes;
    outcome.code = convert(converter, &from, &outcome.input_left, &to, &outcome.room) == (size_t)-1 ? errno : 0;
    return outcome;
}

/* Where a character is both bad and cut short, or finds no room, either may be told. */
static void compare(const char *to, const char *from, struct cursor input) {
    iconv_t converter = iconv_open(to, from);
    struct outcome theirs = run(iconv, converter, input);
    struct outcome ours = run(utf16_convert, utf16_open(to, from), input);
    assert(ours.input_left == theirs.input_left && ours.room == theirs.room && (ours.code == 0) == (theirs.code == 0));
    assert(memcmp(ours.bytes, theirs.bytes, sizeof ours.bytes) == 0);
    iconv_close(converter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    compare("UTF-8", "UTF-16LE", cursor_over(data, size));
    compare("UTF-16LE", "UTF-8", cursor_over(data, size));
    return 0;
}
