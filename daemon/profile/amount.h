/* Numbers as people read them. */
#ifndef DAEMON_PROFILE_AMOUNT_H
#define DAEMON_PROFILE_AMOUNT_H

#include <stdint.h>

#include "daemon/profile/type.h"

/* Returned by value, so that `amount_text(...).text` can be an argument of printf. */
struct amount_text {
    char text[48];
};

/* "1.25 s", "340 ms", "12.5 MB" (powers of 1,000), "12,345", "0.25". */
struct amount_text amount_text(double amount, enum profile_unit unit);
/* The same, with "+" before a gain. */
struct amount_text amount_change_text(double amount, enum profile_unit unit);
/* An amount per second: "1.25 cores", "12.5 MB/s", "340/s". */
struct amount_text amount_rate_text(double per_second, enum profile_type type);
/* A stretch of time: "250 ms", "30.0 s", "5 min 30 s", "2 h 15 min", "6 d 23 h". */
struct amount_text amount_span_text(int64_t ns);
/* Unix nanoseconds in local time: "2025-03-14 09:26:53". */
struct amount_text amount_time_text(int64_t unix_ns);

#endif
