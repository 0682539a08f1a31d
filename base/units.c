#include "base/units.h"

#include "base/clock.h"
#include "base/macros.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Three significant digits, in the first of `units`, each 1000 times the last, that keeps the number under 1000. */
static struct units_text scaled(double value, const char *const *units, size_t unit_count) {
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit + 1 < unit_count; unit++)
        value /= 1000;
    int decimals = unit == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    struct units_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", decimals, value, units[unit]);
    return out;
}

static uint64_t magnitude(int64_t value) {
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

struct units_text units_bytes(int64_t bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    return scaled((double)bytes, units, ARRAY_LENGTH(units));
}

struct units_text units_duration(int64_t duration) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    unsigned long seconds = (magnitude(duration) + NS_PER_SECOND / 2) / NS_PER_SECOND;
    if (seconds < 120)
        return scaled((double)duration, units, ARRAY_LENGTH(units));
    const char *sign = duration < 0 ? "-" : "";
    unsigned long minutes = seconds / 60;
    unsigned long hours = minutes / 60;
    struct units_text out;
    if (hours == 0)
        snprintf(out.text, sizeof out.text, "%s%lum %02lus", sign, minutes, seconds % 60);
    else if (hours < 48)
        snprintf(out.text, sizeof out.text, "%s%luh %02lum", sign, hours, minutes % 60);
    else
        snprintf(out.text, sizeof out.text, "%s%lud %02luh", sign, hours / 24, hours % 24);
    return out;
}

struct units_text units_count(int64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, magnitude(count));
    struct units_text out = {{0}};
    char *end = out.text;
    if (count < 0)
        *end++ = '-';
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return out;
}
