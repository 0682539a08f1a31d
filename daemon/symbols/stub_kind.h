/* Tells the runtime's stubs apart by their machine code, since no event describes them. x86-64 only. */
#ifndef DOTPROF_SYMBOLS_STUB_KIND_H
#define DOTPROF_SYMBOLS_STUB_KIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No stub reaches further than this to either side of an address in it. */
enum { STUB_REACH = 192 };

struct stub {
    const char *name; /* such as "[write barrier]"; NULL if it is not recognised */
    size_t start;     /* in the code that was shown */
    size_t size;
};

/* A pattern is hex, with '.' for any digit. */
bool code_matches(const char *pattern, const uint8_t *code);

/* The stub that holds `code[position]`. */
struct stub stub_recognise(const uint8_t *code, size_t size, size_t position);

#endif
