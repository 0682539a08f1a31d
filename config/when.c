/* Points in time; see value_parse_when. */
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "config/values.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <time.h>

#define LAST_YEAR 2200         /* Unix ns overflow an int64_t in 2262 */
#define LONGEST_BARE_SECONDS 7 /* digits; more is a date or a Unix time, not a number of seconds ago */

/* Reads HH:MM[:SS[.fraction]]. Returns what follows, or NULL. */
static const char *read_time_of_day(const char *text, struct tm *fields, int64_t *fraction_ns) {
    text = strptime(text, "%H:%M", fields);
    if (text != NULL && *text == ':')
        text = strptime(text, ":%S", fields);
    if (text == NULL || (*text != '.' && *text != ','))
        return text;
    int64_t scale = NS_PER_SECOND;
    for (text++; isdigit((unsigned char)*text); text++) {
        scale /= 10;
        *fraction_ns += scale * (*text - '0');
    }
    return text;
}

/* When summer time ends, an hour comes twice: this is the later one, unless that is yet to come. */
static time_t local_seconds(struct tm fields, time_t now) {
    time_t readings[2];
    for (int is_summer = 0; is_summer < 2; is_summer++) {
        struct tm read = fields;
        read.tm_isdst = is_summer;
        readings[is_summer] = mktime(&read);
        if (read.tm_isdst != is_summer) {
            fields.tm_isdst = -1;
            return mktime(&fields);
        }
    }
    time_t later = MAX(readings[0], readings[1]);
    return later <= now ? later : MIN(readings[0], readings[1]);
}

static bool read_clock_time(const char *text, int64_t now_ns, bool may_be_ahead, int64_t *unix_ns) {
    time_t now = (time_t)(now_ns / NS_PER_SECOND);
    struct tm fields;
    int64_t fraction_ns = 0;
    if (localtime_r(&now, &fields) == NULL)
        return false;
    fields.tm_sec = 0;
    const char *rest = read_time_of_day(text, &fields, &fraction_ns);
    if (rest == NULL || *rest != '\0')
        return false;
    if (!may_be_ahead && local_seconds(fields, now) > now)
        fields.tm_mday--;
    *unix_ns = local_seconds(fields, now) * NS_PER_SECOND + fraction_ns;
    return true;
}

static bool read_date_and_time(const char *text, time_t now, int64_t *unix_ns) {
    struct tm fields = {0};
    int64_t fraction_ns = 0;
    text = strptime(text, "%Y-%m-%d", &fields);
    if (text != NULL && (*text == 'T' || *text == ' '))
        text = read_time_of_day(text + 1, &fields, &fraction_ns);
    if (text == NULL || fields.tm_year < 70 || fields.tm_year > LAST_YEAR - 1900)
        return false;

    struct tm normalised = fields;
    time_t utc = timegm(&normalised);
    if (normalised.tm_mon != fields.tm_mon) /* such as 30 February */
        return false;
    if (*text == '\0') {
        *unix_ns = local_seconds(fields, now) * NS_PER_SECOND + fraction_ns;
        return true;
    }
    text = strcmp(text, " UTC") == 0 ? "" : strptime(text, "%z", &fields);
    *unix_ns = (utc - fields.tm_gmtoff) * NS_PER_SECOND + fraction_ns;
    return text != NULL && *text == '\0';
}

/* `10m`, `-10m` or `10 minutes ago`. */
static bool read_time_ago(char *text, int64_t now_ns, int64_t *unix_ns, struct error *err) {
    if (text_ends_with(text, " AGO"))
        text[strlen(text) - 4] = '\0';
    int64_t ago_ns;
    if (strspn(text, "0123456789") > LONGEST_BARE_SECONDS ||
        value_parse_duration(text + (*text == '-'), &ago_ns, err) < 0)
        return false;
    *unix_ns = now_ns - ago_ns;
    return true;
}

static bool read_when(char *text, int64_t now_ns, int64_t *unix_ns, struct error *err) {
    if (strcmp(text, "NOW") == 0) {
        *unix_ns = now_ns;
        return true;
    }
    if (*text == '@')
        return value_parse_duration(text + 1, unix_ns, err) == 0;
    if (strspn(text, "0123456789") == 4 && text[4] == '-')
        return read_date_and_time(text, (time_t)(now_ns / NS_PER_SECOND), unix_ns);
    if (strchr(text, ':') != NULL)
        return read_clock_time(text, now_ns, false, unix_ns);
    return read_time_ago(text, now_ns, unix_ns, err);
}

int value_parse_when(const char *text, int64_t now_unix_ns, int64_t *unix_ns, struct error *err) {
    char upper[VALUE_TEXT_SIZE] = "";
    value_trim(text, strlen(text), upper, sizeof upper);
    for (char *c = upper; *c != '\0'; c++)
        *c = (char)toupper((unsigned char)*c);
    int64_t result = 0;
    tzset();
    if (!read_when(upper, now_unix_ns, &result, err))
        return error_set(err, -EINVAL,
                         "'%.40s' is not a time; write 10m (ago), 14:05, 2026-03-01T14:05:00Z or @UNIX_SECONDS", text);
    /* Callers take 0 for "not given". */
    *unix_ns = result > 0 ? result : 1;
    return 0;
}

void value_fit_until(const char *text, int64_t now_unix_ns, int64_t since_ns, int64_t *until_ns) {
    char trimmed[VALUE_TEXT_SIZE] = "";
    if (text != NULL && *until_ns <= since_ns && value_trim(text, strlen(text), trimmed, sizeof trimmed))
        (void)read_clock_time(trimmed, now_unix_ns, true, until_ns);
}
