/* A profile's numbers as people read them. The result is a value, so `.text` can be an argument of printf. */
#ifndef DOTPROF_PROFILE_AMOUNT_H
#define DOTPROF_PROFILE_AMOUNT_H

#include "base/profile_type.h"
#include "base/units.h"

/* "1.25 s", "12.5 MB", "12,345", "0.25". Time stays in seconds however long, since it is work and not a span. */
struct units_text amount_text(double amount, enum profile_unit unit);
/* An amount per second: "1.25 cores", "12.5 MB/s", "340/s". */
struct units_text amount_rate_text(double per_second, enum profile_type type);
/* The suffix has 7 bytes at most. */
struct units_text amount_with_suffix(struct units_text number, const char *suffix);

/* The ending of a noun that follows the count. */
static inline const char *amount_plural(uint64_t count, const char *ending) {
    return count == 1 ? "" : ending;
}

/* Unix nanoseconds in local time: "2025-03-14 09:26:53". */
struct units_text amount_time_text(int64_t unix_ns);

#endif
