/* Quantities as people read them. The result is a value, so `units_bytes(n).text` can be an argument of printf. */
#ifndef DOTPROF_BASE_UNITS_H
#define DOTPROF_BASE_UNITS_H

#include <stdint.h>

struct units_text {
    char text[32];
};

struct units_text units_bytes(int64_t bytes);       /* "512 B", "1.50 MB": powers of 1000 */
struct units_text units_duration(int64_t duration); /* "250 ms", "1.50 s", "5m 12s", "3h 05m", "6d 23h" */
struct units_text units_count(int64_t count);       /* "12,345" */

#endif
