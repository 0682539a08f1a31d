/* Whole numbers as text, for the formats that write millions of them. */
#ifndef DOTPROF_FORMAT_DECIMAL_H
#define DOTPROF_FORMAT_DECIMAL_H

#include <stdint.h>

enum { DECIMAL_MAX_DIGITS = 20 };

/* Writes the digits, with no terminator, and returns their end. */
static inline char *decimal_put(char *at, uint64_t number) {
    char digits[DECIMAL_MAX_DIGITS];
    int count = 0;
    do {
        digits[count++] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    while (count > 0)
        *at++ = digits[--count];
    return at;
}

#endif
