#include "config/values.h"

#include "base/clock.h"
#include "config/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define BLANKS " \t\r\n"

/* The first name is the one that we write. Tables run from the largest unit down, and end in a zero row. */
struct unit {
    int64_t scale;
    const char *names[6];
};

static const struct unit TIME_UNITS[] = {
    {NS_PER_DAY, {"d", "day", "days"}},
    {NS_PER_HOUR, {"h", "hr", "hrs", "hour", "hours"}},
    {NS_PER_MINUTE, {"m", "min", "mins", "minute", "minutes"}},
    {NS_PER_SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {NS_PER_MS, {"ms", "msec", "millisecond", "milliseconds"}},
    {NS_PER_US, {"us"}},
    {1, {"ns"}},
    {7 * NS_PER_DAY, {"w", "week", "weeks"}}, /* last, so that it is read but never written */
    {0, {NULL}},
};

static const struct unit SIZE_UNITS[] = {
    {INT64_C(1) << 40, {"TiB", "Ti", "TB", "T"}},
    {INT64_C(1) << 30, {"GiB", "Gi", "GB", "G"}},
    {INT64_C(1) << 20, {"MiB", "Mi", "MB", "M"}},
    {INT64_C(1) << 10, {"KiB", "Ki", "KB", "K"}},
    {1, {"B", "byte", "bytes", ""}},
    {0, {NULL}},
};

static const char *skip_blanks(const char *text) {
    return text + strspn(text, BLANKS);
}

bool value_trim(const char *text, size_t length, char *out, size_t size) {
    for (; length > 0 && isspace((unsigned char)*text); length--)
        text++;
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    if (length >= size)
        return false;
    memcpy(out, text, length);
    out[length] = '\0';
    return true;
}

/* Reads digits with an optional point, and the blanks after them. Signs, exponents and hex are no such number. */
static bool read_number(const char **cursor, long double *number) {
    const char *start = skip_blanks(*cursor);
    char *end;
    *number = strtold(start, &end);
    if (end == start || end != start + strspn(start, DIGITS "."))
        return false;
    *cursor = skip_blanks(end);
    return true;
}

/* Reads a unit's name and the blanks after it. Returns its scale, or 0. */
static int64_t read_unit(const char **cursor, const struct unit *units) {
    size_t length = 0;
    while (isalpha((unsigned char)(*cursor)[length]))
        length++;
    for (; units->scale != 0; units++) {
        for (const char *const *name = units->names; *name != NULL; name++) {
            if (strlen(*name) == length && strncasecmp(*cursor, *name, length) == 0) {
                *cursor = skip_blanks(*cursor + length);
                return units->scale;
            }
        }
    }
    return 0;
}

/* `1h30m`, or bare seconds. */
static bool read_unit_duration(const char *text, long double *ns) {
    *ns = 0;
    for (bool first = true; first || *text != '\0'; first = false) {
        long double number;
        if (!read_number(&text, &number))
            return false;
        int64_t scale = first && *text == '\0' ? NS_PER_SECOND : read_unit(&text, TIME_UNITS);
        if (scale == 0)
            return false;
        *ns += number * (long double)scale;
    }
    return true;
}

/* hh:mm:ss, with days before it as a TimeSpan (`d.`) or dotnet-trace (`dd:`) writes them. */
static bool read_clock_duration(const char *text, long double *ns) {
    long double parts[4];
    size_t count = 0;
    text = skip_blanks(text);
    size_t leading = strspn(text, DIGITS);
    bool dotted_days = leading > 0 && text[leading] == '.';
    if (dotted_days) {
        parts[count++] = (long double)strtoull(text, NULL, 10);
        text += leading + 1;
    }
    for (;; text++) {
        if (count == 4 || !read_number(&text, &parts[count++]))
            return false;
        if (*text != ':')
            break;
    }
    if (*text != '\0' || count < (dotted_days ? 4 : 3) || parts[count - 1] >= 60 || parts[count - 2] >= 60)
        return false;
    *ns = parts[count - 1] * NS_PER_SECOND + parts[count - 2] * NS_PER_MINUTE + parts[count - 3] * NS_PER_HOUR;
    if (count == 4)
        *ns += parts[0] * NS_PER_DAY;
    return true;
}

/* Rounds to a whole number that fits an int64_t. */
static int round_checked(const char *text, long double number, int64_t *whole, struct error *err) {
    if (number >= 9e18L)
        return error_set(err, -EINVAL, "'%.40s' is too large", text);
    *whole = (int64_t)(number + 0.5L);
    return 0;
}

int value_parse_duration(const char *text, int64_t *ns, struct error *err) {
    long double total = 0;
    if (!(strchr(text, ':') != NULL ? read_clock_duration(text, &total) : read_unit_duration(text, &total)))
        return error_set(err, -EINVAL, "'%.40s' is not a duration; write 500ms, 30s, 5m, 1h30m, 7d or hh:mm:ss", text);
    return round_checked(text, total, ns, err);
}

int value_parse_size(const char *text, uint64_t *bytes, struct error *err) {
    const char *cursor = text;
    long double number;
    int64_t scale = read_number(&cursor, &number) ? read_unit(&cursor, SIZE_UNITS) : 0;
    if (scale == 0 || *cursor != '\0')
        return error_set(err, -EINVAL, "'%.40s' is not a size; write 512KiB, 16MiB or 1.5GiB", text);
    int64_t whole = 0;
    if (round_checked(text, number * (long double)scale, &whole, err) < 0)
        return -EINVAL;
    *bytes = (uint64_t)whole;
    return 0;
}

int value_parse_percent(const char *text, double *fraction, struct error *err) {
    const char *cursor = text;
    long double number;
    if (!read_number(&cursor, &number) || *cursor != '%' || *skip_blanks(cursor + 1) != '\0')
        return error_set(err, -EINVAL, "'%.40s' is not a percentage; write it with its sign, as 2%% or 0.5%%", text);
    *fraction = (double)(number / 100);
    return 0;
}

int value_parse_count(const char *text, uint64_t *count, struct error *err) {
    const char *cursor = text;
    long double number;
    if (strchr(text, '.') != NULL || !read_number(&cursor, &number) || *cursor != '\0')
        return error_set(err, -EINVAL, "'%.40s' is not a whole number; write digits only", text);
    int64_t whole = 0;
    if (round_checked(text, number, &whole, err) < 0)
        return -EINVAL;
    *count = (uint64_t)whole;
    return 0;
}

int value_parse_choice(const char *text, const char *const *choices, unsigned *index, struct error *err) {
    char word[VALUE_TEXT_SIZE] = "";
    char listed[2 * VALUE_TEXT_SIZE] = "";
    value_trim(text, strlen(text), word, sizeof word);
    struct spelling search = {.typed = word};
    for (unsigned i = 0; choices[i] != NULL; i++) {
        if (strcasecmp(word, choices[i]) == 0) {
            *index = i;
            return 0;
        }
        spelling_consider(&search, choices[i]);
        size_t used = strlen(listed);
        snprintf(listed + used, sizeof listed - used, "%s%s", i > 0 ? ", " : "", choices[i]);
    }
    if (spelling_is_close(&search))
        return error_set(err, -EINVAL, "'%.40s' is not one of %s; did you mean '%s'?", text, listed, search.nearest);
    return error_set(err, -EINVAL, "'%.40s' is not one of %s", text, listed);
}

int value_parse_bool(const char *text, bool *value, struct error *err) {
    static const char *const words[] = {"true", "false", "yes", "no", "on", "off", "1", "0", NULL};
    unsigned index = 0;
    if (value_parse_choice(text, words, &index, err) < 0)
        return -EINVAL;
    *value = index % 2 == 0;
    return 0;
}

int value_parse_types(const char *text, unsigned *types, struct error *err) {
    enum { ALL = PROFILE_TYPE_COUNT, NONE, END };
    const char *names[] = {[ALL] = "all", [NONE] = "none", [END] = NULL};
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        names[type] = profile_type_info(type)->name;

    unsigned named = 0;
    for (const char *item = text + strspn(text, "," BLANKS); *item != '\0'; item += strspn(item, "," BLANKS)) {
        char word[VALUE_TEXT_SIZE];
        size_t length = strcspn(item, "," BLANKS);
        snprintf(word, sizeof word, "%.*s", (int)length, item);
        unsigned index = 0;
        if (value_parse_choice(word, names, &index, err) < 0)
            return -EINVAL;
        named |= index == ALL ? PROFILE_ALL_TYPES : PROFILE_BIT(index);
        item += length;
    }
    if (named == 0)
        return error_set(err, -EINVAL, "no type is named; write a list such as cpu,alloc, or all");
    if (named > PROFILE_BIT(NONE))
        return error_set(err, -EINVAL, "'%.40s' has both none and a type; leave one of them out", text);
    *types = named & PROFILE_ALL_TYPES;
    return 0;
}

const char *value_format_duration(int64_t ns, char out[VALUE_TEXT_SIZE]) {
    snprintf(out, VALUE_TEXT_SIZE, "0s");
    size_t used = 0;
    for (const struct unit *unit = TIME_UNITS; ns > 0; unit++) {
        if (ns >= unit->scale)
            used +=
                (size_t)snprintf(out + used, VALUE_TEXT_SIZE - used, "%" PRId64 "%s", ns / unit->scale, unit->names[0]);
        ns %= unit->scale;
    }
    return out;
}

const char *value_format_size(uint64_t bytes, char out[VALUE_TEXT_SIZE]) {
    const struct unit *unit = SIZE_UNITS;
    while (unit->scale > 1 && (bytes == 0 || bytes % (uint64_t)unit->scale != 0))
        unit++;
    snprintf(out, VALUE_TEXT_SIZE, "%" PRIu64 "%s", bytes / (uint64_t)unit->scale, unit->names[0]);
    return out;
}
