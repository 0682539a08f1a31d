/* Values as people type them: durations, times, sizes, percentages and lists of profile types.
 *
 * Every parser ignores letter case and surrounding blanks, returns 0 or -EINVAL, and leaves its result untouched on
 * failure. The error quotes the value and gives the forms that work; the caller adds whose value it was. */
#ifndef DOTPROF_CONFIG_VALUES_H
#define DOTPROF_CONFIG_VALUES_H

#include "base/error.h"
#include "base/profile_type.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Holds the result of any value_format_* function. */
#define VALUE_TEXT_SIZE 64

/* `500ms`, `30s`, `1h30m`, `1.5h`, `7d`, `10 minutes`, bare seconds, or `[d.]hh:mm:ss`. Never negative. */
int value_parse_duration(const char *text, int64_t *ns, struct error *err);

/* A point in time, as Unix ns: `now`, a duration ago, `@UNIX_SECONDS`, `14:05[:30]` (the latest such local time that is
 * not after `now_unix_ns`), or an ISO 8601 date or time (local unless it has `Z` or an offset). */
int value_parse_when(const char *text, int64_t now_unix_ns, int64_t *unix_ns, struct error *err);

/* For the end of a range, which was read from `text` or is NULL. A time of day that is yet to come is today's, where
 * yesterday's lies before the start: 02:00 to 03:00, asked at 02:30. */
void value_fit_until(const char *text, int64_t now_unix_ns, int64_t since_ns, int64_t *until_ns);

/* Bytes, bare or with a unit. K, KB and KiB all mean 1,024, as they do to the runtime; likewise M, G and T. */
int value_parse_size(const char *text, uint64_t *bytes, struct error *err);

/* `2%` gives 0.02. The sign is required, because a bare `0.5` could be meant either way. */
int value_parse_percent(const char *text, double *fraction, struct error *err);

/* A whole number that is not negative. */
int value_parse_count(const char *text, uint64_t *count, struct error *err);

/* true, yes, on, 1; false, no, off, 0. */
int value_parse_bool(const char *text, bool *value, struct error *err);

/* A comma list of type names, `all`, or `none`, as a mask of PROFILE_BIT. */
int value_parse_types(const char *text, unsigned *types, struct error *err);

/* One of `choices`, which ends in NULL; gives its index. */
int value_parse_choice(const char *text, const char *const *choices, unsigned *index, struct error *err);

/* Copies `length` bytes of text without the blanks around them. Returns false if that does not fit. */
bool value_trim(const char *text, size_t length, char *out, size_t size);

/* Each writes a form that its parser reads back, and returns `out`. */
const char *value_format_duration(int64_t ns, char out[VALUE_TEXT_SIZE]);
const char *value_format_size(uint64_t bytes, char out[VALUE_TEXT_SIZE]);

#endif
